"""Sweeps for the additive criteria.

A sweep moves `n` entries to the near side, starting with `line[at]` and going by `step`, and
returns how many it moved: fewer if the near side grew too heavy for the far side's sums to be
found by subtraction. `sweep_buckets` serves every criterion; the others are its shortcuts, which
spend constant time on a row. Each has a `prepare` that runs once for a node.
"""

import math

from flatcart._engine.data import weight_of
from flatcart._engine.jit.intrinsics import clear, larger
from flatcart._engine.jit.kernels import helper, inlined, kernel
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.workspace import Workspace
from flatcart._engine.rules.choice import has_room, keeps_order, offer
from flatcart._engine.rules.records import ENTROPY, POISSON, SUMS, WEIGHT, Site
from flatcart._engine.rules.scoring import excess_of, gain_of, side_score
from flatcart._engine.rules.summaries import add_row
from flatcart._engine.sorting import LOW_HALF

NEAR, SHARE, TOTAL = range(3)  # rows of `tallies.sums`


@helper
def consider(
    work: Workspace, site: Site, gain: float, count: int, weight: float, near: float, far: float
) -> float:
    """Offer a cut if it is legal, and return the floor.

    The near side has `count` rows of `weight`; `near` and `far` are the values of the sides.
    """
    rules, state = work.rules, work.state[0]
    n_left, left, right = (site.count - count, far, near) if state.backward else (count, near, far)
    if (
        has_room(rules, count, weight)
        and has_room(rules, site.count - count, larger(site.weight - weight, 0.0))
        and (not len(rules.monotonic) or keeps_order(rules, site, state.feature, left, right))
    ):
        position = n_left - state.n_missing_left
        offer(site, work.cuts[state.feature], gain, position, state.n_missing_left > 0)
    return site.floor


@inlined
def _consider_mean(
    work: Workspace,
    site: Site,
    summary: Floats,
    gain: float,
    count: int,
    weight: float,
    excess: float,
) -> float:
    mean = summary[len(summary) - 1]
    near, far = mean + excess / weight, mean - excess / (site.weight - weight)
    return consider(work, site, gain, count, weight, near, far)


@kernel
def sweep_buckets(
    work: Workspace, site: Site, summary: Floats, line: Ints, at: int, step: int, n: int
) -> float:
    first = work.state[0].least_near - 1
    rules, near = work.rules, work.tallies.sums[NEAR]
    clear(near)
    for moved in range(n):
        entry = line[at]
        at += step
        add_row(rules, work.targets, entry & LOW_HALF, summary, near)
        weight = near[WEIGHT]
        if weight > work.state[0].weight_limit:
            return moved
        if (
            moved >= first
            and (entry ^ line[at]) >> 32
            and (gain_of(rules, summary, near, site.weight - weight, True) >= site.floor)
        ):
            gain = gain_of(rules, summary, near, site.weight - weight, False)
            excess = excess_of(summary, near, rules.n_columns - 1)
            _consider_mean(work, site, summary, gain, moved + 1, weight, excess)
    return n


@inlined
def _tabulate_balance(by_count: Floats, count: int, factor: float) -> None:
    """With unit weights, a gain is the squared excess times this."""
    for near in range(1, count):
        by_count[near - 1] = factor * count / (near * (count - near))


@kernel
def prepare_residuals(work: Workspace, site: Site, summary: Floats, rows: Indices) -> float:
    """Each row's excess, for one output or two classes."""
    rules, targets, residual = work.rules, work.targets, work.tallies.residual
    mean, drift = summary[len(summary) - 1], summary[SUMS] / site.weight
    for i in range(len(rows)):
        row = rows[i]
        if rules.classifies:
            label = targets.labels[row, 0]
            excess = label * summary[rules.width] - (1 - label) * mean
        else:
            excess = targets.y[row, 0] - mean - drift
        residual[row] = weight_of(targets.weight, row) * excess
    if not rules.weighted and rules.criterion != POISSON:
        _tabulate_balance(work.tallies.by_count, site.count, rules.n_columns)
    return 0.0


@kernel
def sweep_squares(
    work: Workspace, site: Site, summary: Floats, line: Ints, at: int, step: int, n: int
) -> float:
    """Squared error on one output, and Gini on two classes, which is twice that."""
    first = work.state[0].least_near - 1
    residual, balance, weights = work.tallies.residual, work.tallies.by_count, work.targets.weight
    floor, excess = site.floor, 0.0
    if not len(weights):
        for moved in range(n):
            entry = line[at]
            at += step
            excess += residual[entry & LOW_HALF]
            gain = excess * excess * balance[moved]
            if moved >= first and gain >= floor and (entry ^ line[at]) >> 32:
                floor = _consider_mean(work, site, summary, gain, moved + 1, moved + 1, excess)
        return n
    weight, limit = 0.0, work.state[0].weight_limit
    inverse, factor = 1.0 / site.weight, float(work.rules.n_columns)
    for moved in range(n):
        entry = line[at]
        at += step
        excess += residual[entry & LOW_HALF]
        weight += weights[entry & LOW_HALF]
        if weight > limit:
            return moved
        gain = factor * excess * (excess / (weight * (1.0 - weight * inverse)))
        if moved >= first and gain >= floor and (entry ^ line[at]) >> 32:
            floor = _consider_mean(work, site, summary, gain, moved + 1, weight, excess)
    return n


