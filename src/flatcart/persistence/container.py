"""The file itself: a fixed preamble, a JSON document, and the bytes of its arrays."""

import json
import struct
import zlib
from typing import IO, Any

from flatcart.persistence.streams import read_up_to

MAGIC = b"FLATCART"
VERSION = 2
# Magic, version, CRC-32 of the rest of the file, bytes of JSON, bytes of arrays.
_PREAMBLE = struct.Struct("<8sIIQQ")


def pack(document: Any, blocks: list[memoryview]) -> list[bytes | memoryview]:
    """The parts of the file, in order."""
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    checksum = zlib.crc32(text)
    for block in blocks:
        checksum = zlib.crc32(block, checksum)
    preamble = _PREAMBLE.pack(MAGIC, VERSION, checksum, len(text), sum(map(len, blocks)))
    return [preamble, text, *blocks]


def read(file: IO[bytes], max_bytes: int, size: int | None = None) -> tuple[Any, bytes]:
    """The document and the arrays' bytes. Nothing large is read until the preamble holds.

    `size` is that of a file which must hold the model and nothing more.
    """
    preamble = read_up_to(file, _PREAMBLE.size)
    if not preamble and size is None:
        raise ValueError("nothing is left to read. After save, seek(0) goes back to the start")
    if len(preamble) < _PREAMBLE.size or not preamble.startswith(MAGIC):
        raise ValueError("it is not a flatcart model file")
    _, version, checksum, n_text, n_data = _PREAMBLE.unpack(preamble)
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"it has format version {version}, and this flatcart reads up to {VERSION}; "
            "upgrade flatcart"
        )
    claimed = _PREAMBLE.size + n_text + n_data
    if claimed > max_bytes:
        raise ValueError(f"it claims {claimed:,} bytes, and max_bytes is {max_bytes:,}")
    if size is not None:
        _check_size(size, claimed)
    text, data = read_up_to(file, n_text), read_up_to(file, n_data)  # so `data` starts aligned
    _check_size(_PREAMBLE.size + len(text) + len(data), claimed)
    if zlib.crc32(data, zlib.crc32(text)) != checksum:
        raise ValueError("it is damaged: its checksum does not match")
    return json.loads(text), data


def _check_size(size: int, claimed: int) -> None:
    if size != claimed:
        raise ValueError(f"it is cut off or damaged: it has {size:,} bytes, not {claimed:,}")
