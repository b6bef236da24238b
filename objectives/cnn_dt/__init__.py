"""The hybrid-pooling CNN-DT of Qiu and others (2025), and its reverse, DT-CNN."""