@kernel
def sweep_poisson(
    work: Workspace, site: Site, summary: Floats, line: Ints, at: int, step: int, n: int
) -> float:
    """Poisson on one output."""
    first = work.state[0].least_near - 1
    residual, y, weights = work.tallies.residual, work.targets.y, work.targets.weight
    floor, limit, total = site.floor, work.state[0].weight_limit, site.weight
    mean, all_positives = summary[len(summary) - 1], summary[SUMS + 2]
    excess, weight, positives = 0.0, 0.0, 0
    for moved in range(n):
        entry = line[at]
        at += step
        row = entry & LOW_HALF
        excess += residual[row]
        weight += weight_of(weights, row)
        positives += y[row, 0] > 0.0
        if weight > limit:
            return moved
        rough = side_score(True, excess, mean, weight, True)
        rough += side_score(True, -excess, mean, total - weight, True)
        if (
            moved >= first
            and rough >= floor
            and (entry ^ line[at]) >> 32
            and 0 < positives < all_positives
        ):
            gain = side_score(True, excess, mean, weight, False)
            gain += side_score(True, -excess, mean, total - weight, False)
            floor = _consider_mean(work, site, summary, gain, moved + 1, weight, excess)
    return n


@kernel
def prepare_classes(work: Workspace, site: Site, summary: Floats, rows: Indices) -> float:
    """Give each class in the node a slot, so that a sweep's cost does not depend on the others.

    A class that holds most of the weight gets no share, and its rows no residual: Gini finds its
    excess from the other classes', whose digits it would swamp.
    """
    rules, targets, tallies = work.rules, work.targets, work.tallies
    slot_of, shares, totals = tallies.sums[NEAR], tallies.sums[SHARE], tallies.sums[TOTAL]
    n_slots = 0
    for label in range(rules.n_columns):
        share = summary[rules.width + label]
        slot_of[label], totals[n_slots] = n_slots, summary[SUMS + label]
        shares[n_slots] = share if share <= 0.75 else 0.0
        n_slots += summary[SUMS + label] > 0.0
    work.state[0].n_slots = n_slots
    for i in range(len(rows)):
        row = rows[i]
        tallies.slot[0, row] = slot = int(slot_of[targets.labels[row, 0]])
        tallies.residual[row] = weight_of(targets.weight, row) if shares[slot] > 0.0 else 0.0
    if rules.criterion == ENTROPY:
        for moved in range(site.count):
            tallies.by_count[moved] = tallies.table[site.count - moved - 1] - tallies.table[moved]
    elif not rules.weighted:
        _tabulate_balance(tallies.by_count, site.count, 1.0)
    return 0.0


@kernel
def sweep_gini(
    work: Workspace, site: Site, summary: Floats, line: Ints, at: int, step: int, n: int
) -> float:
    """Gini on one output: the sum of `(near - share * weight) ** 2`, multiplied out."""
    first = work.state[0].least_near - 1
    tallies, weights, n_slots = work.tallies, work.targets.weight, work.state[0].n_slots
    near, shares, slots = tallies.sums[NEAR], tallies.sums[SHARE], tallies.slot[0]
    minor_share = shares_squared = 0.0
    for slot in range(n_slots):
        near[slot] = 0.0
        minor_share += shares[slot]
        shares_squared += shares[slot] * shares[slot]
    floor, limit, inverse = site.floor, work.state[0].weight_limit, 1.0 / site.weight
    weight = minor_weight = near_squared = near_shares = 0.0
    for moved in range(n):
        entry = line[at]
        at += step
        row = entry & LOW_HALF
        slot, added = slots[row], tallies.residual[row]
        before = near[slot]
        near[slot] = before + added
        near_squared += added * (2.0 * before + added)
        near_shares += added * shares[slot]
        minor_weight += added
        if len(weights):
            weight += weights[row]
            if weight > limit:
                return moved
            balance = 1.0 / (weight * (1.0 - weight * inverse))
        else:
            weight += 1.0
            balance = tallies.by_count[moved]
        major_excess = minor_share * weight - minor_weight
        squares = near_squared + weight * (weight * shares_squared - 2.0 * near_shares)
        gain = (squares + major_excess * major_excess) * balance
        if moved >= first and gain >= floor and (entry ^ line[at]) >> 32:
            floor = consider(work, site, gain, moved + 1, weight, math.nan, math.nan)
    return n


@kernel
def sweep_entropy(
    work: Workspace, site: Site, summary: Floats, line: Ints, at: int, step: int, n: int
) -> float:
    """Entropy on one output with unit weights. `table[k]` is the rise of `k log k` to `k + 1`."""
    first = work.state[0].least_near - 1
    tallies = work.tallies
    rise, by_count, slots = tallies.table, tallies.by_count, tallies.slot[0]
    near, last = tallies.counts[0], tallies.counts[1]
    for slot in range(work.state[0].n_slots):
        near[slot], last[slot] = 0, int(tallies.sums[TOTAL, slot]) - 1
    floor, gain = site.floor, 0.0
    for moved in range(n):
        entry = line[at]
        at += step
        slot = slots[entry & LOW_HALF]
        before = near[slot]
        near[slot] = before + 1
        gain += rise[before] - rise[last[slot] - before] + by_count[moved]
        if moved >= first and gain >= floor and (entry ^ line[at]) >> 32:
            floor = consider(work, site, gain, moved + 1, moved + 1, math.nan, math.nan)
    return n
