"""The pinball loss of a quantile, and absolute error, which is twice that of the median.

It does not add up over rows, so it has no histogram search, and a sweep keeps a running weighted
quantile. The kernels' loss is twice the pinball loss.
"""

import numpy as np

from flatcart._engine.criteria.families import running_quantile
from flatcart._engine.criteria.families.running_quantile import add_rank, find_rank, make_rank_tree
from flatcart._engine.data import Targets, weight_of
from flatcart._engine.jit.decorators import callback, helper
from flatcart._engine.jit.intrinsics import clear
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.memory import aligned_empty
from flatcart._engine.presorted.lists import N_HEADERS, rank_of, row_of
from flatcart._engine.presorted.search import consider
from flatcart._engine.presorted.workspace import Scratch, Sweep, Workspace, rows_of
from flatcart._engine.problem import Settings
from flatcart._engine.rules.choice import TIE
from flatcart._engine.rules.criterion import Criterion, RowLoss, Sums, Sweeper
from flatcart._engine.rules.records import COUNT, WEIGHT, OpenNode, Rules
from flatcart._engine.sorting import Sorter, sort

# Rows of `scratch.sums`, by the rows on that side less one. From `_BY_RANK` on, each output's
# targets in order, less the node's value.
_LEFT_LOSS, _RIGHT_LOSS, _LEFT_VALUE, _RIGHT_VALUE, _BY_RANK = range(5)
_LEFT, _RIGHT = range(2)


@helper
def _sort_targets(targets: Targets, rows: Indices, output: int, sorter: Sorter) -> None:
    for i in range(len(rows)):
        sorter.values[i] = targets.y[rows[i], output]
    sort(sorter, len(rows))


@helper
def _quantile(rules: Rules, weights: Floats, rows: Indices, sorter: Sorter) -> float:
    """Of the sorted values; midway between two where exactly that share of weight lies below."""
    total = 0.0
    for i in range(len(rows)):
        total += weight_of(weights, rows[i])
    goal, last = rules.parameter * total, len(rows) - 1
    place, reached = 0, weight_of(weights, rows[sorter.order[0]])
    while reached < goal * (1.0 - TIE) and place < last:
        place += 1
        reached += weight_of(weights, rows[sorter.order[place]])
    if reached > goal * (1.0 + TIE) or place == last:
        return sorter.ordered[place]
    return (sorter.ordered[place] + sorter.ordered[place + 1]) / 2.0


@callback
def _describe(
    rules: Rules, targets: Targets, rows: Indices, summary: Floats, sorter: Sorter
) -> float:
    slope_above, slope_below, loss = 2.0 * rules.parameter, 2.0 * (rules.parameter - 1.0), 0.0
    for output in range(rules.n_outputs):
        _sort_targets(targets, rows, output, sorter)
        value, weight = _quantile(rules, targets.weight, rows, sorter), 0.0
        for i in range(len(rows)):
            error, row_weight = sorter.values[i] - value, weight_of(targets.weight, rows[i])
            weight += row_weight
            loss += row_weight * (error * (slope_above if error > 0.0 else slope_below))
        summary[COUNT], summary[WEIGHT], summary[rules.means_at + output] = len(rows), weight, value
    return loss


def _make_scratch(rules: Rules, n_rows: int, most_rows: int) -> Scratch:
    return Scratch(
        codes=np.empty((rules.n_outputs, n_rows), np.int32),  # the rank of each row's target
        table=aligned_empty((running_quantile.count_floats(most_rows),)),
        sums=np.empty((_BY_RANK + rules.n_outputs, most_rows)),
    )


@callback
def _prepare(work: Workspace, node: OpenNode, summary: Floats) -> None:
    sorter, scratch, rows = work.lister.sorter, work.scratch, rows_of(work, node)
    for output in range(work.rules.n_outputs):
        _sort_targets(work.targets, rows, output, sorter)
        value = summary[work.rules.means_at + output]
        for rank in range(len(rows)):
            scratch.codes[output, rows[sorter.order[rank]]] = rank
            scratch.sums[_BY_RANK + output, rank] = sorter.ordered[rank] - value


