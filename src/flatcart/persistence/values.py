"""Python values as JSON, with their types.

None, booleans, integers, finite floats, strings and lists are themselves. Anything else is an
object with one key, the name of its type.
"""

import math
import re
from typing import Any

import numpy as np

from flatcart.persistence.kinds import KINDS, kind_name

_PLAIN = frozenset({type(None), bool, int, str})
_DTYPE = re.compile(r"[<|]([biufcSU][1-9]\d{0,8}|[mM]8(\[\w+\])?)")


class Encoder:
    """Turns values into JSON, and collects the bytes of their arrays."""

    def __init__(self) -> None:
        self.blocks: list[memoryview] = []
        self._offset = 0

    def encode(self, value: Any) -> Any:
        cls = type(value)
        if cls in _PLAIN or (cls is float and math.isfinite(value)):
            return value
        if cls is list:
            return [self.encode(item) for item in value]
        if cls is np.ndarray and value.dtype.kind in "biufcSUmM":
            return {"array": self._place(value)}
        name = kind_name(value)
        return {name: self.encode(KINDS[name].take_apart(value))}

    def _place(self, array: np.ndarray) -> dict[str, Any]:
        array = array.astype(array.dtype.newbyteorder("<"), copy=False)
        entry = {"dtype": array.dtype.str, "shape": array.shape, "offset": self._offset}
        self.blocks.append(array.ravel().view(np.uint8).data)
        self._offset += array.nbytes
        return entry


class Decoder:
    """Reads what `Encoder` wrote, in the same order."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._offset = 0

    def decode(self, value: Any) -> Any:
        if type(value) is list:
            return [self.decode(item) for item in value]
        if type(value) is not dict:
            return value
        [(name, parts)] = value.items()
        if name == "array":
            return self._fetch(**parts)
        if name not in KINDS:
            raise ValueError(f"it holds a value of the unknown type {name!r}")
        return KINDS[name].put_together(self.decode(parts))

    def _fetch(self, dtype: str, shape: list[int], offset: int) -> np.ndarray:
        if not _DTYPE.fullmatch(dtype):
            raise ValueError(f"it holds an array of the unknown dtype {dtype!r}")
        least = 0 if len(shape) == 1 else 1  # an empty array could claim any number of rows
        if len(shape) > 32 or not all(type(n) is int and n >= least for n in shape):
            raise ValueError("it holds an array of an impossible shape")
        stored = np.dtype(dtype)
        stop = self._offset + math.prod(shape) * stored.itemsize
        # Arrays may not share bytes, so together they are never larger than the file.
        if offset != self._offset or stop > len(self._data):
            raise ValueError("it holds an array that lies outside its place")
        self._offset = stop
        array = np.frombuffer(self._data[offset:stop], stored).reshape(shape)
        if stored.kind == "U" and array.ravel().view("<u4").max(initial=0) > 0x10FFFF:
            raise ValueError("it holds text that is not Unicode")
        return array.astype(stored.newbyteorder("="))
