"""The `oob_score` parameter, where it is a function. Only scikit-learn's metrics can be rebuilt."""

import importlib.util
import re
from typing import Any, NoReturn

_METRIC = re.compile(r"[a-z0-9_]+_(score|error|loss|deviance|corrcoef)")


class AbsentMetric:
    """Stands in a loaded forest for a function that could not be rebuilt. Only `fit` misses it."""

    def __init__(self, entry: list[Any]) -> None:
        self.entry = entry

    def __repr__(self) -> str:
        return f"<absent {self.entry[0]}>"

    def __call__(self, *data: Any) -> NoReturn:
        raise ValueError(
            f"This model was loaded without its {self.entry[0]}: set oob_score to fit it again."
        )


def metric_entry(metric: Any) -> list[Any]:
    """Its name, and whether it is the function of that name in `sklearn.metrics`."""
    if isinstance(metric, AbsentMetric):
        return metric.entry
    is_known = str(getattr(metric, "__module__", "")).startswith("sklearn.metrics.")
    return [getattr(metric, "__name__", type(metric).__name__), is_known]


def metric_from(entry: list[Any]) -> Any:
    name, is_known = entry
    if not (is_known and _METRIC.fullmatch(name) and importlib.util.find_spec("sklearn")):
        return AbsentMetric(entry)
    from sklearn import metrics

    return getattr(metrics, name, AbsentMetric(entry))
