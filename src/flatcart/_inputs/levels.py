"""Which labels are one level: merged in fit, and looked up afterwards."""

import datetime as dt
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import compress, count, repeat
from typing import Any

import numpy as np

from flatcart._inputs.cells import Cells, CodedCells, Numbers
from flatcart._inputs.factorize import sort_labels
from flatcart._inputs.values import ColumnError, as_text, family, measure, parse, plain_labels
from flatcart.schema import Column

# The ".0" of a whole number, alone or at either end of an interval such as (0.0, 1.0].
_POINT_ZERO = re.compile(r"\.0\b")
_WHOLE_ENDS = re.compile(r"-?\d+\.0|[(\[]\S+, \S+[\])]")
_INITIALS = (set("mf"), set("yn"), set("tf"))  # letters that stand for words
_SHORT_CODE, _MANY_CODES = 3, 10
_TEXT = (str, bytes)
_UNREAD = -1  # in place of a position


def _spaced(labels: list[Any]) -> list[str]:
    """Each as text in one Unicode form, with single spaces within and none around."""
    with suppress(TypeError):  # from a label that is no text
        line = " ".join(["", *labels, ""])
        if line.isprintable() and "  " not in line and unicodedata.is_normalized("NFKC", line):
            return labels
    return [" ".join(unicodedata.normalize("NFKC", as_text(label)).split()) for label in labels]


def _undotted(text: str) -> str:
    return text.rstrip(".") or text


def stems(labels: list[Any]) -> list[str]:
    """What the spellings of one word have in common, but for case."""
    return list(map(_undotted, _spaced(labels)))


def stem(label: Any) -> str:
    return stems([label])[0]


def tidy(labels: list[Any]) -> list[str]:
    """One text for each plain value, whatever its type, spacing or Unicode form."""
    return [_tidy_value(text) if ".0" in text or "-" in text else text for text in _spaced(labels)]


def _tidy_value(text: str) -> str:
    if ".0" in text and _WHOLE_ENDS.fullmatch(text):
        return _POINT_ZERO.sub("", text)
    if "-" in text and text[:4].isdigit() and isinstance(moment := parse(text), dt.datetime):
        return str(moment)
    return text


