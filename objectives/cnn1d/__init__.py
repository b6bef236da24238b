"""The 1D-CNN of Kilichev and Kim (2023)."""
