"""The blocks on the workers as a training set: which nodes are searched there, which gathered."""

from typing import Any

import numpy as np
from dask.delayed import Delayed

from flatcart._engine import (
    Budget,
    Extent,
    Progress,
    Rulebook,
    Subtree,
    Team,
    Tell,
    make_bins,
    make_criterion,
)
from flatcart._model.growing import Problem
from flatcart._model.tree import Tree
from flatcart.distributed.reading import Loaded, read
from flatcart.distributed.store import RemoteRows, RemoteTable
from flatcart.distributed.subtrees import grow_subtrees
from flatcart.distributed.workers import Workers
from flatcart.estimators.base import BaseDecisionTree

_FEW_ROWS = 10_000  # are always better gathered than searched in rounds
_MOST_ROUND_BYTES = 64 << 20


def fit(model: BaseDecisionTree, X: Any, y: Any, sample_weight: Any) -> tuple[Tree, Problem]:
    """The unpruned tree, and what was found out about the data. The model is not changed."""
    workers = Workers()
    problem, blocks = read(model, X, y, sample_weight, workers)
    rulebook = make_rulebook(problem, blocks, blocks.extent)
    rows = RemoteTrainingSet(blocks, bin_blocks(problem, blocks, workers), rulebook)
    return problem.grow_tree(rows, model.verbose), problem


def make_rulebook(problem: Problem, blocks: Loaded, extent: Extent) -> Rulebook:
    data, settings = problem.data._replace(X=blocks.sample), problem.settings
    return Rulebook(data, settings, make_criterion(settings), extent)


def bin_blocks(problem: Problem, blocks: Loaded, workers: Workers) -> RemoteTable:
    rules = make_rulebook(problem, blocks, blocks.extent).rules

    def encode(progress: Tell | None) -> RemoteTable:
        with Team(problem.settings.n_threads) as team:
            bins = make_bins(blocks.sample, rules.n_levels, rules.width, team)
        return RemoteTable(blocks, bins, workers)

    return problem.run(encode, verbose=False, title="")  # which names a column with infinity


class RemoteTrainingSet:
    """The engine's `TrainingSet`. `weights` are as for `RemoteRows`."""

    def __init__(
        self,
        blocks: Loaded,
        table: RemoteTable,
        rulebook: Rulebook,
        weights: dict[int, Delayed] | None = None,
    ) -> None:
        self.rulebook, self.n_rows = rulebook, rulebook.n_rows
        self._blocks, self._store = blocks, RemoteRows(table, rulebook, weights)

    def open_store(self, team: Team) -> tuple[RemoteRows, Budget]:
        budget, self._most_rows = plan_budget(self._store, self._blocks)
        return self._store, budget

    def presort(
        self, nodes: np.ndarray, path_gains: np.ndarray, team: Team, progress: Progress
    ) -> dict[int, Subtree]:
        grafts = {}
        for number, subtree in grow_subtrees(self._store, nodes, path_gains, self._most_rows):
            grafts[number] = subtree
            progress.add_finished(int(subtree.nodes["count"][0]))
        return grafts


def plan_budget(store: RemoteRows, blocks: Loaded) -> tuple[Budget, int]:
    """The limits of the search, and the most rows that one task may gather.

    A node is gathered if it fits a worker, and its rows are fewer bytes than the histograms of the
    nodes that may still grow below it. So shallow trees stay in the search to the end.
    """
    rules, workers, n_features = store.rulebook.rules, store.workers, blocks.sample.shape[1]
    memory, row_bytes = workers.bytes_a_thread(), blocks.row_bytes
    # The rows as they arrive and joined, their sorted lists, and two nodes each.
    most_rows = memory // 4 // (2 * row_bytes + 16 * n_features + 200 + 32 * rules.n_components)
    # Enough nodes must be left to occupy every thread.
    most_rows = min(most_rows, max(store.rulebook.n_rows // workers.count_threads(), _FEW_ROWS))
    node_bytes = 8 * len(store.bins.lows) * rules.width * len(set(store.homes))
    n_below = np.minimum(2.0 ** np.arange(-1, 32), store.rulebook.max_leaves or np.inf)
    round_bytes = min(memory // 64, _MOST_ROUND_BYTES)
    budget = Budget(
        least_rows=np.minimum(n_below * node_bytes / row_bytes, most_rows).astype(np.int64),
        histogram_bytes=round_bytes,
        probe_bytes=round_bytes,
        presorted_cells=most_rows * n_features,
    )
    return budget, most_rows
