"""Searching a run of buckets in order, be they bins, finer bins or single values."""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.bounded.bounds import bound_classes, bound_means
from flatcart._engine.bounded.records import ABOVE, BELOW, MISSING, Search, Window, Windows
from flatcart._engine.jit.intrinsics import copy, larger
from flatcart._engine.jit.kernels import helper
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.vectors import load_quad, minus_quad, plus_quad, store_quad
from flatcart._engine.jit.views import Floats, Floats2, Floats3, Indices, Ints
from flatcart._engine.rules.choice import has_room, legal_gain, offer
from flatcart._engine.rules.levels import Levels, make_levels
from flatcart._engine.rules.records import COUNT, WEIGHT, Rules
from flatcart._engine.rules.scoring import is_logarithmic
from flatcart._engine.rules.summaries import add_buckets
from flatcart._engine.sorting import Sorter, make_sorter

_PARTS = 8  # a run is first cut into this many parts, then each is halved while its bound holds


@struct
class Scanner(NamedTuple):
    """One thread's scratch memory, and the windows it has found."""

    prefix: Floats2  # the rows left of each boundary
    suffix: Floats2
    bounds: Floats
    ranges: Ints
    spare: Floats2
    context: Floats2
    cell_buckets: Floats2
    cells: Ints
    deck: Indices
    sorter: Sorter
    levels: Levels
    n_found: Ints
    windows: Windows
    contexts: Floats3


def make_scanner(rules: Rules, longest_run: int, most_levels: int, room: int) -> Scanner:
    width = rules.width
    return Scanner(
        np.empty((longest_run + 1, width)),
        np.empty((longest_run + 1, width)),
        np.empty(longest_run),
        np.empty(2 * (_PARTS + 32), np.int64),
        np.empty((2, width)),
        np.zeros((3, width)),
        np.empty((longest_run, width)),
        np.empty(longest_run, np.int64),
        np.arange(len(rules.n_levels), dtype=np.int32),
        make_sorter(longest_run),
        make_levels(most_levels, width, rules.n_columns),
        np.zeros(1, np.int64),
        np.empty(room, Window.dtype),
        np.empty((room, 3, width)),
    )


@helper
def _accumulate(scanner: Scanner, buckets: Floats2, below: Floats, above: Floats) -> None:
    """Sum from both ends, since a total less a prefix would lose a light side's digits."""
    prefix, suffix, n = scanner.prefix, scanner.suffix, len(buckets)
    for slot in range(0, len(below), 4):
        left, right = load_quad(below, slot), load_quad(above, slot)
        for i in range(n):
            store_quad(prefix[i], slot, left)
            store_quad(suffix[n - i], slot, right)
            left = plus_quad(buckets[i], slot, left)
            right = plus_quad(buckets[n - 1 - i], slot, right)
        store_quad(prefix[n], slot, left)
        store_quad(suffix[0], slot, right)


@helper
def _bound(
    search: Search, scanner: Scanner, index: int, buckets: Floats2, begin: int, end: int
) -> float:
    """The most that a cut within `buckets[begin:end]` can gain."""
    rules, prefix, suffix, inside = search.rules, scanner.prefix, scanner.suffix, buckets[begin]
    if end > begin + 1:
        inside = scanner.spare[0]
        from_left = prefix[end, WEIGHT] < suffix[begin, WEIGHT]
        more, less = (prefix[end], prefix[begin]) if from_left else (suffix[begin], suffix[end])
        for slot in range(0, len(inside), 4):
            store_quad(inside, slot, minus_quad(more, slot, load_quad(less, slot)))
    summary, below, above = search.batch.summaries[index], prefix[begin], suffix[end]
    rough, magnitude = True, search.batch.plans[index].magnitude
    while True:
        if rules.classifies:
            bound = bound_classes(rules, summary, below, inside, above, rough)
        else:
            bound = bound_means(rules, summary, below, inside, above, magnitude, rough)
        if not (rough & is_logarithmic(rules)) or bound < search.batch.sites[index].floor:
            return bound
        rough = False


