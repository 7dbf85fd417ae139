"""Gini impurity: the squared error of the class indicators. Held out, that is the Brier score."""

import math

import numpy as np

from flatcart._engine.criteria import squared_error
from flatcart._engine.criteria.families import additive, all_subsets, classes, many_outputs
from flatcart._engine.criteria.families.class_lanes import make_offer_lanes, with_lanes
from flatcart._engine.criteria.families.classes import CLASS_IN, MAJOR_SHARE, N_SLOTS, assign_slots
from flatcart._engine.criteria.squared_error import score, tabulate_balance
from flatcart._engine.data import weight_of
from flatcart._engine.jit.decorators import callback, inlined
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.presorted.lists import rank_of, row_of
from flatcart._engine.presorted.search import consider
from flatcart._engine.presorted.workspace import Scratch, Sweep, Workspace, rows_of
from flatcart._engine.rules.criterion import Criterion, RowLoss, Sums, Sweeper
from flatcart._engine.rules.records import OpenNode, Rules

_NEAR, _SHARES = range(2)  # rows of `scratch.sums`, by slot


@inlined
def _class_loss(share: float, others: float) -> float:
    return others


def _make_scratch(rules: Rules, n_rows: int, most_rows: int) -> Scratch:
    by_row, sums = np.empty(n_rows), np.empty((2, rules.n_classes))
    return classes.slot_scratch(rules, n_rows, most_rows, by_row=by_row, sums=sums)


@callback
def _prepare(work: Workspace, node: OpenNode, summary: Floats) -> None:
    """A major class gets no share and its rows no weight: its excess follows from the others'."""
    scratch, rows = work.scratch, rows_of(work, node)
    shares, slots = scratch.sums[_SHARES], scratch.codes[0]
    for slot in range(assign_slots(work, node, summary)):
        share = summary[work.rules.means_at + scratch.counts[CLASS_IN, slot]]
        shares[slot] = share if share <= MAJOR_SHARE else 0.0
    for i in range(len(rows)):
        row = rows[i]
        scratch.by_row[row] = weight_of(work.targets.weight, row) if shares[slots[row]] else 0.0
    if work.rules.most_repeats:
        tabulate_balance(scratch.by_count, int(node.weight), 1.0)


@callback
def _sweep(work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep) -> int:
    """The sum over the classes of `(near - share * weight) ** 2`, multiplied out."""
    scratch, weights = work.scratch, work.targets.weight
    near, shares, slots = scratch.sums[_NEAR], scratch.sums[_SHARES], scratch.codes[0]
    minor_share = shares_squared = 0.0
    for slot in range(scratch.counts[N_SLOTS, 0]):
        near[slot] = 0.0
        minor_share += shares[slot]
        shares_squared += shares[slot] * shares[slot]
    at, step, least_near, limit = sweep.first, sweep.step, sweep.least_near, sweep.weight_limit
    floor, inverse, has_balance = node.floor, 1.0 / node.weight, work.rules.most_repeats > 0
    weight = minor_weight = near_squared = near_times_shares = 0.0
    for count in range(1, sweep.n_entries + 1):
        entry = entries[at]
        at += step
        row = row_of(entry)
        slot, added = slots[row], scratch.by_row[row]
        before = near[slot]
        near[slot] = before + added
        near_squared += added * (2.0 * before + added)
        near_times_shares += added * shares[slot]
        minor_weight += added
        weight += weight_of(weights, row)
        if has_balance:
            balance = scratch.by_count[int(weight) - 1]
        elif weight > limit:
            return count - 1
        else:
            balance = 1.0 / (weight * (1.0 - weight * inverse))
        major_excess = minor_share * weight - minor_weight
        squares = near_squared + weight * (weight * shares_squared - 2.0 * near_times_shares)
        gain = (squares + major_excess * major_excess) * balance
        if count >= least_near and gain >= floor and rank_of(entry) != rank_of(entries[at]):
            floor = consider(work, node, gain, (count, weight), (math.nan, math.nan))
    return sweep.n_entries


_SWEEPER = Sweeper(sweep=_sweep, prepare=_prepare, make_scratch=_make_scratch)
_OFFER_LANES = make_offer_lanes(score, is_deviance=False)


class Gini(Criterion):
    sums = Sums.CLASS_WEIGHTS
    describe = classes.make_describe(_class_loss)
    buckets = additive.bucket_callbacks(
        score,
        bound=classes.make_bound(score, is_deviance=False),
        is_deviance=False,
        subsets=all_subsets.BY_PRODUCTS,
    )

    def sweeper(self, rules: Rules) -> Sweeper:
        if rules.n_outputs == 1 and rules.n_classes == 2:
            return squared_error.single_excess_sweeper(rules)
        if rules.least_weight < additive.LEAST_SQUARED_WEIGHT:
            return squared_error.BUCKET_SWEEPER
        sweeper = _SWEEPER if rules.n_outputs == 1 else many_outputs.LABELS_SWEEPER
        return with_lanes(sweeper, _OFFER_LANES, rules)

    def held_out_loss(self, value: np.ndarray) -> RowLoss:
        squares = np.einsum("noc,noc->no", value, value)
        return lambda nodes, y: squares[nodes] - 2 * classes.share_of_label(value, nodes, y) + 1
