"""One column of a user's table, read on demand as numbers or as labels."""

import datetime as dt
import numbers
from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from flatcart._inputs.factorize import Factors, factorize, is_null_type
from flatcart._inputs.matrices import engine_numbers

_KIND_OF_DTYPE = {
    **dict.fromkeys("iuf", "number"),
    **dict.fromkeys("UST", "text"),
    "b": "boolean",
    "M": "datetime",
    "m": "duration",
}
_KIND_OF_TYPE: list[tuple[Any, str]] = [  # subclasses come before their bases
    ((str, bytes), "text"),
    ((bool, np.bool_), "boolean"),
    ((dt.timedelta, np.timedelta64), "duration"),
    ((dt.datetime, np.datetime64), "datetime"),
    (dt.date, "date"),
    ((complex, np.complexfloating), "other"),
    (numbers.Number, "number"),
    (Hashable, "object"),
]
_FIRST_ROWS = 64
_MICROSECOND = dt.timedelta(microseconds=1)


class Source:
    """A column.

    `kind` is a `Column`'s kind, "text", "object" for values such as intervals that can only be
    levels, or "empty" where there is neither a type nor a value. `title` names it in messages.
    """

    title: str
    kind: str
    time_zone: str | None = None

    def numbers(self) -> np.ndarray:
        """The values as `Column` defines them. Not for text or categories."""
        raise NotImplementedError

    def factorize(self) -> Factors:
        raise NotImplementedError

    @cached_property
    def labels(self) -> Factors:
        """A code for each row, and the labels they index. A code of -1 is missing.

        Labels come in any order, and may be unused, repeated or themselves missing values.
        """
        return self.factorize()


class ArraySource(Source):
    """A 1-D NumPy array that does not hold objects."""

    def __init__(self, values: np.ndarray, title: str) -> None:
        if values.dtype.kind not in _KIND_OF_DTYPE:
            what = "Complex" if values.dtype.kind == "c" else f"{values.dtype}"
            raise ValueError(f"{what} data not supported in {title}.")
        self.values, self.title = values, title
        self.kind = _KIND_OF_DTYPE[values.dtype.kind]
        if self.kind == "datetime" and np.datetime_data(values.dtype)[0] in ("D", "W", "M", "Y"):
            self.kind = "date"

    def numbers(self) -> np.ndarray:
        if self.values.dtype.kind in "mM":
            return _microseconds(self.values)
        return engine_numbers(self.values)

    def factorize(self) -> Factors:
        return factorize(self.values)


class ObjectSource(Source):
    """A 1-D array of Python objects, whose types decide its kind."""

    def __init__(
        self,
        values: np.ndarray,
        title: str,
        factorize: Callable[[np.ndarray], Factors] = factorize,
    ) -> None:
        self.values, self.title, self._factorize = values, title, factorize
        self.filled: Any = slice(None)
        kinds = self._scan(values[:_FIRST_ROWS])
        if "text" not in kinds and len(values) > _FIRST_ROWS:  # one string makes it text
            kinds = self._scan(values)
        if len(kinds) > 1 and "text" not in kinds:
            self.filled = _filled(values, self.types)
            kinds = self._scan(values[self.filled])
        self.kind = common_kind(kinds, title)
        if self.kind == "datetime":
            zone = getattr(values[self.filled][0], "tzinfo", None)
            self.time_zone = None if zone is None else str(zone)

    def _scan(self, cells: np.ndarray) -> set[str]:
        self.types = set(map(type, cells.tolist()))
        kinds = set(map(_kind_of_type, self.types))
        if "other" in kinds:
            stranger = next(t for t in self.types if _kind_of_type(t) == "other")
            raise TypeError(
                f"{self.title} holds a {stranger.__name__}, but each cell of this argument must "
                "be a string, a number, a bool, a date or a duration."
            )
        return kinds

    def numbers(self) -> np.ndarray:
        if self.kind == "object":
            raise TypeError(
                f"{self.title} holds values of type {type(self.values[self.filled][0]).__name__}. "
                "Convert them to numbers or dates, drop the column, or declare it categorical."
            )
        result = np.full(len(self.values), np.nan)
        if self.kind != "empty":
            try:
                result[self.filled] = self._convert(self.values[self.filled])
            except (TypeError, OverflowError) as error:
                raise ValueError(f"{self.title} cannot be read as {self.kind}s: {error}") from None
        return result

    def _convert(self, cells: np.ndarray) -> np.ndarray:
        if self.kind in ("number", "boolean"):
            return cells
        if self.types & {np.datetime64, np.timedelta64}:
            return _microseconds(
                np.array(cells.tolist(), "m8" if self.kind == "duration" else "M8")
            )
        if self.kind == "duration":
            return cells / np.array(_MICROSECOND)
        if self.kind == "datetime" and dt.date in self.types:
            return _microseconds(cells.astype("M8[us]"))
        zone = dt.UTC if self.time_zone else None
        epoch = dt.date(1970, 1, 1) if self.kind == "date" else dt.datetime(1970, 1, 1, tzinfo=zone)
        return (cells - np.array(epoch)) // np.array(_MICROSECOND)

    def factorize(self) -> Factors:
        try:
            codes, distinct = self._factorize(self.values)
        except TypeError:
            self._scan(self.values)  # names the cell that cannot be hashed
            raise
        if self.kind == "text":
            self._scan(distinct)
        return codes, distinct


def array_source(values: np.ndarray, title: str) -> Source:
    if values.ndim != 1:
        raise ValueError(f"{title} must hold one value a row, but its shape is {values.shape}.")
    return (ObjectSource if values.dtype.kind == "O" else ArraySource)(values, title)


@lru_cache(maxsize=256)
def _kind_of_type(cell_type: type) -> str:
    if is_null_type(cell_type):
        return "empty"
    return next((kind for bases, kind in _KIND_OF_TYPE if issubclass(cell_type, bases)), "other")


def common_kind(kinds: set[str], title: str) -> str:
    if "text" in kinds:
        return "text"
    if len(kinds) <= 1:
        return next(iter(kinds), "empty")
    if kinds == {"number", "boolean"}:
        return "number"
    if kinds == {"date", "datetime"}:
        return "datetime"
    raise ValueError(f"{title} mixes {' and '.join(sorted(kinds))} values.")


def _filled(values: np.ndarray, types: set[type]) -> np.ndarray:
    real_types = {cell_type for cell_type in types if not is_null_type(cell_type)}
    filled = np.fromiter(map(real_types.__contains__, map(type, values.tolist())), bool)
    cells = values[filled]
    filled[filled] = cells == cells
    return filled


def _microseconds(times: np.ndarray) -> np.ndarray:
    whole = times.astype(f"{times.dtype.kind}8[us]", copy=False)
    result = whole.view(np.int64).astype(np.float64)
    if times.dtype.kind == "m" and np.datetime_data(times.dtype)[0] == "ns":
        result += (times - whole).view(np.int64) / 1000  # short durations have digits to spare
    result[np.isnat(whole)] = np.nan
    return result
