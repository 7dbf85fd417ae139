"""Measuring how far targets fall from a forest's mean, in its spreads, as conformal methods do.

The targets in a row's leaves are no sample of its distribution. Where all trees find the same few
neighbours, their 90% interval holds half of the rows; where leaves are large, nearly all. So a
small *pilot* forest grows on part of the rows and is tried on others. It needs no bootstrap.
"""

import numpy as np

from flatcart._engine import Bootstrap, Dataset, JoinedTrees, Members, Settings, grow_forest
from flatcart._model.fitted import Fitted, reads_as_printed
from flatcart._model.forest import Forest
from flatcart._model.growing import Problem
from flatcart._model.growing_forests import compact_run
from flatcart._model.planning import Plan
from flatcart._model.quantiles import estimate, node_variances, tabulate, take_rows
from flatcart._model.record import LEVELS, Record

PILOT_TREES = 16
_MOST_GROWN_ROWS, _MOST_TRIED_ROWS = 10_000, 2000
_FEW_ROWS = 1000  # with fewer, the halves also change places, so that every row is tried
_LARGE_LEAF = 20  # rows; beyond that, a leaf's size hardly changes how well it knows its variance
_FLOOR = 0.5  # of the mean error: added to each spread, since trees that agree can still be wrong


def calibrated(fitted: Fitted, problem: Problem, plan: Plan) -> Fitted:
    """A regression forest with what quantiles need. Only its first few trees matter."""
    forest, record = fitted.trees, fitted.record
    assert isinstance(forest, Forest) and record is not None
    if fitted.classes is not None or record.errors is not None:
        return fitted
    return fitted._replace(record=_calibrate(forest, record, problem, plan))


def _calibrate(forest: Forest, record: Record, problem: Problem, plan: Plan) -> Record:
    data, settings = problem.data, problem.settings
    counted = np.arange(len(data.y)) if data.weight is None else np.flatnonzero(data.weight)
    y, half = data.y[counted], len(counted) // 2
    if not half:
        return record
    n_grown = min(half, _MOST_GROWN_ROWS)
    n_chosen = min(len(counted), n_grown + _MOST_TRIED_ROWS)
    chosen = np.random.default_rng(record.seeds[0]).choice(counted, n_chosen, replace=False)
    folds = [(chosen[:n_grown], chosen[n_grown:])]
    if len(counted) < _FEW_ROWS:
        folds.append(folds[0][::-1])
    if n_grown < half:
        settings = _with_leaves_like(forest, settings, plan.n_draws or len(counted))
    pilot = plan._replace(seeds=record.seeds[:PILOT_TREES])
    problem, unit = problem._replace(settings=settings), deviation(y)
    try:
        answers = [_try_pilot(problem, pilot, *fold) for fold in folds]
    except ValueError:  # a part can be unfit where the whole is not: all zeros, under "poisson"
        return record
    values, variances = map(np.concatenate, zip(*answers, strict=True))
    centre, below, above = estimate(values, variances, unit)
    tried = np.concatenate([rows for _, rows in folds])
    errors = (data.y[tried] - centre) / unit
    floor = np.maximum(_FLOOR * abs(errors).mean(axis=0), np.finfo(np.float64).eps)
    spread = np.where(errors < 0, below, above) + floor
    errors /= spread
    if len(forest) > PILOT_TREES:
        errors *= _share_that_stays(errors, (values - centre[:, None]) / (unit * spread)[:, None])
    weight = np.ones(len(tried)) if data.weight is None else data.weight[tried]
    return record._replace(
        errors=np.array([_quantiles(column, weight) for column in errors.T]),
        scales=np.array([y.min(axis=0), y.max(axis=0), unit, floor]),
        variance_powers=_variance_powers(settings),
    )


def deviation(y: np.ndarray) -> np.ndarray:
    """The standard deviation of each output, or 1 where it is constant."""
    scale = np.maximum(abs(y).max(axis=0), np.finfo(np.float64).tiny)  # keeps the squares in range
    result = (y / scale).std(axis=0) * scale
    return np.where(result > 0, result, 1.0)


def _with_leaves_like(forest: Forest, settings: Settings, n_rows: int) -> Settings:
    """Under the same limits, far fewer rows would give much smaller leaves, or no split at all."""
    mean_leaf = int(2 * n_rows / forest.node_counts[:PILOT_TREES].mean())
    return settings._replace(
        min_samples_leaf=min(max(settings.min_samples_leaf, mean_leaf // 4), _LARGE_LEAF),
        min_samples_split=min(settings.min_samples_split, 4 * _LARGE_LEAF),
    )


def _share_that_stays(errors: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Some of the pilot's error is only the noise in a mean of so few trees."""
    noise = np.square(deviations).mean(axis=(0, 1)) / (PILOT_TREES - 1)
    total = np.square(errors).mean(axis=0)
    return np.sqrt(1 - noise / np.maximum(total, 2 * noise + np.finfo(np.float64).tiny))


def _try_pilot(
    problem: Problem, plan: Plan, grown: np.ndarray, tried: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values and variances of the leaves that the `tried` rows reach, as `estimate` takes."""
    data, settings = problem.data, problem.settings
    weight = None if data.weight is None else data.weight[grown]
    part = Dataset(take_rows(data.X, grown), data.y[grown], weight, data.n_levels, None)
    n_counted = len(data.y) if data.weight is None else np.count_nonzero(data.weight)
    n_draws = max(plan.n_draws * len(grown) // int(n_counted), 1)
    members = Members(plan.seeds, Bootstrap(len(grown), weight, n_draws) if plan.n_draws else None)
    X, powers = take_rows(data.X, tried), _variance_powers(settings)

    def keep(joined: JoinedTrees, _: slice) -> tuple[np.ndarray, np.ndarray]:
        forest = compact_run(joined, problem, plan.ccp_alpha)
        leaves = forest.apply(X, reads_as_printed(X, problem.schema), 1)
        if plan.ccp_alpha:
            values, variances, roots = tabulate(forest, powers)
        else:  # the same, without expanding what is still at hand
            values, roots = joined.arrays.value[:, :, 0], joined.roots
            variances = node_variances(joined.arrays, roots, powers)
        return values.take(leaves + roots[:-1], 0), variances.take(leaves + roots[:-1], 0)

    runs = grow_forest(part, settings, members, keep)
    values, variances = (np.concatenate(each, axis=1) for each in zip(*runs, strict=True))
    return values, variances


def _variance_powers(settings: Settings) -> np.ndarray:
    """Of a leaf's impurity and of its value, whose product goes with its variance."""
    if settings.criterion in ("absolute_error", "quantile"):
        return np.array([2.0, 0.0])
    of_value = {"poisson": 1.0, "gamma": 2.0, "tweedie": settings.tweedie_power}
    return np.array([1.0, of_value.get(settings.criterion, 0.0)])


def _quantiles(errors: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """At `LEVELS`. A new error falls below the k-th of n with a chance of k / (n + 1)."""
    order = errors.argsort(kind="stable")
    share = weight[order] / weight.max()
    share /= share.mean()
    ranks = share.cumsum() - share / 2 + 0.5
    return np.interp(LEVELS, ranks / (len(errors) + 1), errors[order])
