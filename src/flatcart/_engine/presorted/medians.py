"""Absolute error. It does not add up, so a sweep keeps a running weighted median."""

from flatcart._engine.data import Targets, weight_of
from flatcart._engine.jit.intrinsics import clear, larger, smaller
from flatcart._engine.jit.kernels import helper, inlined, kernel
from flatcart._engine.jit.vectors import add_beyond, count_less
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.sweeps import consider
from flatcart._engine.presorted.workspace import Workspace
from flatcart._engine.rules.choice import TIE
from flatcart._engine.rules.records import COUNT, WEIGHT, Rules, Site
from flatcart._engine.sorting import LOW_HALF, Sorter, sort

# Rows of `tallies.sums`. From `BY_RANK` on, each output's targets in order, less their median.
NEAR_LOSS, FAR_LOSS, NEAR_MEDIAN, FAR_MEDIAN, BY_RANK = range(5)


@helper
def _sort_targets(targets: Targets, rows: Indices, output: int, sorter: Sorter) -> None:
    for i in range(len(rows)):
        sorter.values[i] = targets.y[rows[i], output]
    sort(sorter, len(rows))


@helper
def _median(weights: Floats, rows: Indices, sorter: Sorter) -> float:
    """Of the sorted values; midway between two where exactly half the weight lies on each side."""
    total = 0.0
    for i in range(len(rows)):
        total += weight_of(weights, rows[i])
    place, below = 0, weight_of(weights, rows[sorter.order[0]])
    while below < 0.5 * total * (1.0 - TIE):
        place += 1
        below += weight_of(weights, rows[sorter.order[place]])
    if below > 0.5 * total * (1.0 + TIE):
        return sorter.ordered[place]
    return (sorter.ordered[place] + sorter.ordered[place + 1]) / 2.0


@kernel
def describe_medians(
    rules: Rules, targets: Targets, rows: Indices, summary: Floats, sorter: Sorter
) -> float:
    """Fill the summary of `rows`, with medians for means, and return their loss."""
    loss = 0.0
    for output in range(rules.n_outputs):
        _sort_targets(targets, rows, output, sorter)
        summary[rules.width + output] = median = _median(targets.weight, rows, sorter)
        weight = 0.0
        for i in range(len(rows)):
            weight += weight_of(targets.weight, rows[i])
            loss += weight_of(targets.weight, rows[i]) * abs(sorter.values[i] - median)
        summary[COUNT], summary[WEIGHT] = len(rows), weight
    return loss


@kernel
def prepare_ranks(work: Workspace, site: Site, summary: Floats, rows: Indices) -> float:
    sorter, tallies = work.sorter, work.tallies
    for output in range(work.rules.n_outputs):
        _sort_targets(work.targets, rows, output, sorter)
        for rank in range(len(rows)):
            tallies.slot[output, rows[sorter.order[rank]]] = rank
            median = summary[work.rules.width + output]
            tallies.sums[BY_RANK + output, rank] = sorter.ordered[rank] - median
    return 0.0


@inlined
def _insert(
    tree: Floats, last_rank: int, top: int, rank: int, weight: float, amount: float
) -> None:
    start = 0
    for shift in range(top, -1, -4):
        node = start + 32 * (rank >> shift + 4)
        add_beyond(tree, node, rank >> shift & 15, weight)
        add_beyond(tree, node + 16, rank >> shift & 15, amount)
        start += 32 * ((last_rank >> shift + 4) + 1)


@inlined
def _descend(tree: Floats, last_rank: int, top: int, goal: float) -> tuple[int, float, float]:
    """The first rank at which the weight reaches `goal`, and the weight and sum before it."""
    start, rank, weight, amount = 0, 0, 0.0, 0.0
    for shift in range(top, -1, -4):
        node = start + 32 * rank
        child = larger(count_less(tree, node, goal - weight) - 1, 0)
        child = smaller(child, (last_rank >> shift) - 16 * rank)
        weight, amount = weight + tree[node + child], amount + tree[node + 16 + child]
        rank = 16 * rank + child
        start += 32 * ((last_rank >> shift + 4) + 1)
    return rank, weight, amount


@helper
def _add_losses(
    work: Workspace, line: Ints, at: int, step: int, first: int, n: int, side: int
) -> None:
    """Add up the loss of the first `i + 1` entries for `first <= i < n`, where a cut may follow.

    The rows so far are kept in a tree over the ranks of their targets, stored level by level. A
    node holds, for each of its sixteen children, the weight and the weighted sum of those before
    it. Rows are only ever added, so no sum loses digits.
    """
    tallies, weights, last_rank = work.tallies, work.targets.weight, len(line) - 3
    losses, medians = tallies.sums[NEAR_LOSS + side], tallies.sums[NEAR_MEDIAN + side]
    top, size = 0, 32
    while last_rank >> top + 4:
        top += 4
        size += 32 * ((last_rank >> top) + 1)
    tree = tallies.table[:size]
    clear(losses[:n])
    for output in range(work.rules.n_outputs):
        ranks, by_rank = tallies.slot[output], tallies.sums[BY_RANK + output]
        clear(tree)
        total_weight = total = 0.0
        for moved in range(n):
            entry = line[at + moved * step]
            rank, weight = ranks[entry & LOW_HALF], weight_of(weights, entry & LOW_HALF)
            amount = weight * by_rank[rank]
            total_weight, total = total_weight + weight, total + amount
            _insert(tree, last_rank, top, rank, weight, amount)
            if moved >= first and (entry ^ line[at + (moved + 1) * step]) >> 32:
                half = 0.5 * total_weight
                rank, weight, amount = _descend(tree, last_rank, top, half)
                losses[moved] += 2.0 * by_rank[rank] * (weight - half) + (total - 2.0 * amount)
                if len(work.rules.monotonic):
                    low = _descend(tree, last_rank, top, half * (1.0 - TIE))[0]
                    high = _descend(tree, last_rank, top, half * (1.0 + TIE))[0]
                    medians[moved] = (by_rank[low] + by_rank[high]) / 2.0


@kernel
def sweep_medians(
    work: Workspace, site: Site, summary: Floats, line: Ints, at: int, step: int, n: int
) -> float:
    """A forward sweep of a line without a gap."""
    sums, count, least = work.tallies.sums, site.count, work.state[0].least_near
    _add_losses(work, line, 1, 1, least - 1, n, 0)
    _add_losses(work, line, count, -1, count - n - 1, count - least, 1)
    centre, weight = summary[work.rules.width], 0.0
    for near in range(n):
        weight += weight_of(work.targets.weight, line[near + 1] & LOW_HALF)
        far = count - near - 2
        if near + 1 >= least and (line[near + 1] ^ line[near + 2]) >> 32:
            gain = site.loss - sums[NEAR_LOSS, near] - sums[FAR_LOSS, far]
            if gain >= site.floor:
                left, right = centre + sums[NEAR_MEDIAN, near], centre + sums[FAR_MEDIAN, far]
                consider(work, site, gain, near + 1, weight, left, right)
    return n


@kernel
def key_by_median(work: Workspace, site: Site, feature: int, rows: Indices, level: int) -> float:
    """Where a level with these rows comes in the order that absolute error cuts."""
    key = 0.0
    for output in range(work.rules.n_outputs):
        _sort_targets(work.targets, rows, output, work.sorter)
        key += _median(work.targets.weight, rows, work.sorter)
    return key
