"""Compiling ahead of time."""

from flatcart._engine import compile_declared, declare_variants


def warmup() -> None:
    """Compile everything that fitting, predicting and pruning can need, and cache it on disk.

    Later processes then compile nothing. Call it while building an image, or before a server
    starts its workers. Without it, each part is compiled when a call first needs it.
    """
    declare_variants()
    compile_declared()
