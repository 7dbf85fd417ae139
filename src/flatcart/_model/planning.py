"""From a forest's own parameters to the trees that a fit must grow."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from flatcart._engine import UNLIMITED, Dataset
from flatcart._inputs.parameters import invalid, not_negative
from flatcart._model.fitted import Fitted
from flatcart._model.record import ALL_ROWS, Record

_FEW_DRAWS = 10


class Plan(NamedTuple):
    seeds: np.ndarray  # int64, one for each tree to grow
    n_draws: int  # the size of each bootstrap, or `ALL_ROWS`
    balances: bool  # whether each tree evens out the classes that it drew
    ccp_alpha: float

    def record(self, data: Dataset) -> Record:
        """Of the planned trees, once they have grown on `data`."""
        chances = data.weight.copy() if self.n_draws and data.weight is not None else None
        n_draws = np.full(len(self.seeds), self.n_draws, np.int64)
        return Record(self.seeds, n_draws, len(data.y), chances)


def check_forest_parameters(model: Any) -> None:
    """Those that a single tree lacks. It needs no data, so it comes before reading any."""
    if not (isinstance(model.n_estimators, Integral) and 1 <= int(model.n_estimators) <= UNLIMITED):
        raise invalid("n_estimators", model.n_estimators, "an int of at least 1")
    for name in ("bootstrap", "warm_start", "oob_importances"):
        if not isinstance(getattr(model, name), (bool, np.bool_)):
            raise invalid(name, getattr(model, name), "a bool")
    if not (isinstance(model.oob_score, (bool, np.bool_)) or callable(model.oob_score)):
        raise invalid("oob_score", model.oob_score, "a bool or a callable")
    size = model.max_samples
    if not (size is None or (isinstance(size, Real) and 0 < float(size) < math.inf)):
        raise invalid("max_samples", size, "None, an int of at least 1 or a float above 0")
    for name in ("max_samples", "oob_score", "oob_importances"):
        if getattr(model, name) and not model.bootstrap:
            raise ValueError(f"{name} is only available if bootstrap=True.")


def plan_members(
    model: Any, seed: int, n_rows: int, total_weight: float, earlier: Fitted | None = None
) -> Plan:
    """`seed` is that of the model's `Settings`, and `earlier` the forest that a warm start extends.

    Without weights, `total_weight` is the number of rows.
    """
    if model.random_state is None:  # a lone tree may need no randomness, but a forest does
        seed = int(np.random.randint(UNLIMITED))
    # A longer list starts with the shorter one, so a warm start ends where one fit would.
    seeds = np.random.SeedSequence(seed).generate_state(int(model.n_estimators)).astype(np.int64)
    if earlier is not None and earlier.record is not None:
        n_more = _count_more(model.n_estimators, len(earlier.trees))
        is_taken = np.isin(seeds, earlier.record.seeds)
        seeds = seeds[np.argsort(is_taken, kind="stable")[:n_more]]
    return Plan(
        seeds=seeds,
        n_draws=_count_draws(model.max_samples, n_rows, total_weight)
        if model.bootstrap
        else ALL_ROWS,
        balances=balances_each_tree(model),
        ccp_alpha=not_negative("ccp_alpha", model.ccp_alpha),
    )


def balances_each_tree(model: Any) -> bool:
    class_weight = getattr(model, "class_weight", None)
    return (
        model.bootstrap and isinstance(class_weight, str) and class_weight == "balanced_subsample"
    )


def _count_more(n_estimators: int, n_grown: int) -> int:
    if n_estimators < n_grown:
        raise ValueError(
            f"n_estimators={n_estimators} must be at least len(estimators_)={n_grown} "
            "when warm_start=True."
        )
    if n_estimators == n_grown:
        message = "Warm-start fitting without increasing n_estimators does not fit new trees."
        warnings.warn(message, stacklevel=5)
    return n_estimators - n_grown


def _count_draws(max_samples: Any, n_rows: int, total_weight: float) -> int:
    if max_samples is None:
        return n_rows
    is_count = isinstance(max_samples, Integral)
    wanted = max_samples if is_count else float(max_samples) * total_weight
    if wanted > UNLIMITED:
        raise ValueError(
            f"max_samples={max_samples} asks for {wanted:,.0f} draws a tree, but the limit is "
            f"{UNLIMITED:,}. A float is a share of the total weight; an int is a number of rows."
        )
    n_draws = max(int(wanted), 1)
    if not is_count and n_draws < max(_FEW_DRAWS, n_rows ** (1 / 3)):
        warnings.warn(
            f"max_samples={max_samples} is a share of the total weight, {total_weight:g}, so each "
            f"tree draws only {n_draws} row(s). Pass an int for a number of rows.",
            stacklevel=5,
        )
    return n_draws
