"""How SQL reads each column as the tree does, whatever type the table gives it."""

import math
import re
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from flatcart._engine import float32_thresholds
from flatcart.export.conditions import Condition
from flatcart.export.dialects import Dialect
from flatcart.export.numerals import microseconds
from flatcart.export.variables import Variable, Variables

# Text that a loader may take for another type, which the database then writes its own way.
_BOOLEANS = dict.fromkeys(("true", "t", "yes"), "true") | dict.fromkeys(
    ("false", "f", "no"), "false"
)
_NUMERAL = re.compile(r"\s*[-+]?\.?\d[-+.,:/\deETZ ]*")
_TIME = re.compile(r"(\d\d:\d\d:\d\d)(?:\.(\d{6}))?")
_CLOSE_TIMES = 1000  # microseconds between thresholds, below which a lost fraction moves rows


class SqlColumns(dict[Variable, "SqlColumn"]):
    """Each variable's `SqlColumn`, made on first use."""

    def __init__(self, variables: Variables, language: Dialect) -> None:
        self.variables, self.language = variables, language
        self.name_counts = Counter(self._folded(str(name)) for name in variables.names or ())

    def __missing__(self, variable: Variable) -> "SqlColumn":
        if not variable.name or self.name_counts[self._folded(variable.name)] > 1:
            raise ValueError(
                f"{self.language.name} cannot tell the column {variable.name!r} from another, or "
                "from none. Pass the table's own names as feature_names."
            )
        self[variable] = SqlColumn(variable, self.variables, self.language)
        return self[variable]

    def _folded(self, name: str) -> bytes:
        raw = name.encode()
        return raw.lower() if self.language.ignores_case else raw  # ASCII letters only, as they do


class SqlColumn:
    """One column of the table. `check`, if there is one, fails on a value that would be misread."""

    def __init__(self, variable: Variable, variables: Variables, language: Dialect) -> None:
        self.variable, self.language = variable, language
        self.name = language.identifier(variable.name)
        self.check = ""
        self.widens_float32 = variables.schema.widens_float32
        tree = variables.tree
        self.around_threshold = language.threshold_form(self.name, tree.node_count // 2)
        if variable.column.has_levels:
            self.levels = set(variable.levels)
            self.operand, self.literals = self._read_levels(variable.spellings)
            if len(set(self.literals)) < len(self.literals):
                raise ValueError(f"The column {variable.name!r} has levels that SQL writes alike.")
            return
        self.operand = language.as_double(self.name, variable.kind)
        self._expect(variable.kind)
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
        return f"({test}) {self.language.not_true}" if missing else test

    def _compare(self, threshold: float, at_most: bool) -> str:
        start = f"{self.operand} <=" if at_most else f"{self._without_nan()} >"
        bound = self._number(threshold)
        if (widened := self.float32_cuts.get(threshold)) is None:
            return f"{start} {bound}"
        if is_float32 := self.language.has_type(self.name, np.float32):
            return f"{start} {_either(is_float32, self._number(widened), bound)}"
        # Without the type, a float32 is known by its digits: 0.15 is held as 0.15000000596046448.
        if not (_looks_widened(widened) and _prints_as(widened, threshold)):
            return f"{start} {bound}"
        exception = f"OR {self.operand} =" if at_most else f"AND {self.operand} <>"
        return f"({start} {bound} {exception} {self._number(widened)})"

    def _number(self, value: float) -> str:
        before, after = self.around_threshold
        return f"{before}{self.language.number(value)}{after}"

    def _without_nan(self) -> str:
        is_number = self.variable.kind == "number"
        return self.language.nan_as_null(self.operand) if is_number else self.operand

    def _expect(self, kind: str) -> None:
        if unreadable := self.language.is_unreadable(self.name, kind):
            self._fail_when(unreadable, f"holds no {kind}")

    def _fail_when(self, test: str, fault: str) -> None:
        error = self.language.error(f"column {self.variable.name} {fault}: ", self.name)
        self.check = f"CASE WHEN {test} THEN {error} END"

    def _check_microseconds(self, cuts: np.ndarray) -> None:
        if self.variable.kind == "duration" and self.language.holds_nanoseconds():
            return
        gaps = np.diff(np.unique(np.append(cuts, 0)))
        if (cuts % 0.5).any() and gaps.min() < _CLOSE_TIMES:
            raise ValueError(
                f"The splits on the column {self.variable.name!r} need nanoseconds, which SQL "
                "drops. Round the column to microseconds, or turn it into numbers, and fit again."
            )

    def _read_levels(self, spellings: list[list[Any]]) -> tuple[str, list[str]]:
        """The expression to look up, and the literals of each level."""
        language, name, levels = self.language, self.name, self.variable.levels
        if all(isinstance(level, bool) for level in levels):
            self._expect("boolean")
            return language.as_double(name, "boolean"), [str(int(level)) for level in levels]
        for kind, holder in (("datetime", datetime), ("duration", timedelta)):
            if all(isinstance(level, holder) for level in levels):
                self._expect(kind)
                return language.microseconds(name, kind), [str(microseconds(x)) for x in levels]
        types = set(map(type, levels))
        if float in types and types <= {int, float}:
            self._expect("number")
            literals = [self._float_literals(float(level)) for level in levels]
            return language.as_double(name, "number"), literals
        if str not in types:
            return name, [", ".join(map(language.literal, labels)) for labels in spellings]
        return self._read_text([list(map(str, labels)) for labels in spellings])  # even if mixed

    def _float_literals(self, level: float) -> str:
        """The level, and the float32 that prints as it."""
        language, literal = self.language, self.language.number(level)
        with np.errstate(over="ignore"):
            widened = float(np.float32(level))
        is_twin = _prints_as(widened, level) and widened not in self.levels
        if self.widens_float32 or not is_twin:
            return literal
        if is_float32 := language.has_type(self.name, np.float32):
            return f"{literal}, {_either(is_float32, language.number(widened), literal)}"
        return f"{literal}, {language.number(widened)}" if _looks_widened(widened) else literal

    def _read_text(self, spellings: list[list[str]]) -> tuple[str, list[str]]:
        language, known = self.language, {text for texts in spellings for text in texts}
        operand = language.as_text(self.name, padded=any(text.endswith(" ") for text in known))
        truths = [_BOOLEANS.get(texts[0].strip().lower()) for texts in spellings]
        is_boolean, truth_counts = language.has_type(self.name, bool), Counter(truths)
        literals = []
        for texts, truth in zip(spellings, truths, strict=True):
            forms = list(map(language.text, [*texts, *sorted(_time_spellings(texts[0]) - known)]))
            # The level's own text stays: DuckDB may read that from a file despite the type.
            if is_boolean and truth and truth_counts[truth] == 1:
                forms.append(_either(is_boolean, language.text(truth), forms[0]))
            literals.append(", ".join(forms))
        if any(truths) or any(map(_NUMERAL.fullmatch, known)):
            unknown = f"{operand} NOT IN ({', '.join(literals)})"
            self._fail_when(
                f"{language.is_not_text(self.name)} AND {unknown}",
                "must be loaded as text, as in training. This value matches no level",
            )
        return operand, literals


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
