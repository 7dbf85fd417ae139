"""Reads a list of Python's floats, as C's `PyList_GET_ITEM` and `PyFloat_AS_DOUBLE` would."""

from typing import Any

import numpy as np

from flatcart._engine.jit.decorators import kernel
from flatcart._engine.jit.intrinsics import load
from flatcart._engine.jit.views import Floats

# Byte offsets. An object's header ends with its type; a float goes on with its value, and a list
# with its length and the address of its items.
_WORD, _HEADER = 8, object.__basicsize__
_TYPE, _VALUE, _ITEMS = _HEADER - _WORD, _HEADER, _HEADER + _WORD


@kernel
def _read_items(list_address: int, float_type: int, out: Floats) -> bool:
    items = load(list_address + _ITEMS, np.int64)
    for i in range(len(out)):
        item = load(items + _WORD * i, np.int64)
        if load(item + _TYPE, np.int64) != float_type:
            return False
        out[i] = load(item + _VALUE, np.float64)
    return True


def read_floats(cells: list[Any]) -> np.ndarray | None:
    """None unless each is exactly a `float`. No other thread may have the list."""
    if type(cells) is not list:
        raise TypeError(f"cells must be a list, not a {type(cells).__name__}.")
    out = np.empty(len(cells))
    return out if _read_items(id(cells), id(float), out) else None
