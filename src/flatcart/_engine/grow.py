"""Growing a tree from rows in memory: which search gets which node, and on which threads."""

from collections.abc import Callable
from functools import partial

import numpy as np

from flatcart._engine.bounded.bins import MOST_BINS, make_bins, sample_rows
from flatcart._engine.bounded.frontier import Budget, Frontier
from flatcart._engine.bounded.shard import Shard
from flatcart._engine.branches import Branch, keep_best_first, lay_out
from flatcart._engine.presorted.schedule import Schedule
from flatcart._engine.presorted.subtree import Source, Subtree, sorts_on_demand
from flatcart._engine.problem import Dataset, InfiniteValueError, Settings, SparseRows, TreeArrays
from flatcart._engine.progress import Progress
from flatcart._engine.rules.growth import root_site
from flatcart._engine.rules.records import ABSOLUTE_ERROR, Rules, Site
from flatcart._engine.rules.summaries import describer
from flatcart._engine.sorting import make_sorter
from flatcart._engine.team import Team
from flatcart._engine.units import Units, measure, weighted_rows

_FEW_CELLS = 20_000  # are done sooner than a thread is started


def grow(
    data: Dataset,
    settings: Settings,
    progress: Callable[[float], None] | None = None,
    budget: Budget | None = None,
) -> TreeArrays:
    """The exact tree. `progress` is told the finished share; `budget` forces the bounded search."""
    extent = measure(data)
    units = Units(data, settings, extent)
    source = Source(units.rules, data.X, units.targets(data), max(data.n_levels.tolist()))
    rows, site, leaders = weighted_rows(data, extent), root_site(settings.seed), units.leaders()
    if budget is None and _count_cells(source, len(rows)) < _FEW_CELLS:
        _refuse_unread_infinity(source)
        root = Branch()
        _sorted_subtree(source, rows, site, leaders, root).grow(2**62)
        return finish(root, units)
    with Team(settings.n_threads) as team:
        tracker = Progress(progress, len(rows), units.rules.max_depth)
        root = grow_branch(source, rows, site, leaders, units.even_weights, team, tracker, budget)
        return finish(root, units, team)


def finish(root: Branch, units: Units, team: Team | None = None) -> TreeArrays:
    if units.max_leaves:
        keep_best_first(root, units.max_leaves)
    tree = lay_out(root, (units.rules.n_outputs, units.rules.n_classes), units.impurity_unit, team)
    units.restore(tree)
    return tree


def grow_branch(
    source: Source,
    rows: np.ndarray,
    site: tuple[float, ...],
    leaders: np.ndarray,
    even_weights: bool,
    team: Team,
    progress: Progress,
    budget: Budget | None = None,
) -> Branch:
    """Grow everything from `site` down, on these rows of the source."""
    rules, X = source.rules, source.X
    if isinstance(X, SparseRows) or not (budget or _suits_bounds(source, len(rows), int(site[1]))):
        _refuse_unread_infinity(source)
        root = Branch()
        subtree = _sorted_subtree(source, rows, site, leaders, root, team)
        Schedule([lambda: subtree], team, progress.finished_rows).run(
            _subtree_work(source, len(rows))
        )
        return root

    bins = make_bins(X[rows[sample_rows(len(rows))]], rules.n_levels, rules.width)
    shard = Shard(rules, X, source.targets, rows, bins, team)
    budget = budget or Budget(least_large_rows(rules, len(bins.lows)))
    frontier = Frontier(rules, shard.rows.bins, shard, team, budget, even_weights, leaders)
    sites, summary = np.array([(0, *site[1:])], Site.dtype), np.zeros(rules.width + rules.n_columns)
    sites["loss"] = describer(rules)(rules, source.targets, rows, summary, make_sorter(0))
    root = frontier.grow(sites, summary, progress.searched)

    small = frontier.small_sites()
    n_rows = sum(site[3] for site in small)
    starts: list[Callable[[], Subtree]] = []
    for site in small:
        root.grafts[site[0]] = branch = Branch()
        starts.append(
            partial(_sorted_subtree, source, shard.rows_of(site[0]), site, leaders, branch)
        )
    del shard, frontier  # their codes and histograms
    if small and 2 * small[-1][3] > n_rows:  # one holds most of the work: sort it on all threads
        largest = starts.pop()(team)  # type: ignore[call-arg]
        starts.append(lambda: largest)
    Schedule(starts, team, progress.finished_rows).run(_subtree_work(source, n_rows))
    return root


def _subtree_work(source: Source, n_rows: int) -> int:
    per_cell = 200 if source.rules.criterion == ABSOLUTE_ERROR else 4 * source.rules.width
    return per_cell * _count_cells(source, n_rows)


def least_large_rows(rules: Rules, n_buckets: int) -> np.ndarray:
    """The rows at which a histogram pays, by the levels that may still grow below the node.

    A histogram has a fixed cost in every node. Sorting costs more for a row, but only once.
    """
    rows = max(1000, 2 * n_buckets * rules.width // len(rules.n_levels))
    return np.minimum(rows << np.arange(5) >> 4, rows)


def _count_cells(source: Source, n_rows: int) -> int:
    X = source.X
    n_cells = len(X.data) + n_rows if isinstance(X, SparseRows) else n_rows * X.shape[1]
    return n_cells * source.rules.n_outputs


def _suits_bounds(source: Source, n_rows: int, depth: int) -> bool:
    rules, n_features = source.rules, source.X.shape[1]
    if (
        rules.criterion == ABSOLUTE_ERROR
        or rules.random_splits
        or n_features > 40 * rules.max_features
    ):
        return False
    n_buckets = int(np.where(rules.n_levels, rules.n_levels, MOST_BINS).sum())
    return n_rows >= 3 * least_large_rows(rules, n_buckets)[-1]


def _refuse_unread_infinity(source: Source) -> None:
    """Sorting finds infinite values, but sorting on demand does not read them all."""
    X = source.X
    if sorts_on_demand(source) and isinstance(X, np.ndarray) and X.dtype.kind == "f":
        step = 1 + (1 << 18) // X.shape[1]
        for begin in range(0, len(X), step):
            infinite = np.isinf(X[begin : begin + step])
            if infinite.any():
                raise InfiniteValueError(int(infinite.any(axis=0).argmax()))


def _sorted_subtree(
    source: Source,
    rows: np.ndarray,
    site: tuple[float, ...],
    leaders: np.ndarray,
    branch: Branch,
    team: Team | None = None,
) -> Subtree:
    # Rows are in ascending order, so as many as there are targets must be all of them.
    is_all = len(rows) == max(len(source.targets.y), len(source.targets.labels))
    targets = source.targets if is_all else source.targets.take(rows)
    subtree = Subtree(source, rows, targets, site, leaders, branch)
    subtree.sort_features(team)
    return subtree
