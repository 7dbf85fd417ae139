"""Compiling ahead of time."""

from flatcart._engine import collapse, predict
from flatcart._engine.jit import kernels


def warmup() -> None:
    """Compile everything that fitting, predicting and pruning can need, and cache it on disk.

    Later processes then compile nothing. Call it while building an image, or before a server
    starts its workers. Without it, each part is compiled when a call first needs it.
    """
    import flatcart._engine.grow  # noqa: F401, which declares the kernels that fit

    kernels.compile_all()
    predict.compile_all()
    collapse.collapse_kernel()
