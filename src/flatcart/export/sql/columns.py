"""How SQL reads each column as the tree does, whatever type the table gives it."""

import math
import re
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from flatcart._engine import float32_thresholds
from flatcart.export.conditions import Condition
from flatcart.export.numerals import microseconds
from flatcart.export.sql.dialect import Dialect
from flatcart.export.variables import Variable, Variables

# Text that a loader may take for another type, which the database then writes its own way.
_BOOLEANS = dict.fromkeys(("true", "t", "yes"), "true") | dict.fromkeys(
    ("false", "f", "no"), "false"
)
_NUMERAL = re.compile(r"\s*[-+]?\.?\d[-+.,:/\deETZ ]*")
_TIME = re.compile(r"(\d\d:\d\d:\d\d)(?:\.(\d{6}))?")
_CLOSE_TIMES = 1000  # microseconds between thresholds, below which a lost fraction moves rows
_MANY_SPLITS = 2000
_TO_MICROSECONDS = {"s": " * 1000000", "ms": " * 1000", "us": "", "ns": " / 1000.0"}


class SqlColumns(dict[Variable, "SqlColumn"]):
    """Each variable's `SqlColumn`, made on first use."""

    def __init__(self, variables: Variables, language: Dialect, duration_unit: str | None) -> None:
        if duration_unit not in (None, *_TO_MICROSECONDS):
            raise ValueError(
                f"duration_unit must be one of {list(_TO_MICROSECONDS)}, got {duration_unit!r}."
            )
        self.variables, self.language = variables, language
        self.duration_unit = None if "duration" in language.microseconds else duration_unit
        self.name_counts = Counter(language.fold_name(str(name)) for name in variables.names or ())

    def __missing__(self, variable: Variable) -> "SqlColumn":
        if not variable.name or self.name_counts[self.language.fold_name(variable.name)] > 1:
            raise ValueError(
                f"{self.language.name} cannot tell the column {variable.name!r} from another, or "
                "from none. Pass the table's own names as feature_names."
            )
        self[variable] = SqlColumn(variable, self)
        return self[variable]


