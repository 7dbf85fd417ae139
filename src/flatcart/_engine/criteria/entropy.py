"""Entropy, in bits. Held out, it is the logarithmic loss, in nats."""

import math

import numpy as np

from flatcart._engine.criteria import poisson
from flatcart._engine.criteria.families import additive, all_subsets, classes
from flatcart._engine.criteria.families.class_lanes import make_offer_lanes, with_lanes
from flatcart._engine.criteria.families.classes import CLASS_IN, FREE_ROW, N_SLOTS, assign_slots
from flatcart._engine.criteria.poisson import score
from flatcart._engine.jit.decorators import callback, inlined
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.presorted.lists import rank_of, row_of
from flatcart._engine.presorted.search import consider
from flatcart._engine.presorted.workspace import Scratch, Sweep, Workspace
from flatcart._engine.rules.criterion import Criterion, RowLoss, Sums, Sweeper
from flatcart._engine.rules.records import SUMS, OpenNode, Rules

_NEAR, _TOTALS = FREE_ROW, FREE_ROW + 1  # rows of `scratch.counts`, by slot
_LEAST_SHARE = np.finfo(
    np.float64
).eps  # a pure leaf predicts 0, whose logarithm would decide alone


@inlined
def _class_loss(share: float, others: float) -> float:
    if share > 0.5:
        return -math.log1p(-others)
    return -math.log(share) if share > 0.0 else 0.0


def _make_scratch(rules: Rules, n_rows: int, most_rows: int) -> Scratch:
    """`table[k]` is the rise of `k log k` from `k` to `k + 1`."""
    k = np.arange(float(most_rows * rules.most_repeats))
    rises = np.log1p(k)
    rises[1:] += k[1:] * np.log1p(1.0 / k[1:])
    return classes.slot_scratch(rules, n_rows, most_rows, table=rises)


@callback
def _prepare(work: Workspace, node: OpenNode, summary: Floats) -> None:
    scratch, rises = work.scratch, work.scratch.table
    for slot in range(assign_slots(work, node, summary)):
        scratch.counts[_TOTALS, slot] = int(summary[SUMS + scratch.counts[CLASS_IN, slot]])
    weight = int(node.weight)
    for near in range(weight):  # what moving one more unit does to the sides' own terms
        scratch.by_count[near] = rises[weight - near - 1] - rises[near]


def _make_sweeper(weighted: bool) -> Sweeper:
    @callback
    def sweep_units(
        work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep
    ) -> int:
        """Whole weights are counts, and each unit changes the gain by what the table says."""
        scratch = work.scratch
        rises, by_count, slots = scratch.table, scratch.by_count, scratch.codes[0]
        near, totals = scratch.counts[_NEAR], scratch.counts[_TOTALS]
        for slot in range(scratch.counts[N_SLOTS, 0]):
            near[slot] = 0
        at, step, least_near = sweep.first, sweep.step, sweep.least_near
        floor, gain, weight, weights = node.floor, 0.0, 0, work.targets.weight
        for count in range(1, sweep.n_entries + 1):
            entry = entries[at]
            at += step
            slot = slots[row_of(entry)]
            for _ in range(int(weights[row_of(entry)]) if weighted else 1):
                before = near[slot]
                near[slot] = before + 1
                gain += rises[before] - rises[totals[slot] - before - 1] + by_count[weight]
                weight += 1
            if count >= least_near and gain >= floor and rank_of(entry) != rank_of(entries[at]):
                floor = consider(work, node, gain, (count, float(weight)), (math.nan, math.nan))
        return sweep.n_entries

    return Sweeper(sweep=sweep_units, prepare=_prepare, make_scratch=_make_scratch)


_SWEEPER, _REPEATS_SWEEPER = _make_sweeper(weighted=False), _make_sweeper(weighted=True)
_OFFER_LANES = make_offer_lanes(score, is_deviance=True)


class Entropy(Criterion):
    sums = Sums.CLASS_WEIGHTS
    describe = classes.make_describe(_class_loss)
    buckets = additive.bucket_callbacks(
        score,
        bound=classes.make_bound(score, is_deviance=True),
        is_deviance=True,
        subsets=all_subsets.BY_MOVES,
    )
    impurity_per_loss = 1.0 / math.log(2.0)

    def sweeper(self, rules: Rules) -> Sweeper:
        sweeper = poisson.BUCKET_SWEEPER
        if rules.n_outputs == 1 and rules.most_repeats and not len(rules.monotonic):
            if not rules.weighted:
                sweeper = _SWEEPER
            elif rules.n_classes > 2:  # two are quicker to score than a weight is to count out
                sweeper = _REPEATS_SWEEPER
        return with_lanes(sweeper, _OFFER_LANES, rules)

    def held_out_loss(self, value: np.ndarray) -> RowLoss:
        def log_loss(nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
            return -np.log(np.maximum(classes.share_of_label(value, nodes, y), _LEAST_SHARE))

        return log_loss
