"""Growing a tree from blocks on the workers: which nodes are searched there, and which gathered."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from flatcart._engine.bounded.bins import make_bins
from flatcart._engine.bounded.frontier import Budget, Frontier
from flatcart._engine.grow import finish
from flatcart._engine.problem import Dataset, Settings, TreeArrays
from flatcart._engine.progress import Progress
from flatcart._engine.rules.growth import root_site
from flatcart._engine.rules.records import Site
from flatcart._engine.team import Team
from flatcart._engine.units import Units
from flatcart._model.growing import Prepared, grow_tree
from flatcart._model.tree import Tree
from flatcart.distributed.reading import Loaded, read
from flatcart.distributed.store import RemoteRows
from flatcart.distributed.subtrees import grow_subtrees
from flatcart.distributed.workers import Workers
from flatcart.estimators.base import BaseDecisionTree

_FEW_ROWS = 10_000  # are always better gathered than searched in rounds
_MOST_ROUND_BYTES = 64 << 20


def fit(model: BaseDecisionTree, X: Any, y: Any, sample_weight: Any) -> tuple[Tree, Prepared]:
    """The unpruned tree, and what was found out about the data. The model is not changed."""
    workers = Workers()
    prepared, blocks = read(model, X, y, sample_weight, workers)
    return grow_tree(prepared, model.verbose, partial(_grow, blocks, workers)), prepared


def _grow(
    blocks: Loaded,
    workers: Workers,
    hollow: Dataset,
    settings: Settings,
    progress: Callable[[float], None] | None = None,
) -> TreeArrays:
    """The tree that `flatcart._engine.grow.grow` gives on the same rows in memory."""
    units = Units(hollow._replace(X=blocks.sample), settings, blocks.extent)
    rules, leaders = units.rules, units.leaders()
    bins = make_bins(blocks.sample, rules.n_levels, rules.width)
    store = RemoteRows(blocks, units, bins, workers)
    budget, most_rows = plan_budget(store, units, blocks)
    tracker = Progress(progress, blocks.extent.n_rows, rules.max_depth)
    site = np.array([root_site(settings.seed, blocks.extent.n_rows)], Site.dtype)
    everything = store.children()
    site["loss"] = everything.losses[0, 0]
    with Team(settings.n_threads) as team:
        frontier = Frontier(rules, store.bins, store, team, budget, units.even_weights, leaders)
        root = frontier.grow(site, everything.summaries[0, 0].copy(), tracker.searched)
        for node, branch in grow_subtrees(store, frontier.small_sites(), units, leaders, most_rows):
            root.grafts[node] = branch
            if tracker.finished_rows:
                tracker.finished_rows(int(branch.nodes["count"][0]))
        return finish(root, units, team)


def plan_budget(store: RemoteRows, units: Units, blocks: Loaded) -> tuple[Budget, int]:
    """The limits of the search, and the most rows that one task may gather.

    A node is gathered if it fits a worker, and its rows are fewer bytes than the histograms of the
    nodes that may still grow below it. So shallow trees stay in the search to the end.
    """
    rules, workers, n_features = units.rules, store.workers, blocks.sample.shape[1]
    memory = workers.bytes_a_thread()
    row_bytes = blocks.row_bytes
    # The rows as they arrive and joined, their sorted lists, and two nodes each.
    most_rows = memory // 4 // (2 * row_bytes + 16 * n_features + 200 + 32 * rules.n_columns)
    # Enough nodes must be left to occupy every thread.
    most_rows = min(most_rows, max(blocks.extent.n_rows // workers.count_threads(), _FEW_ROWS))
    node_bytes = 8 * len(store.bins.lows) * rules.width * len(set(store.homes))
    n_below = np.minimum(2.0 ** np.arange(-1, 32), units.max_leaves or np.inf)
    least_rows = np.minimum(n_below * node_bytes / row_bytes, most_rows).astype(np.int64)
    round_bytes = min(memory // 64, _MOST_ROUND_BYTES)
    return Budget(least_rows, round_bytes, round_bytes, most_rows * n_features), most_rows
