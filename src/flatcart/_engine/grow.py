"""Growing a tree from rows in memory: which search gets which node, and on which threads."""

from collections.abc import Callable

import numpy as np

from flatcart._engine.bounded.bins import MOST_BINS, make_bins, sample_rows
from flatcart._engine.bounded.frontier import Budget, Frontier
from flatcart._engine.bounded.shard import Shard, encode_rows
from flatcart._engine.branches import Branch, keep_best_first, lay_out
from flatcart._engine.presorted.grove import Source, plant_grove
from flatcart._engine.presorted.schedule import grow_seeds
from flatcart._engine.problem import Dataset, InfiniteValueError, Settings, SparseRows, TreeArrays
from flatcart._engine.progress import Progress
from flatcart._engine.rules.growth import root_site
from flatcart._engine.rules.records import ABSOLUTE_ERROR, Rules, Seed, Site
from flatcart._engine.rules.summaries import describer
from flatcart._engine.sorting import make_sorter
from flatcart._engine.team import Team
from flatcart._engine.units import Units, measure, weighted_rows

_FEW_CELLS = 1 << 17  # gain less from threads than those cost to start
_ROUND_CELLS = 500_000  # see `Budget`
_TRANSPOSED_CELLS = 1 << 26  # up to here, a second copy of the codes is worth its memory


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
    rows, leaders = weighted_rows(data, extent), units.leaders()
    site = root_site(settings.seed, len(rows))
    if budget is None and source.count_cells(len(rows)) < _FEW_CELLS:
        _refuse_unread_infinity(source)
        root = Branch()
        plant_grove(source, [site], [rows], leaders, root).grow(2**62)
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
    site: Seed,
    leaders: np.ndarray,
    even_weights: bool,
    team: Team,
    progress: Progress,
    budget: Budget | None = None,
) -> Branch:
    """Grow everything from `site` down, on these rows of the source."""
    rules, X = source.rules, source.X
    if isinstance(X, SparseRows) or not (budget or _suits_bounds(source, len(rows))):
        _refuse_unread_infinity(source)
        return grow_seeds(source, [site], [rows], leaders, team, progress.finished_rows)[site.node]

    bins = make_bins(X[rows[sample_rows(len(rows))]], rules.n_levels, rules.width)
    shard = Shard(
        X,
        encode_rows(rules, X, source.targets, rows, bins, team, X.size <= _TRANSPOSED_CELLS),
        team,
    )
    if budget is None:
        budget = Budget(least_large_rows(rules, len(bins.lows)), round_cells=_ROUND_CELLS)
        if len(rows) <= source.listed_rows()[1]:  # all of X may be presorted
            budget = budget._replace(presorted_cells=X.size)
    frontier = Frontier(rules, shard.rows.bins, shard, team, budget, even_weights, leaders)
    sites, summary = np.array([(0, *site[1:])], Site.dtype), np.zeros(rules.width + rules.n_columns)
    sites["loss"] = describer(rules)(rules, source.targets, rows, summary, make_sorter(0))
    root = frontier.grow(sites, summary, progress.searched)

    seeds = frontier.small_sites()
    their_rows = [shard.rows_of(seed.node) for seed in seeds]
    del shard, frontier  # their codes and histograms
    root.grafts = grow_seeds(source, seeds, their_rows, leaders, team, progress.finished_rows)
    return root


def least_large_rows(rules: Rules, n_buckets: int) -> np.ndarray:
    """The rows at which a histogram pays, by the levels that may still grow below the node.

    A histogram has a fixed cost in every node. Sorting costs more for a row, but only once.
    """
    rows = max(1000, 2 * n_buckets * rules.width // len(rules.n_levels))
    return np.minimum(rows << np.arange(5) >> 4, rows)


def _suits_bounds(source: Source, n_rows: int) -> bool:
    rules, n_features = source.rules, source.X.shape[1]
    if (
        rules.criterion == ABSOLUTE_ERROR
        or rules.random_splits
        or n_features > 40 * rules.max_features
    ):
        return False
    n_buckets = int(np.where(rules.n_levels, rules.n_levels, MOST_BINS).sum())
    enough_rows = 3 * least_large_rows(rules, n_buckets)[-1]
    return n_rows >= enough_rows and 2 * source.count_cells(n_rows) >= _ROUND_CELLS


def _refuse_unread_infinity(source: Source) -> None:
    """Presorting finds infinite values, but a node that keeps no lines may not read them all."""
    X = source.X
    if isinstance(X, np.ndarray) and len(X) > source.listed_rows()[1] and X.dtype.kind == "f":
        step = 1 + (1 << 18) // X.shape[1]
        for begin in range(0, len(X), step):
            infinite = np.isinf(X[begin : begin + step])
            if infinite.any():
                raise InfiniteValueError(int(infinite.any(axis=0).argmax()))
