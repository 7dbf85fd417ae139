"""One column of any container, read on demand as labels or as numbers."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from flatcart._inputs.factorize import Factors, factorize, renumber, used_codes
from flatcart._inputs.matrices import engine_numbers
from flatcart._inputs.objects import is_number, read_objects
from flatcart._inputs.values import (
    ColumnError,
    is_code,
    measure,
    parse,
    plain,
    plain_labels,
    usual_numbers,
)

_NUMBER_TYPES = frozenset({float, int, np.float64, np.int64, Decimal, type(None)})
_KIND_OF_DTYPE = {"b": "boolean", "M": "datetime", "m": "duration"}
_FEW_LABELS, _FEW_OBJECTS = 16, 200  # so few do not repay the start of a quicker reader


class Numbers(NamedTuple):
    """A column as the tree counts it: `table[values]`, or `values` where there is no table."""

    values: np.ndarray
    table: np.ndarray | None = None


class Reading(NamedTuple):
    """What a column holds. Reading stops at the first "text", and then gives no numbers.

    A kind is one of `Column`'s, "text", or "code" for a number written with a leading zero.
    """

    examples: dict[tuple[str, str | None], Any]  # a value of each kind and time zone
    numbers: Numbers


@dataclass
class Cells:
    """The rows of a column are `values`, or `values[codes]` with a code of -1 for a gap."""

    values: np.ndarray
    codes: np.ndarray | None = None
    time_zone: str | None = None  # datetime64 values are then in UTC
    objects: Callable[[], Any] | None = None  # the rows as Python's, which `values` may blur
    categorical: bool = False  # by its dtype
    order: Callable[[], np.ndarray] | None = None  # all the levels of an ordered dtype
    widen: bool = False  # see `Schema.widens_float32`

    @cached_property
    def labels(self) -> Factors:
        """A code for each row, and the labels that they index, which may repeat or be missing."""
        if self.codes is not None:
            return self.codes, self.values
        rows = self.values
        if rows.dtype == object and len(rows) == 1:
            return np.zeros(1, np.int32), rows
        # An array of floats, as integers with gaps become, cannot tell the largest apart.
        is_blurred = self.time_zone or (rows.dtype == float and (abs(rows) >= 2**53).any())
        if self.objects and is_blurred:
            rows = np.fromiter(self.objects(), object)
        try:
            return factorize(rows)
        except TypeError as error:
            plain_labels(rows)  # names the type that cannot be hashed
            raise ColumnError(f"holds cells that cannot be levels: {error}.") from None

    def count_labels(self) -> Counter[Any]:
        """The number of rows that hold each plain value. Counts of partitions add up."""
        codes, held = self.labels
        labels = plain_labels(held)
        tally = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=len(held) + 1)[1:].tolist()
        counts = Counter(dict(zip(labels, tally, strict=True)))
        if len(counts) < len(labels):  # some are one plain value
            counts.clear()
            for label, count in zip(labels, tally, strict=True):
                counts[label] += count
        del counts[None]
        return counts

    @cached_property
    def reading(self) -> Reading:
        kind = self.values.dtype.kind
        if kind in "cV":
            what = "Complex" if kind == "c" else self.values.dtype
            raise ColumnError(f"cannot be read: {what} data not supported.")
        try:
            if self.codes is None and kind in "biufmM":
                return _read_typed(self.values, self.time_zone)
            if self.codes is None and kind == "O":
                numbers = _as_floats(self.values)
                if numbers is not None:
                    return _read_typed(numbers, None)
            return self._read_labels()
        except OverflowError:
            raise ColumnError("holds a number that is too large for a float.") from None

    def _read_labels(self) -> Reading:
        codes, labels = self.labels
        used = np.arange(len(labels))
        examples: dict[tuple[str, str | None], Any] = {}
        table = np.full(len(labels) + 1, np.nan)  # a code of -1 picks the last
        if len(used) > _FEW_LABELS and _begin_with_numbers(labels):
            table[used] = usual_numbers(labels[used].tolist())
            is_left = np.isnan(table[used])
            is_left[is_left.argmin()] = True  # the loop takes the first as their example
            used = used[is_left]
        for code in used.tolist():
            label = plain(labels[code], self.widen)
            if (value := parse(label)) is None:
                continue
            kind, time_zone, table[code] = measure(value)
            if kind == "duration" and type(labels[code]) is not type(value):
                table[code] = labels[code] / np.timedelta64(1, "us")  # it may have nanoseconds
            if kind == "number" and is_code(label):
                kind = "code"
            examples.setdefault((kind, time_zone), label)
            if kind == "text":
                break
        return Reading(examples, Numbers(codes, table))


class Dictionary(NamedTuple):
    """What the ids of a categorical dtype stand for."""

    size: int  # all ids are below it
    labels_of: Callable[[np.ndarray], np.ndarray]  # some ids, which rows hold
    key: Any  # holds no rows, so that it may be kept
    has_key: Callable[[Any], bool]  # whether ids mean the same here as under an earlier key


class CodedCells(Cells):
    """A column of a categorical dtype. Labels are read on demand, and only those of some row."""

    categorical = True

    def __init__(
        self, ids: np.ndarray, dictionary: Dictionary, order: Callable[[], np.ndarray] | None = None
    ) -> None:
        self.ids, self.dictionary, self.order = ids, dictionary, order  # a gap has the id -1

    @cached_property
    def used_ids(self) -> np.ndarray:
        return used_codes(self.ids, self.dictionary.size)

    @cached_property
    def values(self) -> np.ndarray:  # type: ignore[override]
        return self.dictionary.labels_of(self.used_ids)

    @cached_property
    def codes(self) -> np.ndarray:  # type: ignore[override]
        return renumber(self.ids, self.used_ids, self.dictionary.size)


def _begin_with_numbers(labels: np.ndarray) -> bool:
    return not np.isnan(usual_numbers(labels[:_FEW_LABELS].tolist())).all()


def _as_floats(objects: np.ndarray) -> np.ndarray | None:
    """If they are numbers and gaps that convert at once. The first usually shows that not."""
    first = objects.item(0) if objects.size else None
    if type(first) not in _NUMBER_TYPES:
        return None
    if len(objects) > _FEW_OBJECTS and is_number(first):
        numbers = read_objects(lambda rows: objects[rows].tolist(), len(objects), 1)
        if numbers is not None:
            return numbers[:, 0]
    are_numbers = _NUMBER_TYPES.issuperset(map(type, objects.tolist()))
    return objects.astype(np.float64) if are_numbers else None


def _read_typed(values: np.ndarray, time_zone: str | None) -> Reading:
    kind = _KIND_OF_DTYPE.get(values.dtype.kind, "number")
    if kind == "datetime" and np.datetime_data(values.dtype)[0] in ("D", "W", "M", "Y"):
        kind = "date"
    numbers = _microseconds(values) if values.dtype.kind in "mM" else engine_numbers(values)
    first = np.isnan(numbers).argmin() if len(numbers) and numbers[0] != numbers[0] else 0
    if not len(numbers) or numbers[first] != numbers[first]:
        return Reading({}, Numbers(numbers))  # gaps alone are of no kind, whatever the dtype
    return Reading({(kind, time_zone): values[first]}, Numbers(numbers))


def _microseconds(times: np.ndarray) -> np.ndarray:
    whole = times.astype(f"{times.dtype.kind}8[us]", copy=False)
    result = whole.view(np.int64).astype(np.float64)
    if times.dtype.kind == "m" and np.datetime_data(times.dtype)[0] == "ns":
        result += (times - whole).view(np.int64) / 1000  # short durations have digits to spare
    result[np.isnat(whole)] = np.nan
    return result
