"""How each database quotes text, writes an exact double and reads a column as the tree does."""

import math
from typing import Any

import numpy as np

_TO_MICROSECONDS = {"s": " * 1000000", "ms": " * 1000", "us": "", "ns": " / 1000.0"}


class Dialect:
    """Standard SQL. Subclasses hold what differs."""

    name: str
    double = "DOUBLE PRECISION"
    not_true = "IS NOT TRUE"
    ignores_case = True
    # A tree of 2**31 nodes needs no more than this; see `sql._plan`.
    max_nesting = 32
    max_leaves: float = math.inf  # the time to compile grows faster than the tree
    binary_collation = '"C"'

    def __init__(self, duration_unit: str | None = None) -> None:
        if duration_unit not in (None, *_TO_MICROSECONDS):
            raise ValueError(
                f"duration_unit must be one of {list(_TO_MICROSECONDS)}, got {duration_unit!r}."
            )
        self.duration_unit = duration_unit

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

    def holds_nanoseconds(self) -> bool:
        """Whether its durations do."""
        return False

    def as_text(self, column: str, padded: bool) -> str:
        """An enum cannot be compared with a level that it lacks, and a collation may merge two."""
        return f"CAST({column} AS TEXT) COLLATE {self.binary_collation}"

    def has_type(self, column: str, dtype: type) -> str | None:
        """A test that the column holds `bool` or `np.float32`; None if there is no such type."""
        return None

    def is_not_text(self, column: str) -> str:
        raise NotImplementedError

    def is_unreadable(self, column: str, kind: str) -> str | None:
        """A test for values that `as_double` would misread, where the database raises no error."""
        return None

    def error(self, message: str, column: str) -> str:
        """An expression that fails with the message and the column's value, when it is reached."""
        return f"CAST({self.text(message)} || CAST({column} AS TEXT) AS BOOLEAN)"


class Postgres(Dialect):
    name = "postgres"
    ignores_case = False
    max_leaves = 5_000  # its JIT compiler, which is on by default, cannot be interrupted

    def text(self, value: str) -> str:
        # An E string reads the same whatever `standard_conforming_strings` is set to.
        quoted = super().text(value)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted

    def blob(self, value: bytes) -> str:
        return f"decode('{value.hex()}', 'hex')"

    def microseconds(self, column: str, kind: str) -> str:
        return f"EXTRACT(EPOCH FROM {column}) * 1000000"

    def as_text(self, column: str, padded: bool) -> str:
        if padded:  # a cast would strip the spaces that drivers return from CHAR(n)
            column = f"CASE WHEN {column} IS NOT NULL THEN concat({column}) END"
        return super().as_text(column, padded)

    def has_type(self, column: str, dtype: type) -> str:
        # COALESCE looks through a domain to its base type.
        name = "boolean" if dtype is bool else "real"
        return f"pg_typeof(COALESCE({column}, NULL)) = '{name}'::regtype"

    def is_not_text(self, column: str) -> str:
        names = "bool,int2,int4,int8,numeric,real,float8,date,time,timetz,timestamp,timestamptz"
        return f"pg_typeof({column}) = ANY('{{{names},interval}}'::regtype[])"


class DuckDB(Dialect):
    name = "duckdb"
    double = "DOUBLE"
    max_leaves = 20_000

    def blob(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"

    def microseconds(self, column: str, kind: str) -> str:
        return f"epoch_us({column})"

    def has_type(self, column: str, dtype: type) -> str:
        return f"typeof({column}) = '{'BOOLEAN' if dtype is bool else 'FLOAT'}'"

    def is_not_text(self, column: str) -> str:
        return f"left(typeof({column}), 4) NOT IN ('VARC', 'ENUM')"


class SQLite(Dialect):
    name = "sqlite"
    double = "REAL"
    not_true = "IS NOT 1"  # TRUE would mean a column of that name
    # Before 3.46 the parser's stack overflows at 16 levels. This leaves room for a query around.
    max_nesting = 8
    binary_collation = "BINARY"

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
            if self.duration_unit is None:
                raise ValueError(
                    f"SQLite holds the durations of {column} as bare integers. Pass their unit as "
                    "duration_unit: after pandas' to_sql, that is the column's .dt.unit."
                )
            # pandas writes a missing duration as the least integer.
            return f"NULLIF({column}, {-(2**63)}){_TO_MICROSECONDS[self.duration_unit]}"
        # strftime rounds to milliseconds, so the fraction is cut out and added afterwards.
        offset = f"ltrim(substr({column}, 20), '.0123456789')"
        seconds = f"strftime('%s', substr({column}, 1, 19) || {offset})"
        return f"{seconds} * 1000000 + CAST(round(('0' || substr({column}, 20, 7)) * 1e6) AS INT)"

    def holds_nanoseconds(self) -> bool:
        return self.duration_unit == "ns"

    def is_not_text(self, column: str) -> str:
        return f"typeof({column}) <> 'text'"

    def is_unreadable(self, column: str, kind: str) -> str:
        if kind in ("date", "datetime"):
            is_iso = f"{column} GLOB '????-??-??*' AND julianday({column}) IS NOT NULL"
            return f"{column} IS NOT NULL AND NOT ({is_iso})"
        # A cast reads any text as a number, such as 0. A comparison converts only real numerals.
        return f"typeof({column}) = 'text' AND {column} <> CAST({column} AS REAL)"

    def error(self, message: str, column: str) -> str:
        # Outside a trigger nothing raises an error on request, but a bad JSON path is quoted.
        return f"json_extract('0', {self.text(message)} || quote({column}))"


DIALECTS = {dialect.name: dialect for dialect in (SQLite, DuckDB, Postgres)}


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + text.replace(mark, mark * 2) + mark
