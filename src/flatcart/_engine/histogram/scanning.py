"""Searching a run of buckets in order, be they bins, finer bins or single values."""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.histogram.records import (
    ABOVE,
    BELOW,
    MISSING,
    N_OUTSIDE,
    Interval,
    Intervals,
    Search,
)
from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import copy, larger
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.vectors import QUAD, load_quad, plus_quad, store_quad
from flatcart._engine.jit.views import Floats, Floats2, Floats3, Indices, Ints, Ints2
from flatcart._engine.rules.buckets import add_buckets, subtract_buckets
from flatcart._engine.rules.choice import has_room, offer
from flatcart._engine.rules.criterion import Thirds, call_bound, call_gain
from flatcart._engine.rules.levels import Levels
from flatcart._engine.rules.records import COUNT, WEIGHT, Rules
from flatcart._engine.sorting import Sorter, make_sorter

_N_PARTS = 8  # a run is first cut into this many parts, then each is halved while its bound holds
_MOST_HALVINGS = 32
OWN_BUCKETS = -1


@struct
class Scanner(NamedTuple):
    """One thread's memory, and the intervals it has found."""

    prefix: Floats2  # the rows left of each boundary between buckets
    suffix: Floats2  # and those right of it
    bounds: Floats  # by bucket
    ranges: Ints2  # a stack of the ranges of buckets that are still to be bounded
    inside: Floats
    with_missing: Floats
    only_missing: Floats2  # what lies outside a feature's bins
    cell_buckets: Floats2
    cells: Ints
    features: Indices  # 0, 1, 2 and so on, except while a node draws from them
    sorter: Sorter
    levels: Levels
    n_found: Ints
    intervals: Intervals
    outsides: Floats3  # by interval


def make_scanner(rules: Rules, longest_run: int, levels: Levels, room: int) -> Scanner:
    width = rules.width
    return Scanner(
        prefix=np.empty((longest_run + 1, width)),
        suffix=np.empty((longest_run + 1, width)),
        bounds=np.empty(longest_run),
        ranges=np.empty((_N_PARTS + _MOST_HALVINGS, 2), np.int64),
        inside=np.empty(width),
        with_missing=np.empty(width),
        only_missing=np.zeros((N_OUTSIDE, width)),
        cell_buckets=np.empty((longest_run, width)),
        cells=np.empty(longest_run, np.int64),
        features=np.arange(len(rules.n_levels), dtype=np.int32),
        sorter=make_sorter(longest_run),
        levels=levels,
        n_found=np.zeros(1, np.int64),
        intervals=np.empty(room, Interval.dtype),
        outsides=np.empty((room, N_OUTSIDE, width)),
    )


class BucketRun(NamedTuple):
    """Buckets of one node, in the order of one feature."""

    place: int  # of the node in its batch
    feature: int
    buckets: Floats2
    lows: Floats
    highs: Floats
    outside: Floats2  # the node's other rows


@helper
def _accumulate(scanner: Scanner, buckets: Floats2, below: Floats, above: Floats) -> None:
    """Sum from both ends, since a total less a prefix would lose a light side's digits."""
    prefix, suffix, n = scanner.prefix, scanner.suffix, len(buckets)
    for slot in range(0, len(below), QUAD):
        left, right = load_quad(below, slot), load_quad(above, slot)
        for i in range(n):
            store_quad(prefix[i], slot, left)
            store_quad(suffix[n - i], slot, right)
            left = plus_quad(buckets[i], slot, left)
            right = plus_quad(buckets[n - 1 - i], slot, right)
        store_quad(prefix[n], slot, left)
        store_quad(suffix[0], slot, right)


@inlined
def _bound(search: Search, scanner: Scanner, run: BucketRun, begin: int, end: int) -> float:
    """The most that a cut within `run.buckets[begin:end]` can gain."""
    prefix, suffix, batch = scanner.prefix, scanner.suffix, search.batch
    inside = run.buckets[begin]
    if end > begin + 1:
        inside = scanner.inside
        if prefix[end, WEIGHT] < suffix[begin, WEIGHT]:  # the lighter sums lose fewer digits
            subtract_buckets(inside, prefix[end], prefix[begin])
        else:
            subtract_buckets(inside, suffix[begin], suffix[end])
    thirds = Thirds(below=prefix[begin], inside=inside, above=suffix[end])
    magnitude, floor = batch.plans[run.place].magnitude, batch.nodes[run.place].floor
    return call_bound(
        search.bound, search.rules, batch.summaries[run.place], thirds, magnitude, floor
    )


