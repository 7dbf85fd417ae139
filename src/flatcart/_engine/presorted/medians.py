"""Absolute error. It does not add up, so a sweep keeps a running weighted median."""

from flatcart._engine.data import Targets, weight_of
from flatcart._engine.jit.intrinsics import clear, smaller
from flatcart._engine.jit.kernels import helper, inlined, kernel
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
def _descend(tree: Floats, n_leaves: int, goal: float) -> tuple[int, float, float]:
    """The first rank at which the weight reaches `goal`, and the weight and sum before it."""
    node, weight, total = 1, 0.0, 0.0
    while node < n_leaves:
        node *= 2
        passes = weight + tree[2 * node] < goal
        weight += tree[2 * node] * passes
        total += tree[2 * node + 1] * passes
        node += passes
    return node - n_leaves, weight, total


@helper
def _add_losses(
    work: Workspace, line: Ints, at: int, step: int, first: int, n: int, side: int
) -> None:
    """Add up the loss of the first `i + 1` entries for `first <= i < n`, where a cut may follow.

    A binary tree over the ranks of the targets holds the weight and the weighted sum below each
    node. Rows are only ever added to it, so no sum loses digits.
    """
    tallies, weights, count = work.tallies, work.targets.weight, len(line) - 2
    losses, medians = tallies.sums[NEAR_LOSS + side], tallies.sums[NEAR_MEDIAN + side]
    n_leaves = 2
    while n_leaves < count:
        n_leaves *= 2
    tree = tallies.table[: 4 * n_leaves]
    clear(losses[:n])
    for output in range(work.rules.n_outputs):
        ranks, by_rank = tallies.slot[output], tallies.sums[BY_RANK + output]
        clear(tree)
        for moved in range(n):
            entry = line[at + moved * step]
            rank, weight = ranks[entry & LOW_HALF], weight_of(weights, entry & LOW_HALF)
            node, amount = n_leaves + rank, weight * by_rank[rank]
            while node:
                tree[2 * node] += weight
                tree[2 * node + 1] += amount
                node >>= 1
            if moved >= first and (entry ^ line[at + (moved + 1) * step]) >> 32:
                rank, weight, amount = _descend(tree, n_leaves, 0.5 * tree[2])
                median = by_rank[smaller(rank, count - 1)]
                losses[moved] += median * (2.0 * weight - tree[2]) + (tree[3] - 2.0 * amount)
                if len(work.rules.monotonic):
                    low = _descend(tree, n_leaves, 0.5 * tree[2] * (1.0 - TIE))[0]
                    high = _descend(tree, n_leaves, 0.5 * tree[2] * (1.0 + TIE))[0]
                    medians[moved] = (by_rank[low] + by_rank[high]) / 2.0


@kernel
def sweep_medians(
    work: Workspace, site: Site, summary: Floats, line: Ints, at: int, step: int, n: int
) -> float:
    """A forward sweep of a line without a gap."""
    sums, count, least = work.tallies.sums, site.count, work.state[0].least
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
