"""Compiling ahead of time."""


def warmup() -> None:
    """Compile everything that fitting, predicting and pruning can need, and cache it on disk.

    Later processes then compile nothing. Call it while building an image, or before a server
    starts its workers. Without it, each part is compiled when a call first needs it.
    """
    from flatcart._engine import collapse, grow, predict  # noqa: F401 - importing declares the kernels
    from flatcart._engine.jit.kernels import compile_all

    compile_all()
    predict.compile_all()
    collapse.collapse_kernel()
