"""Compiling ahead of time."""

from flatcart._engine import collapse, predict
from flatcart._engine.jit.cache import import_late


def warmup() -> None:
    """Compile everything that fitting, predicting and pruning can need, and cache it on disk.

    Later processes then compile nothing. Call it while building an image, or before a server
    starts its workers. Without it, each part is compiled when a call first needs it.
    """
    import_late("flatcart._engine.grow")  # which declares the kernels that fit
    import_late("flatcart._engine.jit.kernels").compile_all()
    predict.compile_all()
    collapse.collapse_kernel()
