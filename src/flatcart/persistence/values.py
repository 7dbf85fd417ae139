"""Python values as JSON, with their types.

None, booleans, integers, finite floats, strings and lists are themselves. Anything else is an
object with one key, the name of its type.
"""

import math
import re
import zlib
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from flatcart.persistence.kinds import KINDS, kind_name

_PLAIN = frozenset({type(None), bool, int, str})
_SCALARS = _PLAIN | {float}
_DTYPE = re.compile(r"[<|]([biufcSU][1-9]\d{0,8}|[mM]8(\[\w+\])?)")
_MOST_INFLATION = 1032  # no zlib stream grows by more
_MOST_AXES = 32
_IMPOSSIBLE_SHAPE = "it holds an array of an impossible shape"


class Deflated(NamedTuple):
    """Marks an entry of float64 that is worth compressing. It comes back as the plain array."""

    array: np.ndarray


class Encoder:
    """Turns values into JSON, and collects the bytes of their arrays."""

    def __init__(self) -> None:
        self.blocks: list[memoryview] = []
        self._offset = 0

    def encode_document(self, state: dict[str, Any]) -> dict[str, Any]:
        """Arrays of the widest items come first, so that `load` finds them aligned."""
        names = sorted(state, key=lambda name: -getattr(state[name], "itemsize", 0))
        return {name: self.encode(state[name]) for name in names}

    def encode(self, value: Any) -> Any:
        cls = type(value)
        if cls in _PLAIN or (cls is float and math.isfinite(value)):
            return value
        if cls is list:
            return [self.encode(item) for item in value]
        if cls is np.ndarray and value.dtype.kind in "biufcSUmM":
            return {"array": self._place(value)}
        if cls is Deflated:
            return {"deflated": self._place(value.array, deflates=True)}
        name = kind_name(value)
        return {name: self.encode(KINDS[name].take_apart(value))}

    def _place(self, array: np.ndarray, deflates: bool = False) -> dict[str, Any]:
        array = array.astype(array.dtype.newbyteorder("<"), copy=False)
        entry = {"dtype": array.dtype.str, "shape": array.shape, "offset": self._offset}
        block = array.ravel().view(np.uint8).data
        if deflates:
            block = memoryview(zlib.compress(block, level=1))
            entry["length"] = len(block)
        self.blocks.append(block)
        self._offset += len(block)
        return entry


class Decoder:
    """Reads what `Encoder` wrote, in the same order."""

    def __init__(self, data: bytes, max_bytes: int) -> None:
        self._data, self._max_bytes = data, max_bytes
        self._inflated_bytes = 0
        self._offset = 0

    def decode_document(self, document: Any) -> dict[str, Any]:
        """An array directly under a key is read-only, and stays in the bytes that hold it.

        Only those may be deflated. Inside a tuple, say, each cell would become an object.
        """
        state = {}
        for key, entry in document.items():
            name = next(iter(entry)) if type(entry) is dict and len(entry) == 1 else None
            if name == "array":
                state[key] = self._view(**entry[name])
            elif name == "deflated":
                state[key] = self._inflate(**entry[name])
            else:
                state[key] = self.decode(entry)
        return state

    def decode(self, value: Any) -> Any:
        if type(value) is list:
            if _SCALARS.issuperset(map(type, value)):
                return value
            return [self.decode(item) for item in value]
        if type(value) is not dict:
            return value
        [(name, parts)] = value.items()
        if name == "array":
            array = self._view(**parts)
            return array.astype(array.dtype.newbyteorder("="))  # a copy, and so aligned
        if name not in KINDS:
            raise ValueError(f"it holds a value of the unknown type {name!r}")
        return KINDS[name].put_together(self.decode(parts))

    def _view(self, dtype: str, shape: list[int], offset: int) -> np.ndarray:
        kind = _dtype(dtype)
        self._claim(offset, _count_items(shape) * kind.itemsize)
        array = np.ndarray(shape, kind, self._data, offset)
        if dtype[1] == "U" and array.reshape(-1).view("<u4").max(initial=0) > 0x10FFFF:
            raise ValueError("it holds text that is not Unicode")
        return array

    def _inflate(self, dtype: str, shape: list[int], offset: int, length: int) -> np.ndarray:
        n_bytes = _count_items(shape) * _dtype(dtype).itemsize
        self._claim(offset, length)
        if dtype != "<f8":  # a narrower one would grow again as it is converted
            raise ValueError(f"it holds a deflated array of {dtype!r}")
        if n_bytes > _MOST_INFLATION * length:
            raise ValueError("it holds an array that is larger than its bytes allow")
        self._inflated_bytes += n_bytes
        if self._inflated_bytes > self._max_bytes:
            raise ValueError(f"it inflates to more than max_bytes, which is {self._max_bytes:,}")
        stream = zlib.decompressobj()
        try:
            cells = stream.decompress(memoryview(self._data)[offset : self._offset], n_bytes + 1)
        except zlib.error:
            raise ValueError("it holds an array that cannot be inflated") from None
        if len(cells) != n_bytes or not stream.eof or stream.unused_data:
            raise ValueError("it holds an array that inflates to the wrong size")
        return np.ndarray(shape, dtype, cells)

    def _claim(self, offset: int, length: int) -> None:
        """Arrays may not share bytes, so together they are never longer than the file."""
        if offset != self._offset or not 0 <= length <= len(self._data) - offset:
            raise ValueError("it holds an array that lies outside its place")
        self._offset += length


@lru_cache(maxsize=64)
def _dtype(name: str) -> np.dtype:
    if not _DTYPE.fullmatch(name):
        raise ValueError(f"it holds an array of the unknown dtype {name!r}")
    return np.dtype(name)


def _count_items(shape: list[int]) -> int:
    least = 0 if len(shape) == 1 else 1  # an empty array could claim any number of rows
    if len(shape) > _MOST_AXES:
        raise ValueError(_IMPOSSIBLE_SHAPE)
    for length in shape:
        if type(length) is not int or length < least:
            raise ValueError(_IMPOSSIBLE_SHAPE)
    return math.prod(shape)
