"""The file itself: a fixed preamble, a JSON document, and the bytes of its arrays."""

import json
import os
import struct
import zlib
from pathlib import Path
from typing import Any

from flatcart._files import write_whole

MAGIC = b"FLATCART"
VERSION = 2
# Magic, version, CRC-32 of the rest of the file, bytes of JSON, bytes of arrays.
_PREAMBLE = struct.Struct("<8sIIQQ")


def write(path: str | os.PathLike[str], document: Any, blocks: list[memoryview]) -> None:
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    checksum = zlib.crc32(text)
    for block in blocks:
        checksum = zlib.crc32(block, checksum)
    preamble = _PREAMBLE.pack(MAGIC, VERSION, checksum, len(text), sum(map(len, blocks)))
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot save to {target}: it is not a regular file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {target}: its folder does not exist.")
    write_whole(target, [preamble, text, *blocks])


def read(path: str | os.PathLike[str], max_bytes: int) -> tuple[Any, memoryview]:
    """The document and the arrays' bytes. Nothing large is read until the preamble holds."""
    with Path(path).open("rb") as file:
        preamble = file.read(_PREAMBLE.size)
        if len(preamble) < _PREAMBLE.size or not preamble.startswith(MAGIC):
            raise ValueError("it is not a flatcart model file")
        _, version, checksum, n_text, n_data = _PREAMBLE.unpack(preamble)
        if not 1 <= version <= VERSION:
            raise ValueError(
                f"it has format version {version}, and this flatcart reads up to {VERSION}; "
                "upgrade flatcart"
            )
        claimed, actual = _PREAMBLE.size + n_text + n_data, os.fstat(file.fileno()).st_size
        if claimed > max_bytes:
            raise ValueError(f"it claims {claimed:,} bytes, and max_bytes is {max_bytes:,}")
        if claimed != actual:
            raise ValueError(f"it is cut off or damaged: it has {actual:,} bytes, not {claimed:,}")
        text, data = file.read(n_text), file.read(n_data)
    if zlib.crc32(data, zlib.crc32(text)) != checksum:
        raise ValueError("it is damaged: its checksum does not match")
    return json.loads(text), memoryview(data)
