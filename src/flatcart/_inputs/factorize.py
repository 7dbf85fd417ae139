"""Number the distinct values of an array without sorting its rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

_SAMPLE = 2048
_NULL_TYPES = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})


def is_null_type(cell_type: type) -> bool:
    """Whether this is the type of None, or of a marker like it from pandas or NumPy."""
    return cell_type.__name__ in _NULL_TYPES


def is_missing(label: Any) -> bool:
    return is_null_type(type(label)) or bool(label != label)


def sort_labels(labels: Iterable[Any]) -> list[Any]:
    labels = list(labels)
    try:
        return sorted(labels)
    except TypeError:  # mixed types, or one without an order
        return sorted(labels, key=lambda label: (type(label).__name__, str(label)))


def factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `codes` and `distinct`, such that `distinct[codes]` equals the 1-D `values`.

    `distinct` is sorted unless it holds objects, and may include missing values. `codes` may be
    `values` itself.
    """
    kind = values.dtype.kind
    if kind in "OT":
        return _by_hash(values)
    if kind in "biuf" and len(values):
        low, high = values.item(values.argmin()), values.item(values.argmax())
        if high - low <= len(values) + _SAMPLE and -(2**30) < low <= high < 2**30:
            whole = values.astype(np.int32, copy=False)
            if kind != "f" or (whole == values).all():
                codes, distinct = _by_offset(whole, int(low), int(high))
                return codes, distinct.astype(values.dtype, copy=False)
    return _by_search(values)


def _by_offset(values: np.ndarray, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
    offsets = values - np.int32(low) if low else values
    span = high - low + 1
    # A sample usually shows that no value between the extremes is absent.
    if span <= 2 or np.count_nonzero(np.bincount(_sample(offsets))) == span:
        return offsets, np.arange(low, high + 1)
    present = np.zeros(span, bool)
    for block in _blocks(len(offsets)):
        present[offsets[block].astype(np.intp)] = True
    distinct = np.flatnonzero(present) + low
    if len(distinct) == span:
        return offsets, distinct
    return translate(offsets, np.cumsum(present, dtype=np.int32) - np.int32(1)), distinct


def _by_search(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Look the rows up among the values of a sample, then among all if it lacked some."""
    distinct = np.unique(_sample(values))
    if len(distinct) > _SAMPLE // 2:
        distinct, codes = np.unique(values, return_inverse=True)
        return codes, distinct
    codes = distinct.searchsorted(values)
    unmatched = distinct.take(codes, mode="clip") != values
    if unmatched.any():
        rest = values[unmatched]
        complete = np.union1d(distinct, rest)
        codes = complete.searchsorted(distinct).take(codes, mode="clip")
        codes[unmatched] = complete.searchsorted(rest)
        distinct = complete
    return codes, distinct


def _by_hash(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    code_of = _Numbering()
    codes = np.fromiter(map(code_of.__getitem__, values.tolist()), np.int32, len(values))
    return codes, np.fromiter(code_of, object, len(code_of))


class _Numbering(dict[Any, int]):
    def __missing__(self, key: Any) -> int:
        code = self[key] = len(self)
        return code


def translate(codes: np.ndarray, table: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`table[codes]`. NumPy widens the codes first, which is cheap for a block in cache."""
    if out is None:
        out = np.empty(len(codes), table.dtype)
    for block in _blocks(len(codes)):
        table.take(codes[block], out=out[block], mode="wrap")
    return out


def _sample(values: np.ndarray) -> np.ndarray:
    return values[:: len(values) // _SAMPLE | 1]


def _blocks(n_rows: int, size: int = 2**15) -> list[slice]:
    return [slice(start, start + size) for start in range(0, n_rows, size)]