@helper
def _offer_boundary(
    search: Search,
    scanner: Scanner,
    index: int,
    feature: int,
    lows: Floats,
    highs: Floats,
    boundary: int,
    missing_left: bool,
) -> None:
    prefix, site, cut = scanner.prefix, search.batch.sites[index], search.cuts[index, feature]
    left, right = prefix[boundary], scanner.suffix[boundary]
    gain = legal_gain(search.rules, site, search.batch.summaries[index], feature, left, right)
    if gain >= site.floor:
        before, after = boundary - 1, boundary
        while prefix[before, COUNT] == left[COUNT]:
            before -= 1
        while prefix[after + 1, COUNT] == left[COUNT]:
            after += 1
        if offer(site, cut, gain, highs[before], missing_left):
            cut.below, cut.above = highs[before], lows[after]


@helper
def scan(
    search: Search,
    scanner: Scanner,
    index: int,
    feature: int,
    buckets: Floats2,
    lows: Floats,
    highs: Floats,
    context: Floats2,
    skims: bool,
) -> None:
    """Offer the cuts between buckets that can win, and bound those inside in `scanner.bounds`.

    Skimming only tries a few cuts, to raise the floor.
    """
    rules, site, n = search.rules, search.batch.sites[index], len(buckets)
    prefix, suffix, ranges, seeded = (
        scanner.prefix,
        scanner.suffix,
        scanner.ranges,
        scanner.spare[1],
    )
    for i in range(0 if skims else n):
        scanner.bounds[i] = -math.inf
    for side in range(1 + (context[MISSING, COUNT] > 0.0)):
        missing_left = side == 1
        add_buckets(seeded, context[BELOW if missing_left else ABOVE], context[MISSING])
        below, above = (seeded, context[ABOVE]) if missing_left else (context[BELOW], seeded)
        _accumulate(scanner, buckets, below, above)
        top = 0
        for part in range(_PARTS):
            begin, end = part * n // _PARTS, (part + 1) * n // _PARTS
            if prefix[0, COUNT] < prefix[begin, COUNT] < prefix[end, COUNT]:
                _offer_boundary(search, scanner, index, feature, lows, highs, begin, missing_left)
            ranges[top], ranges[top + 1] = begin, end
            top += 0 if skims else 2
        while top:
            top -= 2
            begin, end = ranges[top], ranges[top + 1]
            if (
                prefix[end, COUNT] - prefix[begin, COUNT] < 2.0
                or (end == begin + 1 and lows[begin] == highs[begin])
                or not has_room(rules, prefix[end, COUNT], prefix[end, WEIGHT])
                or not has_room(rules, suffix[begin, COUNT], suffix[begin, WEIGHT])
            ):
                continue
            bound = _bound(search, scanner, index, buckets, begin, end)
            if bound < site.floor:
                continue
            if end == begin + 1:
                scanner.bounds[begin] = larger(scanner.bounds[begin], bound)
                continue
            middle = (begin + end) >> 1
            if prefix[begin, COUNT] < prefix[middle, COUNT] < prefix[end, COUNT]:
                _offer_boundary(search, scanner, index, feature, lows, highs, middle, missing_left)
            ranges[top + 1], ranges[top + 2], ranges[top + 3] = middle, middle, end
            top += 4


@helper
def keep_windows(
    search: Search,
    scanner: Scanner,
    index: int,
    feature: int,
    buckets: Floats2,
    lows: Floats,
    highs: Floats,
    context: Floats2,
    bucket: int,
) -> None:
    """After a scan, note the buckets that may hide the best cut.

    They lie within `bucket` of the histogram, or, if that is -1, are the feature's bins themselves.
    """
    floor, has_missing = search.batch.sites[index].floor, context[MISSING, COUNT] > 0.0
    for i in range(len(buckets)):
        if scanner.bounds[i] < floor:
            continue
        if has_missing:
            _accumulate(scanner, buckets, context[BELOW], context[ABOVE])
            has_missing = False
        window, outside = scanner.windows[scanner.n_found[0]], scanner.contexts[scanner.n_found[0]]
        scanner.n_found[0] += 1
        window.site, window.feature, window.bound = index, feature, scanner.bounds[i]
        window.bucket = bucket if bucket >= 0 else search.bins.offsets[feature] + i
        window.low, window.high, window.count = lows[i], highs[i], int(buckets[i, COUNT])
        copy(outside[BELOW], scanner.prefix[i])
        copy(outside[ABOVE], scanner.suffix[i + 1])
        copy(outside[MISSING], context[MISSING])
