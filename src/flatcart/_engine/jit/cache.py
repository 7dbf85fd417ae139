"""Keeping machine code on disk.

Numba's own cache watches only a kernel's own source file, ignores a folder that it cannot write
to, keeps an index that racing processes can corrupt, and runs whatever a damaged file holds. Here
each kernel has a single file with a checksum, named by a digest of all that its code depends on.
"""

import contextlib
import hashlib
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numpy as np

from flatcart._engine.jit import internals
from flatcart._files import write_whole

CHECKS_BOUNDS = bool(internals.config.BOUNDSCHECK)

_ENGINE = Path(__file__).parents[1]
_SOURCES = sorted(_ENGINE.rglob("*.py"))
HAS_SOURCE = bool(_SOURCES)  # not in an archive or a frozen program
_ENGINE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()
# Free-threaded Python has the cache tag of its sibling, but other extensions and larger objects.
_PYTHON = sys.implementation.cache_tag, EXTENSION_SUFFIXES[0], object.__basicsize__
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _folders() -> list[Path]:
    """All are read, and the first that allows it is written."""
    if not HAS_SOURCE:  # an upgrade would go unnoticed
        return []
    if internals.config.CACHE_DIR:
        return [Path(internals.config.CACHE_DIR, "flatcart")]
    folders = [_ENGINE / "__pycache__"]
    personal = Path(internals.personal_cache_folder(), "flatcart")
    if personal.is_absolute():  # a user may lack a home
        folders.append(personal)
    return folders


class CacheFile:
    """The machine code of one kernel. A file that fails only costs a compilation."""

    def __init__(self, name: str, identity: str) -> None:
        versions = _PYTHON, internals.VERSIONS, np.__version__
        key = _ENGINE_DIGEST, versions, CHECKS_BOUNDS, internals.processor(), identity
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        self._paths = [folder / f"{name}.{digest}.nbc" for folder in _folders()]

    def load(self) -> bytes | None:
        for path in self._paths:
            with contextlib.suppress(OSError):
                content = path.read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    return payload
        return None

    def save(self, payload: bytes) -> None:
        for path in self._paths:
            with contextlib.suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                write_whole(path, [hashlib.sha256(payload).digest(), payload])
                return
