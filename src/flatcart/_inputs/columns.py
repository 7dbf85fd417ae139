"""Decide what a column is from the training data, and turn it into numbers ever after."""

import datetime as dt
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import repeat
from typing import Any, NamedTuple, cast

import numpy as np

from flatcart._inputs.factorize import is_missing, sort_labels, translate
from flatcart._inputs.limits import check_limit
from flatcart._inputs.sources import Source, array_source
from flatcart._inputs.text import check_text, check_unseen_text
from flatcart.schema import NUMBER, Column, Kind

LABELLED = ("text", "category")
_FAMILY = {
    "number": "numbers",
    "boolean": "numbers",
    "date": "dates",
    "datetime": "dates",
    "duration": "durations",
    "text": "text",
    "object": "objects",
}


class Encoded(NamedTuple):
    """A column's numbers: `table[values]`, or `values` where there is no table."""

    values: np.ndarray
    table: np.ndarray | None = None

    def write(self, out: np.ndarray, rows: slice = slice(None)) -> None:
        if self.table is None:
            out[:] = self.values[rows]
        else:
            translate(self.values[rows], self.table.astype(out.dtype, copy=False), out)

    def fits_float32(self) -> bool:
        values = self.values if self.table is None else self.table
        if values.dtype == np.float32 or values.dtype.itemsize <= 2 or not len(values):
            return True
        if values.dtype.kind != "f":
            return int(values.min()) >= -(2**24) and int(values.max()) <= 2**24
        with np.errstate(over="ignore"):  # the first rows usually settle it
            return all(
                ((part.astype(np.float32) == part) | np.isnan(part)).all()
                for part in (values[:256], values)
            )


def infer_column(source: Source, declared: bool | None) -> Column:
    """`declared` is whether the user listed the column as categorical; None leaves it to dtype."""
    if declared or (declared is None and source.kind in (*LABELLED, "empty")):
        undeclared_text = declared is None and source.kind == "text"
        return category_column(source.title, count_labels(source), undeclared_text)
    if source.kind in LABELLED:
        source = _label_source(source)
        if source.kind == "text":
            raise ValueError(
                f"{source.title} holds text, but categorical_features leaves it out. "
                "List it there, parse it as numbers or drop it."
            )
    if source.kind in ("number", "empty"):
        return NUMBER
    return Column(cast(Kind, source.kind), time_zone=source.time_zone)


def count_labels(source: Source) -> dict[Any, int]:
    """The number of rows that hold each label. Counts of several partitions add up."""
    codes, distinct = source.labels
    tally = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=len(distinct) + 1)[1:]
    counts: dict[Any, int] = {}
    for label, count in zip(plain_labels(distinct), tally.tolist(), strict=True):
        if count and label is not None:
            counts[label] = counts.get(label, 0) + count
    return counts


def category_column(title: str, counts: Mapping[Any, int], undeclared_text: bool) -> Column:
    """Levels are the labels in use, sorted: the tree does not depend on a dtype's list."""
    check_limit(len(counts), "levels", title)
    if undeclared_text:
        counts = {label: count for label, count in counts.items() if not _is_blank(label)}
    levels = tuple(sort_labels(counts))
    if undeclared_text and levels:
        check_text(title, levels, counts)
    return Column("category", levels)


def encode_column(source: Source, column: Column, check_spelling: bool = False) -> Encoded:
    if column.kind == "category":
        return _encode_category(source, column, check_spelling and source.kind == "text")
    if source.kind in LABELLED:
        table = _numbers(_label_source(source), column)
        return Encoded(source.labels[0], np.append(table, np.nan))
    return Encoded(_numbers(source, column))


def check_column(source: Source, column: Column) -> None:
    """Raise if `encode_column` would for the column's kind, reading it only in doubt."""
    if column.kind == "category" and not column.levels:
        return
    if column.kind == "category":
        plainly_right = source.kind in LABELLED and isinstance(column.levels[-1], str)
    else:
        plainly_right = _family(source) == _family(column)
    if not plainly_right:
        encode_column(source, column)


def plain_labels(distinct: np.ndarray) -> list[Any]:
    """Labels as Python values that compare alike whichever library held them. None is missing."""
    if distinct.dtype.kind in "mM":
        distinct = distinct.astype(f"{distinct.dtype.kind}8[us]")
    labels = distinct.tolist()
    return labels if set(map(type, labels)) <= {str, int, bool} else list(map(_plain, labels))