@helper
def _offer_boundary(
    search: Search, scanner: Scanner, run: BucketRun, boundary: int, missing_left: bool
) -> None:
    """Offer the cut before `run.buckets[boundary]`. Some bucket on each side of it has rows."""
    node, summary = search.batch.nodes[run.place], search.batch.summaries[run.place]
    prefix, left, right = scanner.prefix, scanner.prefix[boundary], scanner.suffix[boundary]
    gain = call_gain(search.gain, search.rules, node, summary, run.feature, left, right)
    if gain >= node.floor:
        before, after = boundary - 1, boundary
        while prefix[before, COUNT] == left[COUNT]:
            before -= 1
        while prefix[after + 1, COUNT] == left[COUNT]:
            after += 1
        cut = search.cuts[run.place, run.feature]
        if offer(node, cut, gain, run.highs[before], missing_left):
            cut.below, cut.above = run.highs[before], run.lows[after]


@inlined
def _may_hold_a_cut(rules: Rules, scanner: Scanner, run: BucketRun, begin: int, end: int) -> bool:
    prefix, suffix = scanner.prefix, scanner.suffix
    return (
        prefix[end, COUNT] - prefix[begin, COUNT] >= 2.0
        and (end > begin + 1 or run.lows[begin] != run.highs[begin])
        and has_room(rules, prefix[end, COUNT], prefix[end, WEIGHT])
        and has_room(rules, suffix[begin, COUNT], suffix[begin, WEIGHT])
    )


@inlined
def _branch_and_bound(search: Search, scanner: Scanner, run: BucketRun, missing_left: bool) -> None:
    """Halve the stacked parts while their bound reaches the floor, down to single buckets."""
    node, prefix, ranges = search.batch.nodes[run.place], scanner.prefix, scanner.ranges
    n_stacked = _N_PARTS
    while n_stacked:
        n_stacked -= 1
        begin, end = ranges[n_stacked, 0], ranges[n_stacked, 1]
        if not _may_hold_a_cut(search.rules, scanner, run, begin, end):
            continue
        bound = _bound(search, scanner, run, begin, end)
        if bound < node.floor:
            continue
        if end == begin + 1:
            scanner.bounds[begin] = larger(scanner.bounds[begin], bound)
            continue
        middle = (begin + end) >> 1
        if prefix[begin, COUNT] < prefix[middle, COUNT] < prefix[end, COUNT]:
            _offer_boundary(search, scanner, run, middle, missing_left)
        ranges[n_stacked, 1] = middle
        ranges[n_stacked + 1, 0], ranges[n_stacked + 1, 1] = middle, end
        n_stacked += 2


@helper
def scan(search: Search, scanner: Scanner, run: BucketRun, is_thorough: bool) -> None:
    """Offer the cuts between buckets that can win, and bound those inside in `scanner.bounds`.

    A scan that is not thorough only tries a few cuts, to raise the floor.
    """
    prefix, outside, n = scanner.prefix, run.outside, len(run.buckets)
    for i in range(n if is_thorough else 0):
        scanner.bounds[i] = -math.inf
    for side in range(2 if outside[MISSING, COUNT] > 0.0 else 1):
        missing_left, with_missing = side == 1, scanner.with_missing
        add_buckets(with_missing, outside[BELOW if missing_left else ABOVE], outside[MISSING])
        if missing_left:
            _accumulate(scanner, run.buckets, with_missing, outside[ABOVE])
        else:
            _accumulate(scanner, run.buckets, outside[BELOW], with_missing)
        for part in range(_N_PARTS):
            begin, end = part * n // _N_PARTS, (part + 1) * n // _N_PARTS
            if prefix[0, COUNT] < prefix[begin, COUNT] < prefix[end, COUNT]:
                _offer_boundary(search, scanner, run, begin, missing_left)
            scanner.ranges[part, 0], scanner.ranges[part, 1] = begin, end
        if is_thorough:
            _branch_and_bound(search, scanner, run, missing_left)


@helper
def keep_intervals(search: Search, scanner: Scanner, run: BucketRun, bucket: int) -> None:
    """After a thorough scan, note the run's buckets that may hide the best cut.

    They all lie within one `bucket` of the histogram, or are a feature's `OWN_BUCKETS`.
    """
    floor = search.batch.nodes[run.place].floor
    sums_include_missing = run.outside[MISSING, COUNT] > 0.0
    for i in range(len(run.buckets)):
        if scanner.bounds[i] < floor:
            continue
        if sums_include_missing:
            _accumulate(scanner, run.buckets, run.outside[BELOW], run.outside[ABOVE])
            sums_include_missing = False
        interval, outside = (
            scanner.intervals[scanner.n_found[0]],
            scanner.outsides[scanner.n_found[0]],
        )
        scanner.n_found[0] += 1
        interval.place, interval.feature, interval.bound = run.place, run.feature, scanner.bounds[i]
        interval.bucket = search.bins.offsets[run.feature] + i if bucket == OWN_BUCKETS else bucket
        interval.low, interval.high = run.lows[i], run.highs[i]
        interval.count = int(run.buckets[i, COUNT])
        copy(outside[BELOW], scanner.prefix[i])
        copy(outside[ABOVE], scanner.suffix[i + 1])
        copy(outside[MISSING], run.outside[MISSING])
