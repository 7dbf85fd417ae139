"""Random forests: the rows are read and binned once, and one tree after another is searched."""

from typing import Any

import numpy as np
from dask.delayed import Delayed

from flatcart._engine import Tell, blocks, join_extents
from flatcart._inputs import weights
from flatcart._inputs.parameters import invalid
from flatcart._model.calibration import Pilot
from flatcart._model.fitted import Fitted
from flatcart._model.forest import Forest
from flatcart._model.growing import Problem
from flatcart._model.planning import Plan, plan_members
from flatcart._model.pruning import prune_tree
from flatcart._model.record import UNKNOWN, Record
from flatcart._model.tree import Tree
from flatcart.distributed.bootstrap import RemoteBootstrap
from flatcart.distributed.growing import RemoteTrainingSet, bin_blocks, make_rulebook
from flatcart.distributed.reading import Loaded, add_class_weights, class_weights, read
from flatcart.distributed.sampling import fetch_sample
from flatcart.distributed.store import OnBlock, RemoteTable
from flatcart.distributed.workers import Workers, task
from flatcart.estimators.base_forest import BaseForest

_SAMPLE_ROWS = 25_000  # twice what a pilot takes, as some may have no weight


def fit_forest(model: BaseForest, X: Any, y: Any, sample_weight: Any) -> Fitted:
    """The model is not changed."""
    _refuse_unsupported(model)
    workers = Workers()
    problem, rows = read(model, X, y, sample_weight, workers)
    n_rows, settings = len(problem.data.y), problem.settings
    plan = plan_members(model, settings.seed, n_rows, rows.extent.total_weight)

    def grow_all(progress: Tell | None) -> tuple[Forest, Record]:
        grower = _Grower(problem, plan, rows, workers)
        members = []
        for seed in plan.seeds.tolist():
            members.append(Forest.of_trees([grower.grow_member(seed)], settings.criterion))
            if progress:
                progress(len(members) / len(plan.seeds))
        forest, record = Forest.join(members), grower.record()
        return forest, grower.calibrate(forest, record) if problem.classes is None else record

    forest, record = problem.run(grow_all, model.verbose, "Growing the forest")
    return Fitted(forest, problem.schema, problem.classes, settings.max_features, record)


def _refuse_unsupported(model: BaseForest) -> None:
    if model.splitter == "random":
        raise ValueError(
            f"{type(model).__name__} cannot be fitted on Dask input, as the distributed search "
            "has no random splits. Fit a random forest, or call compute() on the data first."
        )
    for name in ("oob_score", "oob_importances", "warm_start"):
        if getattr(model, name):
            raise invalid(name, getattr(model, name), "False for Dask input")


class _Grower:
    def __init__(self, problem: Problem, plan: Plan, rows: Loaded, workers: Workers) -> None:
        self._problem, self._plan, self._rows, self._workers = problem, plan, rows, workers
        self._table = bin_blocks(problem, rows, workers)
        self._bootstrap = None
        if plan.n_draws:
            n_rows = len(problem.data.y)
            self._bootstrap = RemoteBootstrap(self._table, rows.spans, n_rows, rows.weighted)

    def grow_member(self, seed: int) -> Tree:
        problem, extent, drawn = self._problem, self._rows.extent, None
        if self._bootstrap is not None:
            counts = self._bootstrap.counts(seed, self._plan.n_draws)
            if self._plan.balances:
                counts = _balance(self._table, counts, problem.n_classes)
            extents = self._workers.fetch([task(blocks.measure_drawn, weight) for weight in counts])
            drawn = {block: counts[block] for block, each in enumerate(extents) if each.n_rows}
            extent = join_extents(extents)._replace(
                least_target=extent.least_target, greatest_target=extent.greatest_target
            )
        problem = problem._replace(settings=problem.settings._replace(seed=seed))
        rulebook = make_rulebook(problem, self._rows, extent)
        rows = RemoteTrainingSet(self._rows, self._table, rulebook, drawn)
        tree = problem.grow_tree(rows, verbose=False)
        return prune_tree(tree, self._plan.ccp_alpha) if self._plan.ccp_alpha else tree

    def record(self) -> Record:
        seeds, n_draws, chances = self._plan.seeds, self._plan.n_draws, None
        if self._bootstrap is not None:
            if self._bootstrap.is_as_local():
                chances = self._bootstrap.fetch_chances()
            else:
                n_draws = UNKNOWN
        n_rows = len(self._problem.data.y)
        return Record(seeds, np.full(len(seeds), n_draws, np.int64), n_rows, chances)

    def calibrate(self, forest: Forest, record: Record) -> Record:
        """`record` with what quantiles need, as measured on a sample of the rows."""
        problem, plan, rows = self._problem, self._plan, self._rows
        sample = fetch_sample(self._table, rows.spans, problem.data, _SAMPLE_ROWS)
        n_counted = len(sample.y) if sample.weight is None else np.count_nonzero(sample.weight)
        if not n_counted:
            return record
        if plan.n_draws:
            plan = plan._replace(
                n_draws=max(plan.n_draws * int(n_counted) // rows.extent.n_rows, 1)
            )
        return Pilot(forest, record, problem._replace(data=sample), plan).record


def _balance(table: RemoteTable, counts: list[Delayed], n_classes: np.ndarray) -> list[Delayed]:
    """Weights that make each class of a bootstrap as heavy as any other."""
    pairs = list(zip(table.blocks, counts, strict=True))
    totals = [task(OnBlock(_count_classes), *pair, n_classes=n_classes) for pair in pairs]
    tables = weights.class_tables("balanced", [], table.workers.add_up(add_class_weights, totals))
    return table.workers.keep([task(OnBlock(_reweigh), *pair, tables=tables) for pair in pairs])


def _count_classes(block: blocks.Block, counts: np.ndarray, n_classes: Any) -> list[np.ndarray]:
    return class_weights(block.y, counts, n_classes)


def _reweigh(block: blocks.Block, counts: np.ndarray, tables: list[np.ndarray]) -> Any:
    return weights.apply_class_tables(tables, block.y, counts)