@helper
def _find_losses(work: Workspace, entries: Ints, side: int, least: int, most: int) -> None:
    """Of each number of rows, from `least` to `most`, that a cut can leave on this side."""
    rules, scratch, weights = work.rules, work.scratch, work.targets.weight
    losses, values = scratch.sums[_LEFT_LOSS + side], scratch.sums[_LEFT_VALUE + side]
    count, quantile = len(entries) - N_HEADERS, rules.parameter
    first, step = (1, 1) if side == _LEFT else (count, -1)
    clear(losses[:most])
    for output in range(rules.n_outputs):
        ranks, by_rank = scratch.codes[output], scratch.sums[_BY_RANK + output]
        tree = make_rank_tree(scratch.table, count)
        all_weight = all_amount = 0.0
        for moved in range(most):
            if work.lister.stop[0]:
                return
            entry, following = entries[first + moved * step], entries[first + (moved + 1) * step]
            rank, weight = ranks[row_of(entry)], weight_of(weights, row_of(entry))
            all_weight += weight
            all_amount += weight * by_rank[rank]
            add_rank(tree, rank, weight, weight * by_rank[rank])
            if moved + 1 < least or rank_of(entry) == rank_of(following):
                continue
            goal = quantile * all_weight
            rank, weight, amount = find_rank(tree, goal)
            losses[moved] += 2.0 * (
                by_rank[rank] * (weight - goal) + (quantile * all_amount - amount)
            )
            if len(rules.monotonic):
                low = find_rank(tree, goal * (1.0 - TIE))[0]
                high = find_rank(tree, goal * (1.0 + TIE))[0]
                values[moved] = (by_rank[low] + by_rank[high]) / 2.0


@callback
def _sweep(work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep) -> int:
    sums, least, most = work.scratch.sums, sweep.least_near, sweep.n_entries
    _find_losses(work, entries, _LEFT, least, most)
    _find_losses(work, entries, _RIGHT, node.count - most, node.count - least)
    value, weight = summary[work.rules.means_at], 0.0
    for count in range(1, most + 1):
        weight += weight_of(work.targets.weight, row_of(entries[count]))
        if count >= least and rank_of(entries[count]) != rank_of(entries[count + 1]):
            left, right = count - 1, node.count - count - 1
            gain = node.loss - sums[_LEFT_LOSS, left] - sums[_RIGHT_LOSS, right]
            if gain >= node.floor:
                values = value + sums[_LEFT_VALUE, left], value + sums[_RIGHT_VALUE, right]
                consider(work, node, gain, (count, weight), values)
    return most


@callback
def _order_level(work: Workspace, node: OpenNode, feature: int, rows: Indices, code: int) -> float:
    """By the level's own quantiles. The best cut of that order may miss the best subset."""
    key = 0.0
    for output in range(work.rules.n_outputs):
        _sort_targets(work.targets, rows, output, work.lister.sorter)
        key += _quantile(work.rules, work.targets.weight, rows, work.lister.sorter)
    return key


_SWEEPER = Sweeper(
    sweep=_sweep,
    prepare=_prepare,
    order_level=_order_level,
    make_scratch=_make_scratch,
    needs_whole_list=True,
    cost=50,
)


class Quantile(Criterion):
    sums = Sums.MOMENTS  # which only the discount of many levels reads
    describe = _describe
    buckets = None
    impurity_per_loss = 0.5

    def __init__(self, settings: Settings) -> None:
        self.parameter = settings.quantile

    def sweeper(self, rules: Rules) -> Sweeper:
        return _SWEEPER

    def held_out_loss(self, value: np.ndarray) -> RowLoss:
        def pinball(nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
            error = y - value[nodes, :, 0]
            slope = np.where(error > 0, self.parameter, self.parameter - 1)
            return 2 * self.impurity_per_loss * slope * error

        return pinball


class AbsoluteError(Quantile):
    impurity_per_loss = 1.0

    def __init__(self, settings: Settings) -> None:
        self.parameter = 0.5
