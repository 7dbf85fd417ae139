"""How each database quotes text, writes an exact double and reads a column as the tree does."""

import math
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from flatcart.export.numerals import microseconds


class Dialect:
    """Standard SQL. Subclasses hold what differs."""

    name: str
    double = "DOUBLE PRECISION"
    not_true = "IS NOT TRUE"
    ignores_case = True
    # A tree of 2**31 nodes needs no more than this; see `sql._plan`.
    max_nesting = 32

    def identifier(self, name: str) -> str:
        return _quoted(name, '"')

    def text(self, value: str) -> str:
        return _quoted(value, "'")

    def blob(self, value: bytes) -> str:
        raise NotImplementedError

    def number(self, value: float) -> str:
        # With an exponent the literal is a double, where DuckDB would round it as a decimal first.
        text = repr(value)
        if not math.isfinite(value):
            return f"CAST('{text}' AS {self.double})"
        return text if "e" in text else text + "e0"

    def literal(self, value: Any) -> str:
        """A level or class label."""
        if isinstance(value, np.generic) and value.dtype.kind not in "mM":
            value = value.item()
        if isinstance(value, bool):
            return self.boolean(value)
        if isinstance(value, int):
            return str(int(value))
        if isinstance(value, float):
            return self.number(value)
        return self.blob(value) if isinstance(value, bytes) else self.text(str(value))

    def boolean(self, value: bool) -> str:
        return "TRUE" if value else "FALSE"

    def as_double(self, column: str, kind: str) -> str:
        """The number that the tree compares."""
        if kind == "boolean":
            return f"CAST({column} AS INTEGER)"
        number = column if kind == "number" else self.microseconds(column, kind)
        return f"CAST({number} AS {self.double})"

    def threshold_form(self, column: str, n_splits: int) -> tuple[str, str]:
        """What goes before and after a threshold's literal."""
        return "", ""

    def nan_as_null(self, number: str) -> str:
        """NaN is above every number in DuckDB and PostgreSQL, so only `>` needs this."""
        return f"NULLIF({number}, 'NaN')"

    def microseconds(self, column: str, kind: str) -> str:
        raise NotImplementedError

    def level_test(self, column: str, levels: tuple[Any, ...]) -> tuple[str, list[str]]:
        """The expression to look up, and the literal of each level."""
        if all(isinstance(level, bool) for level in levels):
            return self.as_double(column, "boolean"), [str(int(level)) for level in levels]
        for kind, holder in (("datetime", datetime), ("duration", timedelta)):
            if all(isinstance(level, holder) for level in levels):
                return self.microseconds(column, kind), [str(microseconds(x)) for x in levels]
        if all(isinstance(level, float) for level in levels):
            return self.as_double(column, "number"), list(map(self.number, levels))
        if not any(isinstance(level, str) for level in levels):
            return column, list(map(self.literal, levels))
        # An enum cannot be compared with a level that it lacks, and a mixed column is text.
        return f"CAST({column} AS TEXT)", [self.text(str(level)) for level in levels]


class Postgres(Dialect):
    name = "postgres"
    ignores_case = False

    def text(self, value: str) -> str:
        # An E string reads the same whatever `standard_conforming_strings` is set to.
        quoted = super().text(value)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted

    def blob(self, value: bytes) -> str:
        return f"decode('{value.hex()}', 'hex')"

    def microseconds(self, column: str, kind: str) -> str:
        return f"EXTRACT(EPOCH FROM {column}) * 1000000"


class DuckDB(Dialect):
    name = "duckdb"
    double = "DOUBLE"

    def blob(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"

    def microseconds(self, column: str, kind: str) -> str:
        return f"epoch_us({column})"


class SQLite(Dialect):
    name = "sqlite"
    double = "REAL"
    not_true = "IS NOT 1"  # TRUE would mean a column of that name
    # Before 3.46 the parser's stack overflows at 16 levels. This leaves room for a query around.
    max_nesting = 8

    def identifier(self, name: str) -> str:
        # In double quotes, a column that does not exist would silently be read as a string.
        return _quoted(name, "`")

    def blob(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def boolean(self, value: bool) -> str:
        return str(int(value))

    def number(self, value: float) -> str:
        # SQLite's parser can be one bit off, except as below.
        size = abs(value)
        if size < 1e9 and round(value, 4) == value:
            return repr(value)
        if 1e-30 < size < 1e30:
            text = f"{value:.17g}"
            return text + ".0" if text.lstrip("-").isdigit() else text
        if not math.isfinite(value):
            return "1e999" if value > 0 else "-1e999"
        fraction, exponent = math.frexp(value)
        steps, rest = divmod(abs(exponent - 53), 62)
        operator = " * " if exponent > 53 else " / "
        terms = [f"CAST({int(fraction * 2**53)} AS REAL)", str(2**rest), *[str(2**62)] * steps]
        return f"({operator.join(terms)})"

    def threshold_form(self, column: str, n_splits: int) -> tuple[str, str]:
        # SQLite compares each constant with all the earlier ones, which takes quadratic time.
        # Mentioning the column changes nothing, but the threshold no longer counts as a constant.
        return ("ifnull(", f", {column})") if n_splits > 2000 else ("", "")

    def nan_as_null(self, number: str) -> str:
        return number  # it is stored so

    def microseconds(self, column: str, kind: str) -> str:
        if kind == "duration":
            return column
        # strftime rounds to milliseconds, so the fraction is cut out and added afterwards.
        offset = f"ltrim(substr({column}, 20), '.0123456789')"
        seconds = f"strftime('%s', substr({column}, 1, 19) || {offset})"
        return f"{seconds} * 1000000 + CAST(round(('0' || substr({column}, 20, 7)) * 1e6) AS INT)"


DIALECTS = {dialect.name: dialect for dialect in (SQLite(), DuckDB(), Postgres())}


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + text.replace(mark, mark * 2) + mark
