"""What one value means, whichever type carries it."""

import datetime as dt
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np

from flatcart._inputs.factorize import is_missing

_GAP_MARKS = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null")
_WORDS = {**dict.fromkeys(_GAP_MARKS), "true": True, "false": False}
_WORDS |= {"inf": math.inf, "infinity": math.inf}
_USUAL_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,20})(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?")
_PLAIN = frozenset({str, bytes, int, bool, dt.datetime, type(None)})
_EPOCH, _EPOCH_UTC = dt.datetime(1970, 1, 1), dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)

Kind = tuple[str, str | None]  # as `measure` gives it, with its time zone


class ColumnError(ValueError, TypeError):
    """A column cannot be read. The message goes on from its name: "holds ..."."""

    @classmethod
    def mismatch(cls, found: Kind, example: Any, expected: Iterable[Kind]) -> Self:
        needs = " or ".join(kind_names(expected))
        holds = kind_names([found])[0]
        return cls(f"holds {holds}, such as {example!r}, where the model needs {needs}.")


def plain_labels(labels: np.ndarray, widen: bool = False) -> list[Any]:
    """Each label as `plain` gives it."""
    values = list(labels) if labels.dtype.kind in "fmM" else labels.tolist()
    if set(map(type, values)) <= _PLAIN:
        return values
    return [plain(value, widen) for value in values]


def plain(value: Any, widen: bool = False) -> Any:
    """The value as a str, bytes, bool, int, float, datetime or timedelta; None if missing.

    A float32 is the number that it prints as, unless `widen` asks for its bits.
    """
    if type(value) in _PLAIN:
        return value
    if isinstance(value, str):
        return str.__str__(value)  # drops a subclass
    if type(value).__hash__ is None or isinstance(value, (complex, np.complexfloating)):
        raise ColumnError(
            f"holds a {type(value).__name__}, but each cell of this argument must be a string, "
            "a number, a bool, a date or a duration."
        )
    if is_missing(value):
        return None
    if isinstance(value, (np.datetime64, np.timedelta64)):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, (int, np.integer, np.bool_)):
        return bool(value) if isinstance(value, (bool, np.bool_)) else int(value)
    if isinstance(value, (float, Decimal, Real)):
        number = float(str(value) if isinstance(value, np.float32) and not widen else value)
        return int(number) if number.is_integer() and abs(number) <= 2**53 else number
    if isinstance(value, dt.datetime):
        return dt.datetime.combine(value.date(), value.timetz())
    if isinstance(value, dt.date):
        return dt.datetime.combine(value, dt.time())
    if isinstance(value, dt.timedelta):
        return dt.timedelta(value.days, value.seconds, value.microseconds)
    return bytes(value) if isinstance(value, bytes) else str(value)  # such as an interval


def as_text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def parse(value: Any) -> Any:
    """The number, date, bool or gap that a plain value spells, or else the value itself."""
    if not isinstance(value, (str, bytes)):
        return value
    text = as_text(value).strip()
    if (word := text.lower()) in _WORDS:
        return _WORDS[word]
    if text[0] not in "+-.0123456789" or "_" in text:  # Python alone reads 1_2 as twelve
        return value
    for read in (int if text.isdigit() else float, dt.datetime.fromisoformat):
        with suppress(ValueError):
            return read(text)
    return value


def usual_numbers(cells: list[Any]) -> np.ndarray:
    """A quick `parse` of numbers written in the usual way. All else, codes too, gives NaN."""
    matches = _USUAL_NUMBER.fullmatch
    return np.array([float(x) if type(x) is str and matches(x) else math.nan for x in cells])


def is_code(value: Any) -> bool:
    """Whether this is text such as the postcode 00990, whose leading zero a number would lose."""
    start = as_text(value).lstrip()[:2]
    return start[:1] == "0" and start[1:].isdigit()


def measure(value: Any) -> tuple[str, str | None, float]:
    """The kind and time zone of a plain value, and its number as `Column` defines that."""
    if isinstance(value, (int, float)):
        return "boolean" if isinstance(value, bool) else "number", None, value
    if isinstance(value, dt.timedelta):
        return "duration", None, value / _MICROSECOND
    if not isinstance(value, dt.datetime):
        return "text", None, np.nan
    if value.tzinfo:
        return "datetime", str(value.tzinfo), (value - _EPOCH_UTC) / _MICROSECOND
    kind = "date" if value.time() == dt.time.min else "datetime"
    return kind, None, (value - _EPOCH) / _MICROSECOND


def family(kind: str, time_zone: str | None) -> str:
    """Kinds of one family may stand in for each other."""
    if kind in ("date", "datetime"):
        return "dates with a time zone" if time_zone else "dates without a time zone"
    return "text" if kind == "text" else "durations" if kind == "duration" else "numbers"


def kind_names(kinds: Iterable[Kind]) -> list[str]:
    """For a message. A boolean stands in for a number, but nobody calls it one."""
    return sorted({"booleans" if kind[0] == "boolean" else family(*kind) for kind in kinds})
