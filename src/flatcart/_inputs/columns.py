"""Decide what a column is from the training data, and turn it into numbers ever after."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from flatcart._inputs.cells import Cells, Numbers
from flatcart._inputs.levels import category_column, level_codes
from flatcart._inputs.limits import LIMITS
from flatcart._inputs.values import ColumnError, as_text, family, is_code, kind_names, parse, plain
from flatcart.schema import NUMBER, Column

# Numbers and dates in forms that only their author can read for sure, such as 1,095 or 01/02/24.
_NUMBER = r"(about |[~<>] ?)?[-+\u2212(]?[$€£¥]?\s?[-+]?(\d[\d,.'\s]*|[.,]\d+)(e[-+]?\d+)?"
_NUMBER += r"\s?[%$€£¥)]?-?( [a-zµ°][a-z/²³]{0,5})?"  # a unit
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = rf"""([a-z]{{3,9}},?\ )?(
    [12]\d{{3}}([-/.年]\d\d?[-/.月]\d\d?日? | [-/](0[1-9]|1[0-2]) | [-\ ]{_MONTH})
    | [0-3]?\d([-/][0-3]?\d[-/]([12]\d)?\d\d | \.\ ?[01]?\d\.\ ?[12]\d{{3}})
    | [0-3]\d\.[01]\d\.\d\d | \d\d?(st|nd|rd|th)?\.?[-/\ ]?{_MONTH}[-/,\ ]*\d{{2,4}}
    | {_MONTH}[-\ ](\d\d?(st|nd|rd|th)?,?\ )?\d{{4}}
)([T\ ,]+\d\d?[:.]\d\d.*)?"""
# Each with the most distinct values that are taken for levels all the same.
_LOOKALIKES = (("dates", f"(?ix){_DATE}", 0), ("numbers", f"(?i){_NUMBER}", 20))
_SAMPLE, _LONGEST = 200, 64  # these bound the time that many or long texts cost


class Survey(NamedTuple):
    """What the training rows, or some partitions of them, hold in one column."""

    examples: dict[tuple[str, str | None], Any]  # as in `Reading`; empty where `declared`
    declared: bool  # categorical, by its dtype or by name
    order: tuple[Any, ...] | None
    counts: Counter[Any] | None  # of the labels, where they are levels


def survey_column(cells: Cells, listed: bool | None) -> Survey:
    """`listed` is whether `categorical_features` lists the column, or None if it forbids levels."""
    if listed or (listed is not None and cells.categorical):
        order = tuple(map(plain, cells.order())) if cells.order and not listed else None
        return Survey({}, True, order, None if order else cells.count_labels())
    examples = cells.reading.examples
    if listed is None and ("text", None) in examples:
        raise ColumnError(
            f"holds text, such as {examples['text', None]!r}, but categorical_features is None. "
            "Parse it as numbers, drop it or allow categories."
        )
    has_levels = listed is not None and (("text", None) in examples or ("code", None) in examples)
    return Survey(examples, False, None, cells.count_labels() if has_levels else None)


def decide_column(survey: Survey) -> Column:
    if (n_levels := len(survey.order or survey.counts or ())) > LIMITS["levels"]:
        raise ColumnError(f"has {n_levels:,} levels; the limit is {LIMITS['levels']:,}.")
    if survey.order:
        return Column("ordered", tuple(dict.fromkeys(x for x in survey.order if x is not None)))
    if survey.counts is not None:
        column = category_column(survey.counts)
        if not survey.declared:
            _refuse_lookalikes(column.levels, survey.counts)
        return column
    if len({family(*kind) for kind in survey.examples}) > 1:
        raise ColumnError(f"mixes {' and '.join(kind_names(survey.examples))}.")
    kinds = {"number" if kind == "code" else kind for kind, _ in survey.examples}
    zones = {zone for _, zone in survey.examples}
    # Of two kinds in one family, the wider comes first.
    kind: Any = next((k for k in ("number", "datetime", *kinds) if k in kinds), "number")
    time_zone = "UTC" if len(zones) > 1 else next(iter(zones), None)
    return Column(kind, time_zone=time_zone)


def _refuse_lookalikes(levels: tuple[Any, ...], counts: Counter[Any]) -> None:
    """As levels, numbers and dates would silently lose their order."""
    sample = [level for level in levels[:: len(levels) // _SAMPLE + 1] if parse(level) is not None]
    for what, pattern, most_levels in _LOOKALIKES:
        if len(levels) <= most_levels:
            continue
        matches = re.compile(pattern).fullmatch
        alike = [level for level in sample if matches(as_text(level).strip()[:_LONGEST])]
        rows_alike, rows = (sum(counts[level] for level in part) for part in (alike, sample))
        if alike and (len(alike) >= 0.9 * len(sample) or rows_alike >= 0.9 * rows > 0):
            if what == "numbers" and any(map(is_code, levels)):
                continue
            stray = next((level for level in levels if parse(level) == level), levels[0])
            raise ColumnError(
                f"holds {what} kept as text, and {stray!r} is no plain number or ISO 8601 date. "
                "Parse it, drop it, or declare it categorical (by its dtype or in "
                "categorical_features)."
            )


def encode_column(cells: Cells, column: Column) -> Numbers:
    if column.has_levels:
        return level_codes(cells, column)
    expected = column.kind, column.time_zone
    for kind, example in cells.reading.examples.items():
        if family(*kind) != family(*expected):
            raise ColumnError.mismatch(kind, plain(example), [expected])
    return cells.reading.numbers


def real_numbers(cells: Cells, name: str) -> np.ndarray:
    """The numbers of a target or of weights."""
    try:
        values, table = encode_column(cells, NUMBER)
    except ColumnError as error:
        raise ValueError(f"{name} {error}") from None
    return values if table is None else table[values]
