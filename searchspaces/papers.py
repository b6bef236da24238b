"""The search spaces of the papers."""

from searchspaces.parameters import Float, Int, Ordinal, Simplex
from searchspaces.space import Space

_SIZES = Ordinal([16, 32, 64, 128, 256])


def cnn1d_space(max_epochs: int = 100) -> Space:
    """The 1D-CNN's nine parameters (Kilichev and Kim, 2023). `max_epochs` caps `epochs`."""
    return Space(
        filters=_SIZES,
        kernel_size=Ordinal([3, 5, 7, 9, 11]),
        pool_size=Int(2, 6),
        dense_layers=Int(1, 5),
        dense_units=_SIZES,
        dropout=Float(0.1, 0.5),
        learning_rate=Float(1e-5, 1e-2, log=True),
        batch_size=_SIZES,
        epochs=Int(min(10, max_epochs), min(100, max_epochs)),
    )


def pooling_space() -> Space:
    """CNN-DT's weights of max, average and global max pooling (Qiu and others, 2025)."""
    return Space(pooling=Simplex(3))
