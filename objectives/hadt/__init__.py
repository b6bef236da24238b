"""HADT, the hybrid of A3C and a decision tree by Khako and Alhomdy (2025), and its two baselines."""
