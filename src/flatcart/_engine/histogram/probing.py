"""Looking into intervals: one pass over a node's rows fetches their cells or refines them.

A *hit* is a row whose bin holds an interval, joined to that interval's number.
"""

from typing import NamedTuple

import numpy as np

from flatcart._engine.data import AHEAD, Targets, cell_address, dense_cell, prefetch_targets
from flatcart._engine.histogram.encoding import column_of
from flatcart._engine.histogram.records import BEGIN, END, N_FINER, Batch, Findings, Intervals, Rows
from flatcart._engine.jit.claims import Claims, claimed
from flatcart._engine.jit.decorators import helper, inlined, kernel
from flatcart._engine.jit.intrinsics import (
    address_in,
    high_half,
    join_halves,
    larger,
    low_half,
    prefetch,
    shift_right,
    smaller,
)
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.rules.buckets import add_row
from flatcart._engine.rules.records import Rules
from flatcart._engine.sorting import steps_from_zero

make_hit, interval_of, row_of = join_halves, high_half, low_half
_NO_INTERVAL = -1
_FETCHING_COST = 20  # nanoseconds a cell
_RUNS_A_THREAD = 2
_HALF = N_FINER // 2
_CHUNK = 2048  # rows whose hits are collected at a time, so that their cells can be prefetched
_HITS_AHEAD = 128  # a hit takes far less time than a row, and its cell is seldom in any cache


@struct
class Probe(NamedTuple):
    batch: Batch
    intervals: Intervals  # in order of node, bucket and value
    runs: Ints  # where runs of one node's intervals begin, and the last one ends
    turns: Ints  # the runs, longest first
    found: Findings


@struct
class Prober(NamedTuple):
    """One thread's memory."""

    interval_in: Indices  # by bucket: the first interval of the run in hand, or `_NO_INTERVAL`
    features: Indices  # that have one
    hits: Ints


def make_prober(n_buckets: int, n_features: int) -> Prober:
    return Prober(
        interval_in=np.full(n_buckets, _NO_INTERVAL, np.int32),
        features=np.empty(n_features, np.int32),
        hits=np.empty(2 * _CHUNK, np.int64),
    )


def make_findings(rules: Rules, targets: Targets, intervals: np.ndarray) -> Findings:
    refines = intervals["refines"]
    n_cells, n_refined = int(intervals["count"][~refines].sum()), np.count_nonzero(refines)
    return Findings(
        filled=np.zeros(len(intervals), np.int64),
        values=np.empty(n_cells),
        targets=targets.blank(n_cells),
        buckets=np.zeros((n_refined, N_FINER, rules.width)),
        lows=np.full((n_refined, N_FINER), np.inf),
        highs=np.full((n_refined, N_FINER), -np.inf),
    )


@inlined
def finer_bin(low: float, high: float, value: float) -> int:
    if low < 0.0 < high:  # nearly all floats lie nearer to 0 than any value, so cut evenly, once
        share = value / (-low if value < 0.0 else high)
        return (_HALF + int(share * (_HALF - 0.5)) - (value < 0.0)) & (N_FINER - 1)
    first = steps_from_zero(low)  # cutting by steps ends in a few rounds however values are spread
    span, offset = steps_from_zero(high) - first, steps_from_zero(value) - first
    dropped = 0 if 0 < span < 2**52 else 12  # too many to count in a float, or even in an integer
    finer = int(shift_right(offset, dropped) * ((N_FINER - 0.5) / shift_right(span, dropped)))
    return finer & (N_FINER - 1)  # in range even if X is changed under us


@inlined
def widen(lows: Floats, highs: Floats, finer: int, value: float) -> None:
    lows[finer], highs[finer] = smaller(value, lows[finer]), larger(value, highs[finer])


@inlined
def _fetch_cell(rows: Rows, row: int, value: float, found: Findings, cell: int) -> None:
    targets, cells = rows.targets, found.targets
    found.values[cell] = value
    for output in range(rows.rules.n_outputs):
        if len(targets.y):
            cells.y[cell, output] = targets.y[row, output]
        else:
            cells.labels[cell, output] = targets.labels[row, output]
    if len(targets.weight):
        cells.weight[cell] = targets.weight[row]


@inlined
def _fetch_hits(rows: Rows, probe: Probe, hits: Ints) -> int:
    """Keep and count those that lie in an interval to be refined, now with that very one.

    Once a bin has been refined, its intervals are several, and no longer fill it.
    """
    X, intervals, found, n_kept = rows.table.X, probe.intervals, probe.found, 0
    for i in range(-_HITS_AHEAD, len(hits)):
        if i + _HITS_AHEAD < len(hits):
            ahead = hits[i + _HITS_AHEAD]
            prefetch(cell_address(X, row_of(ahead), intervals[interval_of(ahead)].feature))
            prefetch_targets(rows.targets, row_of(ahead))
        if i < 0:
            continue
        row, at = row_of(hits[i]), interval_of(hits[i])
        value, n_later = dense_cell(X, row, intervals[at].feature), intervals[at].n_in_bucket
        while n_later > 1:
            half = n_later >> 1
            at += half * (intervals[at + half].low <= value)
            n_later -= half
        interval = intervals[at]
        is_inside = (interval.low <= value) & (value <= interval.high)
        if interval.refines:
            hits[n_kept] = make_hit(at, row)
            n_kept += is_inside
            finer = interval.slot * N_FINER + finer_bin(interval.low, interval.high, value)
            prefetch(address_in(found.buckets[0], finer))
            prefetch(address_in(found.lows[0], finer))
            prefetch(address_in(found.highs[0], finer))
        elif is_inside and found.filled[at] < interval.count:  # holds unless X is changed under us
            _fetch_cell(rows, row, value, found, interval.slot + found.filled[at])
            found.filled[at] += 1
    return n_kept