def group(labels: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for label in labels:
        groups[key(label)].append(label)
    return groups


def case_counts(texts: Iterable[str]) -> bool:
    """Whether those of the distinct texts that differ only in case are plainly codes."""
    variants = [
        text for alike in group(texts, str.casefold).values() if alike[1:] for text in alike
    ]
    # Nobody writes a word as aP.
    odd = [text for text in variants if text[0].islower() and not text.islower()]
    if len(odd) >= _MANY_CODES or (odd and max(map(len, variants)) <= _SHORT_CODE):
        return True
    # A symbol is one letter, or one doubled as in the genotype Aa.
    folded = {text.casefold() for text in variants}
    symbols = all(len(text) <= 2 and len(set(text)) == 1 for text in folded)
    return symbols and not any(folded <= letters for letters in _INITIALS)


def category_column(counts: Mapping[Any, int]) -> Column:
    """The levels of these labels, sorted, each under its commonest spelling. Blanks are gaps."""
    types = set(map(type, counts))
    if len(types) > 1 and types.intersection(_TEXT):  # beside text, 0 is "0"
        by_text = group(counts, as_text)
        counts = {text: sum(counts[label] for label in by_text[text]) for text in by_text}
    labels = sort_labels(counts)
    texts = tidy(labels)
    if len(set(map(str.casefold, texts))) == len(texts):
        return Column("category", tuple(compress(labels, texts)))
    tidied = {label: text for label, text in zip(labels, texts, strict=True) if text}
    fold = str if case_counts(set(tidied.values())) else str.casefold
    spellings = group(tidied, lambda label: fold(tidied[label])).values()
    by_level = {max(alike, key=counts.__getitem__): alike for alike in spellings}
    levels = tuple(sort_labels(by_level))
    others = [(s, code) for code, level in enumerate(levels) for s in by_level[level] if s != level]
    return Column("category", levels, respellings=tuple(others))


def level_codes(cells: Cells, column: Column) -> Numbers:
    """Each row's position among the levels. A label is never judged by the others in its batch."""
    if isinstance(cells, CodedCells):
        return Numbers(cells.ids, _positions_by_id(cells, column))
    codes, labels = cells.labels
    return Numbers(codes, _positions(labels, column, cells))


def _positions_by_id(cells: CodedCells, column: Column) -> np.ndarray:
    """Batches tend to share a dtype, so the column remembers where the ids of the last one lead."""
    ids, dictionary = cells.ids, cells.dictionary
    key, table = column.cache.get("ids", (None, None))
    if not dictionary.has_key(key):
        table = np.full(1, np.nan, np.float32)  # for the id of a gap, which picks the last
    if (n_more := dictionary.size + 1 - len(table)) > 0:
        table = np.concatenate([table[:-1], np.full(n_more, _UNREAD, np.float32), table[-1:]])
    column.cache["ids"] = dictionary.key, table
    if n_more <= 0 and _UNREAD not in (table if len(table) < len(ids) else table[ids]):
        return table
    new = cells.used_ids[table[cells.used_ids] == _UNREAD]
    if len(new):
        labels = cells.values if len(new) == len(cells.used_ids) else dictionary.labels_of(new)
        table[new] = _positions(labels, column, cells)[:-1]
    return table


def _positions(held: np.ndarray, column: Column, cells: Cells) -> np.ndarray:
    """Of each label among the levels, and then NaN, which a code of -1 picks."""
    labels = [*plain_labels(held, cells.widen), None]
    table = np.fromiter(map(column.code_of.get, labels, repeat(np.nan)), np.float32, len(labels))
    unknown = [at for at in np.isnan(table).nonzero()[0].tolist() if labels[at] is not None]
    if not unknown or not column.levels:
        return table
    if "index" not in column.cache:
        column.cache["index"] = _LevelIndex(column)
    for at, text in zip(unknown, tidy([labels[at] for at in unknown]), strict=True):
        code = column.cache["index"].find(labels[at], text)
        if code is not None and _matches(held[at], column.levels[code], column, cells):
            table[at] = code
    return table


def _matches(label: Any, level: Any, column: Column, cells: Cells) -> bool:
    """Whether the column's `matching` lets a label stand for the level that it means."""
    if column.matching == "meaning" or not all(isinstance(x, _TEXT) for x in (label, level)):
        return True
    is_respelled = isinstance(label, str) and stem(label).casefold() == stem(level).casefold()
    return column.matching == "spelling" and is_respelled and not cells.categorical


class _LevelIndex:
    """Finds the level of a label that training never saw in just that form."""

    def __init__(self, column: Column) -> None:
        levels = self.levels = column.levels
        texts, values = tidy(list(levels)), list(map(parse, levels))
        kept_apart = len(set(map(str.casefold, texts))) < len(set(texts))
        self.fold = str if kept_apart else str.casefold
        by_text = dict(zip(map(self.fold, texts), count()))
        dotted = {_undotted(text): code for text, code in by_text.items() if text[-1:] == "."}
        self.by_text = dotted | by_text
        # Text that spells no value is found by its text alone.
        valued = [code for code, value in enumerate(values) if not isinstance(value, _TEXT)]
        self.by_value = group(valued, values.__getitem__)
        self.kinds = {measure(values[code])[:2] for code in valued if values[code] is not None}
        if any(isinstance(level, _TEXT) for level in levels):
            self.kinds.add(("text", None))
        self.families = {family(*kind) for kind in self.kinds}

    def find(self, label: Any, tidied: str) -> int | None:
        text = self.fold(tidied)
        for spelling in (text, _undotted(text)):
            if spelling in self.by_text:
                return self.by_text[spelling]
        if (value := parse(label)) is None:
            return None
        held, meant = measure(label)[:2], measure(value)[:2]
        if family(*held) not in self.families and family(*meant) not in self.families:
            raise ColumnError.mismatch(meant, label, self.kinds)
        # A reader of CSV turns the postcode 00990 into 990.
        codes = self.by_value.get(value, [])
        if len(codes) > 1 and not isinstance(label, _TEXT):
            first, second = (self.levels[code] for code in codes[:2])
            raise ColumnError(f"holds {label!r}, which may be {first!r} or {second!r}. Pass text.")
        return codes[0] if len(codes) == 1 else None
