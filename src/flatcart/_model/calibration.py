"""Measuring how far targets fall from a forest's mean, in its spreads, as conformal methods do.

The targets in a row's leaves are no sample of its distribution. Where all trees find the same few
neighbours, their 90% interval holds half of the rows; where leaves are large, nearly all. So a
small *pilot* forest grows on part of the rows and is tried on others. It needs no bootstrap.
"""

import numpy as np

from flatcart._engine import Bootstrap, Dataset, JoinedTrees, Members, Settings, grow_forest
from flatcart._model.fitted import reads_as_printed
from flatcart._model.forest import Forest
from flatcart._model.growing import Problem
from flatcart._model.growing_forests import compact_run
from flatcart._model.planning import Plan
from flatcart._model.quantiles import estimate, tabulate, take_rows
from flatcart._model.record import LEVELS, Record

PILOT_TREES = 16
_MOST_GROWN_ROWS, _MOST_TRIED_ROWS = 10_000, 2000
_FEW_ROWS = 1000  # with fewer, the halves also change places, so that every row is tried
_LARGE_LEAF = 20  # rows; beyond that, a leaf's size hardly changes how well it knows its variance
_FLOOR = 0.5  # of the mean error: added to each spread, since trees that agree can still be wrong
_BYTES_A_NODE = 2  # that a pilot's rows may add to a forest in memory
_FEW_BYTES = 1 << 16  # that they may add to any forest


class Pilot:
    """A copy of some training rows, on which the forest's errors are measured when first needed."""

    def __init__(self, forest: Forest, record: Record, problem: Problem, plan: Plan) -> None:
        """Only the first few trees of `forest` matter, and whether there are more."""
        data, settings = problem.data, problem.settings
        counted = np.arange(len(data.y)) if data.weight is None else np.flatnonzero(data.weight)
        self._n_counted, y = len(counted), data.y[counted]
        self._n_grown = min(len(counted) // 2, _MOST_GROWN_ROWS)
        if self._n_grown < len(counted) // 2:
            settings = _with_leaves_like(forest, settings, plan.n_draws or len(counted))
        n_chosen = min(len(counted), self._n_grown + _MOST_TRIED_ROWS)
        chosen = np.random.default_rng(record.seeds[0]).choice(counted, n_chosen, replace=False)
        self._problem = problem._replace(data=_take(data, chosen), settings=settings)
        self._plan = plan._replace(seeds=record.seeds[:PILOT_TREES])
        self._uncalibrated, self._is_outnumbered = record, len(forest) > PILOT_TREES
        self._least, self._greatest, self._unit = y.min(axis=0), y.max(axis=0), deviation(y)
        self._record: Record | None = None

    def can_wait_beside(self, forest: Forest) -> bool:
        """Whether the rows are small enough to keep, which spares most fits the measuring."""
        X, y = self._problem.data[:2]
        n_bytes = X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes
        return n_bytes + y.nbytes <= max(_BYTES_A_NODE * forest.node_counts.sum(), _FEW_BYTES)

    @property
    def record(self) -> Record:
        """The forest's own, with what quantiles need if the rows can tell it."""
        if self._record is None:  # Python 3.11's `cached_property` holds a lock across a fork
            self._record = self._calibrate()
        return self._record

    def _calibrate(self) -> Record:
        if not self._n_grown:
            return self._uncalibrated
        data, unit = self._problem.data, self._unit
        first, rest = np.split(np.arange(len(data.y)), [self._n_grown])
        folds = [(first, rest), (rest, first)] if self._n_counted < _FEW_ROWS else [(first, rest)]
        try:
            answers = [self._try(grown, tried) for grown, tried in folds]
        except ValueError:  # a part can be unfit where the whole is not: all zeros, under "poisson"
            return self._uncalibrated
        values, variances = map(np.concatenate, zip(*answers, strict=True))
        centre, below, above = estimate(values, variances, unit)
        tried = np.concatenate([rows for _, rows in folds])
        errors = (data.y[tried] - centre) / unit
        floor = np.maximum(_FLOOR * abs(errors).mean(axis=0), np.finfo(np.float64).eps)
        spread = np.where(errors < 0, below, above) + floor
        errors /= spread
        if self._is_outnumbered:
            errors *= _share_that_stays(errors, (values - centre[:, None]) / unit / spread[:, None])
        weight = np.ones(len(tried)) if data.weight is None else data.weight[tried]
        return self._uncalibrated._replace(
            errors=np.array([_quantiles(column, weight) for column in errors.T]),
            scales=np.array([self._least, self._greatest, unit, floor]),
            variance_powers=_variance_powers(self._problem.settings),
        )

    def _try(self, grown: np.ndarray, tried: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values and variances of the leaves that the `tried` rows reach, for `estimate`."""
        problem, plan = self._problem, self._plan
        data, X = _take(problem.data, grown), take_rows(problem.data.X, tried)
        n_draws = max(plan.n_draws * len(grown) // self._n_counted, 1)
        bootstrap = Bootstrap(len(grown), data.weight, n_draws) if plan.n_draws else None
        powers = _variance_powers(problem.settings)

        def keep(joined: JoinedTrees, _: slice) -> Forest:
            return compact_run(joined, problem, plan.ccp_alpha)

        runs = grow_forest(data, problem.settings, Members(plan.seeds, bootstrap), keep)
        forest = Forest.join(runs)
        values, variances, roots = tabulate(forest, powers)
        nodes = forest.apply(X, reads_as_printed(X, problem.schema), 1) + roots[:-1]
        return values[nodes], variances[nodes]


def _take(data: Dataset, rows: np.ndarray) -> Dataset:
    weight = None if data.weight is None else data.weight[rows]
    return data._replace(X=take_rows(data.X, rows), y=data.y[rows], weight=weight)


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
