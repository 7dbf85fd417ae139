"""Number the distinct values of an array without sorting its rows."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

Factors = tuple[np.ndarray, np.ndarray]  # codes, and the values that they index

_SAMPLE = 2048
_NULL_TYPES = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})  # pandas' and NumPy's


def is_missing(label: Any) -> bool:
    return type(label).__name__ in _NULL_TYPES or bool(label != label)


def sort_labels(labels: Iterable[Any]) -> list[Any]:
    labels = list(labels)
    try:
        return sorted(labels)
    except TypeError:  # mixed types, or one without an order
        return sorted(labels, key=lambda label: (type(label).__name__, str(label)))


def factorize(values: np.ndarray) -> Factors:
    """Return `codes` and `distinct`, such that `distinct[codes]` equals the 1-D `values`.

    `distinct` is sorted unless it holds objects, and may include missing values. `codes` may be
    `values` itself.
    """
    kind = values.dtype.kind
    if kind == "O":
        return factorize_objects(values)
    if kind == "T":
        return _by_hash(values)
    if kind in "biuf" and len(values):
        low, high = values.item(values.argmin()), values.item(values.argmax())
        if high - low <= len(values) + _SAMPLE and -(2**30) < low <= high < 2**30:
            whole = values.astype(np.int32, copy=False)
            if kind != "f" or (whole == values).all():
                codes, distinct = _by_offset(whole, int(low), int(high))
                return codes, distinct.astype(values.dtype, copy=False)
    return _by_search(values)


def _by_offset(values: np.ndarray, low: int, high: int) -> Factors:
    offsets = values - np.int32(low) if low else values
    span = high - low + 1
    used = np.arange(span) if span <= 2 else used_codes(offsets, span)
    return renumber(offsets, used, span), used + low if low else used


def used_codes(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """Those below `n_codes` that some row holds, in order. A code of -1 is none."""
    is_used = np.zeros(n_codes + 1, bool)
    is_used[_sample(codes).astype(np.intp)] = True
    if len(codes) >= 2 * _SAMPLE and not is_used[:-1].all():  # a sample usually holds them all
        for block in _blocks(len(codes)):
            is_used[codes[block].astype(np.intp)] = True
    return is_used[:-1].nonzero()[0]


def renumber(codes: np.ndarray, used: np.ndarray, n_codes: int) -> np.ndarray:
    """Each code's place among the `used_codes`."""
    if len(used) == n_codes:
        return codes
    places = np.full(n_codes + 1, -1, np.int32)
    places[used] = np.arange(len(used))
    return translate(codes, places)


def _by_search(values: np.ndarray) -> Factors:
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


def _by_hash(values: np.ndarray) -> Factors:
    code_of = _Numbering()
    codes = np.fromiter(map(code_of.__getitem__, values.tolist()), np.int32, len(values))
    return codes, np.fromiter(code_of, object, len(code_of))


def factorize_objects(
    values: np.ndarray, by_value: Callable[[np.ndarray], Factors] = _by_hash
) -> Factors:
    """Rows usually share a few objects, which are told apart by address without visiting them."""
    if len(values) < 4 * _SAMPLE or len(np.unique(_addresses(_sample(values)))) > _SAMPLE // 2:
        return by_value(values)
    groups, members = _group_equal(_addresses(values))
    codes, distinct = by_value(values[members])
    return translate(groups, codes.astype(np.int32, copy=False)), distinct


def _addresses(objects: np.ndarray) -> np.ndarray:
    return np.frombuffer(objects.tobytes(), np.uintp).astype(np.uint64, copy=False)


def _group_equal(keys: np.ndarray, rounds: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """A group for each row, and one row of each group. The keys within a group are equal."""
    multiplier = np.uint64(pow(0x9E3779B97F4A7C15, rounds, 2**64))
    slot_keys, slot_rows = np.zeros(2**16, np.uint64), np.full(2**16, -1)
    groups, clashes = np.empty(len(keys), np.int32), []
    for block in _blocks(len(keys), 2**13):
        slots = (keys[block] * multiplier >> np.uint64(48)).view(np.int64)
        groups[block] = slots
        new = (slot_keys.take(slots) != keys[block]).nonzero()[0]
        rows, slots = new + block.start, slots[new]
        free = slot_rows[slots] < 0
        slot_rows[slots[free]] = rows[free]
        slot_keys[slots] = keys[slot_rows[slots]]
        clashes.append(rows[slot_keys[slots] != keys[rows]])
    taken = slot_rows >= 0
    members, rest = slot_rows[taken], np.concatenate(clashes)
    translate(groups, np.cumsum(taken, dtype=np.int32) - np.int32(1), groups)
    if rounds > 1 and len(rest):
        rest_groups, rest_members = _group_equal(keys[rest], rounds - 1)
    else:
        rest_groups = rest_members = np.arange(len(rest))
    groups[rest] = rest_groups + len(members)
    return groups, np.concatenate([members, rest[rest_members]])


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
