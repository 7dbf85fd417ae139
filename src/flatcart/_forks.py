"""Keeping imports on first use safe under forks, be they flatcart's own or its libraries'.

A child that is forked while another thread imports a module inherits the module's lock, but not
the thread that would release it. Its own import of that module would wait for ever.
"""

import os
import sys
import threading
from importlib import _bootstrap


def _forget_unfinished_imports() -> None:
    """Drop what the parent's other threads were importing, so that the child starts afresh."""
    locks = _bootstrap._module_locks  # type: ignore[attr-defined]
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) in (None, threading.get_ident()):
            continue
        del locks[name]
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if getattr(spec, "_initializing", False):
            # Its finished submodules may refer to the half-made package.
            for loaded in list(sys.modules):
                if loaded == name or loaded.startswith(f"{name}."):
                    del sys.modules[loaded]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_unfinished_imports)
