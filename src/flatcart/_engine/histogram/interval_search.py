"""Deciding from what the intervals held."""

import math
from typing import NamedTuple

from flatcart._engine.histogram.probing import finer_bin, widen
from flatcart._engine.histogram.records import (
    ABOVE,
    N_FINER,
    Findings,
    Interval,
    Intervals,
    Search,
)
from flatcart._engine.histogram.scanning import BucketRun, Scanner, keep_intervals, scan
from flatcart._engine.jit.claims import Claims, claimed
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import clear, copy
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Floats, Floats2, Floats3, Ints
from flatcart._engine.rules.buckets import add_row
from flatcart._engine.sorting import sort

_WORTH_NARROWING = 2 * N_FINER  # cells; fewer are sorted at once


@struct
class Probed(NamedTuple):
    intervals: Intervals
    outsides: Floats3
    starts: Ints  # where each node's intervals begin, and the last one's end
    found: Findings


@inlined
def _run_in(
    interval: Interval, outside: Floats2, buckets: Floats2, lows: Floats, highs: Floats
) -> BucketRun:
    place, feature = interval.place, interval.feature
    return BucketRun(
        place=place, feature=feature, buckets=buckets, lows=lows, highs=highs, outside=outside
    )


@inlined
def _narrow(
    search: Search, scanner: Scanner, interval: Interval, outside: Floats2, found: Findings
) -> None:
    """Refine fetched cells, and shrink the interval to those that are still worth sorting."""
    buckets, finer_bins = scanner.cell_buckets[:N_FINER], scanner.cells
    lows, highs = scanner.sorter.values, scanner.sorter.ordered
    clear(buckets)
    for finer in range(N_FINER):
        lows[finer], highs[finer] = math.inf, -math.inf
    low, high, centres = interval.low, interval.high, search.batch.centres[interval.place]
    values = found.values[interval.slot : interval.slot + interval.count]
    for i in range(len(values)):
        finer_bins[i] = finer_bin(low, high, values[i])
    for i in range(len(values)):
        add_row(search.rules, found.targets, interval.slot + i, centres, buckets[finer_bins[i]])
        widen(lows, highs, finer_bins[i], values[i])

    run, first = _run_in(interval, outside, buckets, lows, highs), scanner.n_found[0]
    scan(search, scanner, run, is_thorough=True)
    keep_intervals(search, scanner, run, interval.bucket)
    last = scanner.n_found[0] - 1
    scanner.n_found[0] = first  # these are not for a later round, but become the interval itself
    if last < first:
        interval.bound = -math.inf
        return
    interval.low, interval.high = scanner.intervals[first].low, scanner.intervals[last].high
    interval.bound = math.inf
    copy(outside, scanner.outsides[first])
    copy(outside[ABOVE], scanner.outsides[last, ABOVE])


@inlined
def _scan_cells(
    search: Search, scanner: Scanner, interval: Interval, outside: Floats2, found: Findings
) -> None:
    """Scan the cells within the interval in order, one bucket for each value."""
    sorter, buckets, cells, size = scanner.sorter, scanner.cell_buckets, scanner.cells, 0
    for cell in range(interval.slot, interval.slot + interval.count):
        value = found.values[cell]
        sorter.values[size], cells[size] = value, cell
        size += (interval.low <= value) & (value <= interval.high)
    sort(sorter, size)
    clear(buckets[:size])
    distinct, centres, n = sorter.values, search.batch.centres[interval.place], 0
    for i in range(size):
        n += i == 0 or sorter.ordered[i] != sorter.ordered[i - 1]
        distinct[n - 1] = sorter.ordered[i]
        add_row(search.rules, found.targets, cells[sorter.order[i]], centres, buckets[n - 1])
    run = _run_in(interval, outside, buckets[:n], distinct, distinct)
    scan(search, scanner, run, is_thorough=True)


@kernel
def search_intervals(claims: Claims, search: Search, scanner: Scanner, probed: Probed) -> None:
    """An item is one node's intervals. Refined ones may leave narrower ones for a later round."""
    intervals, outsides, found = probed.intervals, probed.outsides, probed.found
    for item in claimed(claims):
        first, end = probed.starts[item], probed.starts[item + 1]
        node = search.batch.nodes[intervals[first].place]
        for i in range(first, end):
            interval, slot = intervals[i], intervals[i].slot
            if interval.bound < node.floor:
                continue
            if interval.refines:
                buckets, lows, highs = found.buckets[slot], found.lows[slot], found.highs[slot]
                run = _run_in(interval, outsides[i], buckets, lows, highs)
                scan(search, scanner, run, is_thorough=True)
                keep_intervals(search, scanner, run, interval.bucket)
            elif interval.count > _WORTH_NARROWING:
                _narrow(search, scanner, interval, outsides[i], found)
        for i in range(
            first, end
        ):  # only now, when the floor is as high as it gets without sorting
            if intervals[i].bound >= node.floor and not intervals[i].refines:
                _scan_cells(search, scanner, intervals[i], outsides[i], found)
