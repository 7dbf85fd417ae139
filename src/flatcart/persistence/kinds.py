"""The types that a file can hold beyond JSON's own. Loading builds no other kind of object."""

import datetime as dt
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

from flatcart._optional import needs_extra
from flatcart.persistence import splitters


class Kind(NamedTuple):
    take_apart: Callable[[Any], Any]  # into values that can be saved
    put_together: Callable[[Any], Any]


def _zone_parts(moment: Any) -> str | dt.timedelta | None:
    """The name of the time zone where it has one, or else its offset."""
    zone = moment.tzinfo
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or moment.utcoffset()


def _zone(parts: str | dt.timedelta | None) -> dt.tzinfo | None:
    if parts is None:
        return None
    return ZoneInfo(parts) if isinstance(parts, str) else dt.timezone(parts)


def _clock_kind(cls: Any) -> Kind:
    return Kind(
        lambda moment: [moment.replace(tzinfo=None).isoformat(), _zone_parts(moment), moment.fold],
        lambda parts: cls.fromisoformat(parts[0]).replace(tzinfo=_zone(parts[1]), fold=parts[2]),
    )


def _range(items: list[int]) -> range:
    step = items[1] - items[0] if len(items) > 1 else 1
    return range(items[0], items[0] + len(items) * step, step) if items else range(0)


def _object_array(parts: list[Any]) -> np.ndarray:
    shape, items = parts
    return np.fromiter(items, object, len(items)).reshape(shape)


def _pandas() -> Any:
    with needs_extra("pandas"):
        import pandas
    return pandas


def _timestamp(parts: list[Any]) -> Any:
    instant, zone = _pandas().Timestamp(parts[0]), _zone(parts[1])
    return instant if zone is None else instant.tz_localize("UTC").tz_convert(zone)


def _bit_generator(state: dict[str, Any]) -> Any:
    known = {name: getattr(np.random, name) for name in _BIT_GENERATORS}
    generator = known[state["bit_generator"]]()
    # NumPy reads at these positions without checking them.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("its random_state is damaged")
    generator.state = state
    return generator


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    random_state = np.random.RandomState(_bit_generator(state))
    random_state.set_state(state)
    return random_state


_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")

KINDS = {
    "float": Kind(repr, float),
    "tuple": Kind(list, tuple),
    "set": Kind(list, set),
    "frozenset": Kind(list, frozenset),
    "dict": Kind(lambda mapping: [list(item) for item in mapping.items()], dict),
    "range": Kind(list, _range),  # in full, so that a few bytes cannot claim a vast sequence
    "bytes": Kind(bytes.hex, bytes.fromhex),
    "decimal.Decimal": Kind(str, Decimal),
    "fractions.Fraction": Kind(
        lambda ratio: [ratio.numerator, ratio.denominator],
        lambda parts: Fraction(parts[0], parts[1]),
    ),
    "uuid.UUID": Kind(str, UUID),
    "datetime.date": Kind(dt.date.isoformat, dt.date.fromisoformat),
    "datetime.time": _clock_kind(dt.time),
    "datetime.datetime": _clock_kind(dt.datetime),
    "datetime.timedelta": Kind(
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: dt.timedelta(*parts),
    ),
    "numpy.scalar": Kind(np.asarray, lambda array: array[()]),
    "numpy.objects": Kind(lambda array: [list(array.shape), list(array.flat)], _object_array),
    "numpy.strings": Kind(lambda array: array.astype(object), lambda array: array.astype("T")),
    "numpy.RandomState": Kind(lambda random: random.get_state(legacy=False), _random_state),
    "numpy.Generator": Kind(
        lambda random: random.bit_generator.state,
        lambda state: np.random.Generator(_bit_generator(state)),
    ),
    "numpy.random": Kind(lambda module: None, lambda nothing: np.random),
    "pandas.Timestamp": Kind(lambda moment: [moment.asm8, _zone_parts(moment)], _timestamp),
    "pandas.Timedelta": Kind(lambda span: span.asm8, lambda span: _pandas().Timedelta(span)),
    "pandas.Interval": Kind(
        lambda span: [span.left, span.right, span.closed],
        lambda parts: _pandas().Interval(*parts),
    ),
    "pandas.Period": Kind(
        lambda period: [period.ordinal, period.freqstr],
        lambda parts: _pandas().Period(ordinal=parts[0], freq=parts[1]),
    ),
    "pandas.Index": Kind(np.asarray, lambda array: _pandas().Index(array)),
    "pandas.Series": Kind(
        lambda series: [np.asarray(series), series.index],
        lambda parts: _pandas().Series(parts[0], _pandas().Index(parts[1])),
    ),
    "splitter": Kind(splitters.take_apart, splitters.put_together),
}


def kind_name(value: Any) -> str:
    """The entry of `KINDS` for `value`."""
    cls = type(value)
    package = cls.__module__.partition(".")[0]
    name = cls.__name__ if package == "builtins" else f"{package}.{cls.__name__}"
    if name in KINDS:
        return name
    if isinstance(value, np.generic) and value.dtype.kind != "V":
        return "numpy.scalar"
    if cls is np.ndarray and value.dtype.kind in "OT":
        return "numpy.objects" if value.dtype == object else "numpy.strings"
    if value is np.random:
        return "numpy.random"
    if isinstance(value, dict):
        return "dict"
    if package == "pandas" and isinstance(value, sys.modules["pandas"].Index):
        return "pandas.Index"
    if splitters.is_splitter(value):
        return "splitter"
    raise TypeError(
        f"Cannot save {value!r}: a model file holds no {cls.__qualname__}. Use labels, "
        "categories and parameters of plain types, such as strings, or pickle the model."
    )
