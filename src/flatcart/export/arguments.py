"""Checks of the arguments that several exports and plots share."""

from collections.abc import Iterable, Mapping, Set
from numbers import Integral
from typing import Any


def converted(model: Any) -> Any:
    """The model, converted if it is scikit-learn's: scripts also draw the trees of its forests."""
    if any(kind.__module__.startswith("sklearn.tree") for kind in type(model).__mro__):
        from flatcart.interop import from_sklearn

        return from_sklearn(model)
    return model


def check_count(name: str, value: object, least: int = 0) -> None:
    """Accept None, or an integer of at least `least`."""
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(f"{name} must be an integer of at least {least}, got {value!r}.")


def listed(name: str, values: Iterable[Any], count: int, what: str) -> list[Any]:
    """`values` as a list, which must have one entry for each of `count` things."""
    if isinstance(values, str | Mapping | Set) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list, got {values!r}.")
    entries = list(values)
    if len(entries) != count:
        raise ValueError(f"{name} has {len(entries)} entries, but the model has {count} {what}.")
    return entries
