"""Check an estimator's parameters and resolve them to `Settings`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from flatcart._engine import CRITERIA, UNLIMITED, Dataset, Settings, allowed_threads
from flatcart.schema import Schema

# Each accepted name, and the engine's name for it.
CLASSIFIER_CRITERIA = {name: name for name, kind in CRITERIA.items() if kind.classifies()}
REGRESSOR_CRITERIA = {name: name for name in CRITERIA if name not in CLASSIFIER_CRITERIA}
CLASSIFIER_CRITERIA["log_loss"], REGRESSOR_CRITERIA["friedman_mse"] = "entropy", "squared_error"

AMOUNT = "a finite number that is not negative"  # what `is_amount` asks for

_INTEGER = (int, np.integer)
_FLOAT = (float, np.floating)
_REAL = _FLOAT + _INTEGER


class InvalidParameterError(ValueError, TypeError):
    """A parameter has a wrong type or value."""


def invalid(name: str, value: Any, expected: str) -> InvalidParameterError:
    return InvalidParameterError(f"The {name!r} parameter must be {expected}. Got {value!r}.")


def resolve_settings(model: Any, criterion: str, data: Dataset, schema: Schema) -> Settings:
    n_rows, n_features = data.X.shape
    leaf_rows = _rows("min_samples_leaf", model.min_samples_leaf, 1, n_rows)
    split_rows = _rows("min_samples_split", model.min_samples_split, 2, n_rows)
    max_features = _max_features(model.max_features, n_features)
    random_splits = one_of("splitter", model.splitter, {"best": False, "random": True})
    pure_enough = 0.0 if model.min_impurity_split is None else model.min_impurity_split
    if not isinstance(model.verbose, (int, np.integer, np.bool_)):
        raise invalid("verbose", model.verbose, "a bool")
    return Settings(
        criterion=criterion,
        max_depth=_cap("max_depth", model.max_depth, 1),
        min_samples_split=min(max(split_rows, 2 * leaf_rows), UNLIMITED),
        min_samples_leaf=leaf_rows,
        min_weight_fraction_leaf=not_negative(
            "min_weight_fraction_leaf", model.min_weight_fraction_leaf, 0.5
        ),
        min_impurity_decrease=not_negative("min_impurity_decrease", model.min_impurity_decrease),
        min_impurity_split=not_negative("min_impurity_split", pure_enough),
        max_features=max_features,
        max_leaf_nodes=_cap("max_leaf_nodes", model.max_leaf_nodes, 2),
        random_splits=random_splits,
        monotonic=_monotonic(model.monotonic_cst, data, schema),
        seed=_seed(model.random_state, random_splits or max_features < n_features),
        discount_levels_above=_cap("discount_levels_above", model.discount_levels_above, 0),
        n_threads=count_threads(model.n_jobs),
        twin_cuts=set(),
        **(_regression_parameters(model) if data.n_classes is None else {}),
    )


def _regression_parameters(model: Any) -> dict[str, Any]:
    if not (isinstance(model.tweedie_power, _REAL) and 1 <= model.tweedie_power <= 2):
        raise invalid("tweedie_power", model.tweedie_power, "a number in the range [1, 2]")
    if not (isinstance(model.quantile, _REAL) and 0 < model.quantile < 1):
        raise invalid("quantile", model.quantile, "a number in the range (0, 1)")
    return {"tweedie_power": float(model.tweedie_power), "quantile": float(model.quantile)}


def one_of(name: str, value: Any, meanings: Mapping[str, Any]) -> Any:
    if isinstance(value, str) and value in meanings:
        return meanings[value]
    raise invalid(name, value, f"one of {', '.join(map(repr, meanings))}")


def not_negative(name: str, value: Any, most: float = math.inf) -> float:
    if isinstance(value, _REAL) and 0 <= value <= most:
        return float(value)
    raise invalid(name, value, f"a number in the range [0, {most}]")


def is_amount(value: Any) -> bool:
    return isinstance(value, _REAL) and bool(0 <= value < math.inf)


def read_shrinkage(value: Any) -> float:
    if is_amount(value):
        return float(value)
    raise invalid("shrinkage", value, AMOUNT)


def read_n_leaves(value: Any) -> int:
    if isinstance(value, _INTEGER) and value >= 1:
        return min(int(value), UNLIMITED)
    raise invalid("n_leaves", value, "an int of at least 1")


def count_threads(n_jobs: Any) -> int:
    if n_jobs is None:
        return allowed_threads()
    if not isinstance(n_jobs, _INTEGER) or n_jobs == 0:
        raise invalid("n_jobs", n_jobs, "None or an int other than 0")
    if n_jobs < 0:
        return max(allowed_threads() + 1 + int(n_jobs), 1)
    return 1 if n_jobs == 1 else min(int(n_jobs), allowed_threads())


def _cap(name: str, value: Any, least: int) -> int:
    if value is None:
        return UNLIMITED
    if isinstance(value, _INTEGER) and value >= least:
        return min(int(value), UNLIMITED)
    raise invalid(name, value, f"None or an int of at least {least}")


def _rows(name: str, value: Any, least: int, n_rows: int) -> int:
    if isinstance(value, _INTEGER) and value >= least:
        return min(int(value), UNLIMITED)
    all_rows_allowed = name == "min_samples_split"
    if isinstance(value, _FLOAT) and (0 < value < 1 or (value == 1 and all_rows_allowed)):
        return max(math.ceil(value * n_rows), least)
    fractions = "(0, 1]" if all_rows_allowed else "(0, 1)"
    raise invalid(name, value, f"an int of at least {least} or a float in the range {fractions}")


def _max_features(value: Any, n_features: int) -> int:
    if value is None:
        return n_features
    if isinstance(value, str) and value in ("sqrt", "log2"):
        return max(int(math.sqrt(n_features) if value == "sqrt" else math.log2(n_features)), 1)
    if isinstance(value, _INTEGER) and value >= 1:
        return min(int(value), n_features)
    if isinstance(value, _FLOAT) and 0 < value <= 1:
        return max(int(value * n_features), 1)
    expected = "None, 'sqrt', 'log2', an int of at least 1 or a float in the range (0, 1]"
    raise invalid("max_features", value, expected)


def _seed(random_state: Any, asks_for_randomness: bool) -> int:
    if random_state is None and not asks_for_randomness:
        return 0
    if isinstance(random_state, _INTEGER) and 0 <= int(random_state) < 2**63:
        return int(random_state)
    if random_state is None or random_state is np.random:
        return int(np.random.randint(UNLIMITED))  # so that `np.random.seed` governs it
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(UNLIMITED))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(UNLIMITED))
    expected = "None, an int in the range [0, 2**63), a RandomState or a Generator"
    raise invalid("random_state", random_state, expected)


def _monotonic(value: Any, data: Dataset, schema: Schema) -> np.ndarray | None:
    if value is None:
        return None
    if isinstance(value, Mapping):
        names = schema.names or ()
        if not value.keys() <= set(names):
            raise invalid("monotonic_cst", value, "keyed by column names of X")
        value = [value.get(name, 0) for name in names]
    signs = np.asarray(value)
    if signs.shape != (schema.n_features,):
        raise ValueError(
            f"monotonic_cst has shape {signs.shape} but X has {schema.n_features} features."
        )
    if not np.isin(signs, (-1, 0, 1)).all():
        raise invalid("monotonic_cst", value, "None or an array-like of -1, 0 or 1")
    if data.y.shape[1] > 1:
        raise ValueError("monotonic_cst is not supported with multiple outputs.")
    if data.n_classes is not None and data.n_classes[0] > 2:
        raise ValueError("monotonic_cst is not supported with multiclass classification.")
    for feature in schema.encoded:
        if signs[feature] and data.n_levels[feature]:
            raise ValueError(
                f"monotonic_cst constrains {schema.describe(feature)}, but categorical features "
                "cannot have monotonic constraints unless their dtype is ordered."
            )
    return signs.astype(np.int8) if signs.any() else None


def declared_categories(value: Any, names: tuple[str, ...] | None, n_features: int) -> set[int]:
    """The features that a mask, indices or names in `categorical_features` pick."""
    picks = np.asarray(value)
    if picks.dtype == object:
        picks = np.asarray(picks.tolist())
    if picks.ndim != 1 or (picks.size and picks.dtype.kind not in "biuU"):
        expected = "'from_dtype', None, or an array-like of bool, int or str"
        raise invalid("categorical_features", value, expected)
    if picks.dtype.kind == "b":
        if len(picks) != n_features:
            raise invalid("categorical_features", value, f"a mask of length {n_features}")
        return set(np.flatnonzero(picks).tolist())
    if picks.dtype.kind == "U":
        position = {name: feature for feature, name in enumerate(names or ())}
        for name in picks.tolist():
            if name not in position:
                reason = "X has no such column" if names else "X has no column names"
                raise ValueError(f"categorical_features lists {name!r}, but {reason}.")
        return {position[name] for name in picks.tolist()}
    if not all(0 <= pick < n_features for pick in picks):
        raise invalid("categorical_features", value, f"indices in [0, {n_features - 1}]")
    return set(picks.tolist())
