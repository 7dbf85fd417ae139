"""The `cv` parameter, where it is an object. Only scikit-learn's own splitters can be rebuilt."""

import importlib.util
import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

_KNOWN = frozenset(
    {
        "GroupKFold",
        "GroupShuffleSplit",
        "KFold",
        "LeaveOneGroupOut",
        "LeaveOneOut",
        "LeavePGroupsOut",
        "LeavePOut",
        "PredefinedSplit",
        "RepeatedKFold",
        "RepeatedStratifiedKFold",
        "ShuffleSplit",
        "StratifiedGroupKFold",
        "StratifiedKFold",
        "StratifiedShuffleSplit",
        "TimeSeriesSplit",
    }
)


class AbsentSplitter(NamedTuple):
    """Stands in a loaded model for a `cv` that could not be rebuilt. Only `fit` misses it."""

    name: str
    arguments: dict[str, Any] | None

    def split(self, *data: Any) -> NoReturn:
        raise ValueError(f"This model was loaded without its {self.name}: set cv to fit it again.")


def is_splitter(value: Any) -> bool:
    has_split = hasattr(value, "split") and not isinstance(value, str | bytes | bytearray)
    return has_split or isinstance(value, Iterator)


def take_apart(splitter: Any) -> list[Any]:
    if isinstance(splitter, AbsentSplitter):
        return list(splitter)
    cls = type(splitter)
    if cls.__name__ not in _KNOWN or not cls.__module__.startswith("sklearn."):
        return [cls.__name__, None]
    state = vars(splitter) | getattr(splitter, "cvargs", {})
    return [cls.__name__, {name: state[name] for name in inspect.signature(cls).parameters}]


def put_together(parts: list[Any]) -> Any:
    name, arguments = parts
    if name not in _KNOWN or arguments is None or importlib.util.find_spec("sklearn") is None:
        return AbsentSplitter(name, arguments)
    from sklearn import model_selection

    return getattr(model_selection, name)(**arguments)