class SqlColumn:
    """One column of the table. `check`, if there is one, fails on a value that would be misread."""

    def __init__(self, variable: Variable, table: SqlColumns) -> None:
        language, tree = table.language, table.variables.tree
        self.variable, self.language, self.duration_unit = variable, language, table.duration_unit
        self.name = language.identifier(variable.name)
        self.check = ""
        self.widens_float32 = table.variables.schema.widens_float32
        self.is_float32 = language.is_float32 and language.is_float32.format(self.name)
        self.has_many_splits = tree.node_count // 2 > _MANY_SPLITS
        if variable.column.has_levels:
            self.levels = set(variable.levels)
            self.operand, self.literals = self._read_levels(variable.spellings)
            if len(set(self.literals)) < len(self.literals):
                raise ValueError(f"The column {variable.name!r} has levels that SQL writes alike.")
            return
        kind: str = variable.kind
        if kind in ("date", "datetime"):
            kind = "instant" if variable.time_zone else "datetime"
        self.operand = self._read_double(kind)
        cuts = tree.threshold[(tree.feature == variable.feature) & np.isfinite(tree.threshold)]
        self.float32_cuts: dict[float, float] = {}
        if variable.kind in ("datetime", "duration"):
            self._check_microseconds(cuts)
        elif variable.kind == "number" and not self.widens_float32:
            self.float32_cuts = _float32_exceptions(cuts)

    def test(self, condition: Condition) -> str:
        """A test that is true for exactly the values that meet the condition."""
        _, missing, lower, upper, codes, _ = condition.as_subset()
        # Write the test of the side that missing values do not take, which they never pass.
        if codes is not None:
            listed = ", ".join([self.literals[code] for code in sorted(codes)])
            test = f"{self.operand} IN ({listed})"
        else:
            is_left = lower == -math.inf
            threshold = upper if is_left else lower
            if threshold == math.inf and is_left != missing:
                return f"{self._without_nan()} IS {'' if missing else 'NOT '}NULL"
            test = self._compare(threshold, at_most=is_left != missing)
        return self.language.is_not_true.format(self.operand, test=test) if missing else test

    def _compare(self, threshold: float, at_most: bool) -> str:
        nan_would_pass = self.language.nan_is_greatest and not at_most
        operand = self._without_nan() if nan_would_pass else self.operand
        start, bound = f"{operand} {'<=' if at_most else '>'}", self._number(threshold)
        if (widened := self.float32_cuts.get(threshold)) is None:
            return f"{start} {bound}"
        if self.is_float32:
            return f"{start} {_either(self.is_float32, self._number(widened), bound)}"
        # Without the type, a float32 is known by its digits: 0.15 is held as 0.15000000596046448.
        if not (_looks_widened(widened) and _prints_as(widened, threshold)):
            return f"{start} {bound}"
        exception = f"OR {self.operand} =" if at_most else f"AND {self.operand} <>"
        return f"({start} {bound} {exception} {self._number(widened)})"

    def _number(self, value: float) -> str:
        literal = self.language.number(value)
        if not self.has_many_splits:
            return literal
        return self.language.threshold_of_many.format(self.name, threshold=literal)

    def _without_nan(self) -> str:
        is_number = self.variable.kind == "number"
        return self.language.nan_as_null.format(self.operand) if is_number else self.operand

    def _read_double(self, kind: str) -> str:
        """The number that the tree compares."""
        self._expect(kind)
        if kind == "boolean":
            return self.language.boolean_as_integer.format(self.name)
        number = self.name if kind == "number" else self._microseconds(kind)
        return f"CAST({number} AS {self.language.double})"

    def _microseconds(self, kind: str) -> str:
        language = self.language
        if kind in language.microseconds:
            return language.microseconds[kind].format(self.name)
        if self.duration_unit is None:
            raise ValueError(
                f"For {language.name} the durations of {self.name} are bare integers. Pass their "
                "unit as duration_unit: after pandas' to_sql, that is the column's .dt.unit."
            )
        # pandas writes a missing duration as the least integer.
        count = f"NULLIF({language.integer.format(self.name)}, {-(2**63)})"
        return count + _TO_MICROSECONDS[self.duration_unit]

    def _expect(self, kind: str) -> None:
        if unreadable := self.language.is_unreadable.get(kind):
            self._fail_when(unreadable.format(self.name), f"holds no {kind}")

    def _fail_when(self, test: str, fault: str) -> None:
        message = self.language.text(f"column {self.variable.name} {fault}: ")
        self.check = self.language.failure.format(self.name, test=test, message=message)

    def _check_microseconds(self, cuts: np.ndarray) -> None:
        if self.variable.kind == "duration" and self.duration_unit == "ns":
            return
        gaps = np.diff(np.unique(np.append(cuts, 0)))
        if (cuts % 0.5).any() and gaps.min() < _CLOSE_TIMES:
            raise ValueError(
                f"The splits on the column {self.variable.name!r} need nanoseconds, which SQL "
                "drops. Round the column to microseconds, or turn it into numbers, and fit again."
            )

    def _read_levels(self, spellings: list[list[Any]]) -> tuple[str, list[str]]:
        """The expression to look up, and the literals of each level."""
        levels = self.variable.levels
        if all(isinstance(level, bool) for level in levels):
            return self._read_double("boolean"), [str(int(level)) for level in levels]
        for kind, holder in (("datetime", datetime), ("duration", timedelta)):
            if all(isinstance(level, holder) for level in levels):
                kind = "instant" if getattr(levels[0], "tzinfo", None) else kind
                self._expect(kind)
                return self._microseconds(kind), [str(microseconds(level)) for level in levels]
        types = set(map(type, levels))
        if float in types and types <= {int, float}:
            return self._read_double("number"), [self._float_literals(float(x)) for x in levels]
        if str in types:
            return self._read_text(
                [list(map(str, labels)) for labels in spellings]
            )  # even if mixed
        if types == {int}:
            self._expect("integer")
        return self.name, [", ".join(map(self.language.literal, labels)) for labels in spellings]

    def _float_literals(self, level: float) -> str:
        """The level, and the float32 that prints as it."""
        language, literal = self.language, self.language.number(level)
        with np.errstate(over="ignore"):
            widened = float(np.float32(level))
        stands_for_level = _prints_as(widened, level) and widened not in self.levels
        if self.widens_float32 or not stands_for_level:
            return literal
        if self.is_float32:
            return f"{literal}, {_either(self.is_float32, language.number(widened), literal)}"
        return f"{literal}, {language.number(widened)}" if _looks_widened(widened) else literal

    def _read_text(self, spellings: list[list[str]]) -> tuple[str, list[str]]:
        language, known = self.language, {text for texts in spellings for text in texts}
        operand, end = self._as_text(known)
        truths = [_BOOLEANS.get(texts[0].strip().lower()) for texts in spellings]
        truth_counts = Counter(truths)
        literals = []
        for texts, truth in zip(spellings, truths, strict=True):
            times = sorted(_time_spellings(texts[0]) - known)
            forms = [language.text(text + end) for text in (*texts, *times)]
            # The level's own text stays: DuckDB may read that from a file despite the type.
            if language.is_boolean and truth and truth_counts[truth] == 1:
                is_boolean = language.is_boolean.format(self.name)
                forms.append(_either(is_boolean, language.text(truth), forms[0]))
            literals.append(", ".join(forms))
        if any(truths) or any(map(_NUMERAL.fullmatch, known)):
            unknown = f"{operand} NOT IN ({', '.join(literals)})"
            self._fail_when(
                f"{language.is_not_text.format(self.name)} AND {unknown}",
                "must be loaded as text, as in training. This value matches no level",
            )
        return operand, literals

    def _as_text(self, known: set[str]) -> tuple[str, str]:
        """The column as text, and the mark that ends it."""
        language = self.language
        spaces_count = any(text.endswith(" ") for text in known)
        if language.end_mark and self.variable.column.matching != "meaning":
            spaces_count = True  # `predict` would not take "a " for "a"
        if spaces_count and language.as_padded_text:
            return language.as_padded_text.format(self.name), language.end_mark
        return language.as_text.format(self.name), ""


def _float32_exceptions(cuts: np.ndarray) -> dict[float, float]:
    """The thresholds that a widened float32 can cross, and what to compare it with instead."""
    moved = float32_thresholds(cuts)
    with np.errstate(over="ignore"):
        following = np.nextafter(moved.astype(np.float32), np.float32(np.inf))
    differs = (moved > cuts) | (following <= cuts)
    return dict(zip(cuts[differs].tolist(), moved[differs].tolist(), strict=True))


def _prints_as(widened: float, number: float) -> bool:
    return float(str(np.float32(widened))) == number


def _looks_widened(number: float) -> bool:
    """Nobody writes so many digits, so the number was a float32."""
    return len(repr(number)) >= 15


def _either(test: str, then: str, otherwise: str) -> str:
    return f"CASE WHEN {test} THEN {then} ELSE {otherwise} END"


def _time_spellings(text: str) -> set[str]:
    """A time of day as databases write it, and as pandas writes it into SQLite."""
    if not (match := _TIME.fullmatch(text)):
        return set()
    whole, fraction = match.groups("000000")
    return {f"{whole}.{fraction}".rstrip("0").rstrip("."), f"{whole}.{fraction}"}