def _plain(label: Any) -> Any:
    if is_missing(label):
        return None
    if isinstance(label, np.generic):
        return plain_labels(np.array([label]))[0]
    if isinstance(label, dt.datetime):
        return dt.datetime.combine(label.date(), label.timetz())
    if isinstance(label, dt.date):
        return dt.datetime.combine(label, dt.time())
    if isinstance(label, dt.timedelta):
        return dt.timedelta(label.days, label.seconds, label.microseconds)
    if isinstance(label, Decimal):
        return float(label)
    if isinstance(label, str):
        return str.__str__(label)
    return label if isinstance(label, (bytes, int, float)) else str(label)  # such as an Interval


def _encode_category(source: Source, column: Column, check_spelling: bool) -> Encoded:
    codes, distinct = source.labels
    labels = [*plain_labels(distinct), None]  # a code of -1 picks the last
    table = np.fromiter(map(column.code_of.get, labels, repeat(np.nan)), np.float32, len(labels))
    if source.kind in ("object", "category") and distinct.dtype == object:
        for code in np.isnan(table[:-1]).nonzero()[0]:
            table[code] = _interval_code(distinct[code], column)
    unseen = [labels[code] for code in np.isnan(table).nonzero()[0].tolist()]
    unseen = [label for label in unseen if not _is_blank(label)]
    if unseen and column.levels:  # a column that was empty in training takes anything
        # Levels are sorted by type, so the two ends show what the training data held.
        trained = {_label_family(column.levels[0]), _label_family(column.levels[-1])}
        arrived = set(map(_label_family, labels)) - {None}
        if not arrived & trained and (codes >= 0).any():
            raise _wrong_kind(source, f"{_label_family(unseen[0])}", f"{trained.pop()}", unseen[0])
        if check_spelling:
            check_unseen_text(source.title, column.levels, unseen)
    return Encoded(codes, table)


def _interval_code(label: Any, column: Column) -> float:
    """pandas turns (0, 1] into (0.0, 1.0] beside a missing value: equal, but not as text."""
    if type(label).__name__ == "Interval" and isinstance(label.left, (int, float, np.number)):
        for end in (float, int):
            with suppress(OverflowError):  # an infinite end is no int
                twin = type(label)(end(label.left), end(label.right), label.closed)
                if twin == label and str(twin) in column.code_of:
                    return column.code_of[str(twin)]
    return np.nan


def _numbers(source: Source, column: Column) -> np.ndarray:
    if _family(source) == _family(column):
        return source.numbers()
    # A column without values is read as any type, and means the same in all.
    filled = [label for label in count_labels(source) if not _is_blank(label)]
    if filled:
        example = next((label for label in filled if isinstance(label, str)), filled[0])
        raise _wrong_kind(source, _family(source), _family(column), example)
    return np.full(len(source.labels[0]), np.nan, np.float32)


def _label_source(source: Source) -> Source:
    """The labels in use as a column of their own, for a category that stands for its values."""
    used = count_labels(source)
    labels = plain_labels(source.labels[1])
    cells = (label if label in used and not _is_blank(label) else None for label in labels)
    return array_source(np.fromiter(cells, object), source.title)


def _is_blank(label: Any) -> bool:
    return label is None or (isinstance(label, str) and not label.strip())


def _family(column: Source | Column) -> str:
    """Kinds of one family may stand in for each other."""
    family = _FAMILY.get(column.kind, column.kind)
    if family == "dates":
        return "dates with a time zone" if column.time_zone else "dates without a time zone"
    return family


def _label_family(label: Any) -> str | None:
    if isinstance(label, dt.datetime):
        return _family(Column("datetime", time_zone=label.tzname()))
    if isinstance(label, dt.timedelta):
        return "durations"
    return None if label is None else "text" if isinstance(label, (str, bytes)) else "numbers"


def _wrong_kind(source: Source, found: str, expected: str, example: Any) -> ValueError:
    return ValueError(
        f"{source.title} holds {found}, such as {example!r}, but the model was fitted with "
        f"{expected} there."
    )