@helper
def _take_hits(rows: Rows, probe: Probe, hits: Ints, centres: Floats) -> None:
    found = probe.found
    for i in range(_fetch_hits(rows, probe, hits)):
        row, interval = row_of(hits[i]), probe.intervals[interval_of(hits[i])]
        value = dense_cell(rows.table.X, row, interval.feature)
        slot, finer = interval.slot, finer_bin(interval.low, interval.high, value)
        add_row(rows.rules, rows.targets, row, centres, found.buckets[slot, finer])
        widen(found.lows[slot], found.highs[slot], finer, value)


@kernel
def cut_runs(batch: Batch, intervals: Intervals, n_threads: int, runs: Ints, costs: Ints) -> int:
    """Cut the intervals into the runs that threads claim, and count those.

    A node with too many cells for one thread is cut between its buckets. Each of its runs reads
    all of the node's codes again, but no cell twice.
    """
    share = 0
    for i in range(len(intervals)):
        share += _FETCHING_COST * intervals[i].count
    share //= _RUNS_A_THREAD * n_threads if n_threads > 1 else 1
    n_runs = fetching = 0
    for i in range(len(intervals)):
        interval, previous = intervals[i], intervals[larger(i - 1, 0)]
        reading = batch.nodes[interval.place].count  # a nanosecond a row
        is_new_feature = interval.feature != previous.feature
        # A cut within a feature reads that twice, so there each thread gets only one run.
        most = share if is_new_feature else larger(_RUNS_A_THREAD * share, reading // 4)
        if (
            i == 0
            or interval.place != previous.place
            or (fetching > most and interval.bucket != previous.bucket)
        ):
            runs[n_runs], costs[n_runs], fetching = i, reading, 0
            n_runs += 1
        elif is_new_feature:
            costs[n_runs - 1] += reading
        fetching += _FETCHING_COST * interval.count
        costs[n_runs - 1] += _FETCHING_COST * interval.count
    runs[n_runs] = len(intervals)
    return n_runs


@inlined
def _index_run(intervals: Intervals, first: int, end: int, prober: Prober) -> int:
    """Note the buckets and the features that these intervals lie in, and count the features."""
    n_features = 0
    for i in range(first, end):
        if i == first or intervals[i].bucket != intervals[i - 1].bucket:
            prober.interval_in[intervals[i].bucket] = i
        if i == first or intervals[i].feature != intervals[i - 1].feature:
            prober.features[n_features] = intervals[i].feature
            n_features += 1
    return n_features


@inlined
def _probe_rows(
    rows: Rows, probe: Probe, prober: Prober, order: Indices, features: Indices, centres: Floats
) -> None:
    hits, n_hits = prober.hits, 0
    for begin in range(0, len(order), _CHUNK):
        end = smaller(begin + _CHUNK, len(order))
        for turn in range(len(features)):
            column, step = column_of(rows.table, features[turn])
            interval_in = prober.interval_in[rows.table.bins.offsets[features[turn]] :]
            for i in range(begin, end):
                if step > 1 and turn == 0 and i + 2 * AHEAD < len(order):
                    prefetch(address_in(column, order[i + 2 * AHEAD] * step))
                row = order[i]
                interval = interval_in[column[row * step]]
                hits[n_hits] = make_hit(interval, row)
                n_hits += interval >= 0
            if n_hits >= _CHUNK:
                _take_hits(rows, probe, hits[:n_hits], centres)
                n_hits = 0
    _take_hits(rows, probe, hits[:n_hits], centres)


@kernel
def probe_runs(claims: Claims, rows: Rows, probe: Probe, prober: Prober) -> None:
    """Fill the findings. An item is a run."""
    intervals = probe.intervals
    for item in claimed(claims):
        run = probe.turns[item]
        first, end = probe.runs[run], probe.runs[run + 1]
        place = intervals[first].place
        span = rows.spans[probe.batch.nodes[place].number]
        features = prober.features[: _index_run(intervals, first, end, prober)]
        order = rows.order[span[BEGIN] : span[END]]
        _probe_rows(rows, probe, prober, order, features, probe.batch.centres[place])
        for i in range(first, end):
            prober.interval_in[intervals[i].bucket] = _NO_INTERVAL
