"""Deciding from histograms, and then from what their windows held."""

import math

from flatcart._engine.bounded.records import (
    MISSING,
    Findings,
    Search,
    Windows,
)
from flatcart._engine.bounded.scanning import Scanner, keep_windows, scan
from flatcart._engine.jit.intrinsics import (
    call,
    clear,
    copy,
    fetch_add,
    larger,
    load_quad,
    minus_quad,
    store_quad,
)
from flatcart._engine.jit.kernels import inlined, kernel
from flatcart._engine.jit.views import Floats2, Floats3, Ints
from flatcart._engine.rules.choice import draw_feature, legal_gain, offer, reset, restore_deck
from flatcart._engine.rules.growth import NO_FLOOR
from flatcart._engine.rules.records import COUNT
from flatcart._engine.rules.summaries import add_row
from flatcart._engine.sorting import sort

DONE, FULL = range(2)  # a kernel that is full of windows is emptied and called again


@inlined
def _subtract(histogram: Floats2, parent: Floats2, sibling: Floats2) -> None:
    for bucket in range(len(histogram)):
        for slot in range(0, len(histogram[bucket]), 4):
            rest = minus_quad(parent[bucket], slot, load_quad(sibling[bucket], slot))
            store_quad(histogram[bucket], slot, rest)


@inlined
def _screen_numbers(
    search: Search, scanner: Scanner, index: int, feature: int, skims: bool
) -> None:
    bins, context = search.bins, scanner.context
    first, last = bins.offsets[feature], bins.offsets[feature + 1] - 1
    buckets, missing = search.histograms[index][first:last], search.histograms[index, last]
    lows, highs = bins.lows[first:last], bins.highs[first:last]
    copy(context[MISSING], missing)
    scan(search, scanner, index, feature, buckets, lows, highs, context, skims)
    if not skims:
        keep_windows(search, scanner, index, feature, buckets, lows, highs, context, -1)
    elif missing[COUNT]:
        # The last sums were taken with the missing values on the left.
        site, cut = search.batch.sites[index], search.cuts[index, feature]
        summary, present = search.batch.summaries[index], scanner.suffix[0]
        gain = legal_gain(search.rules, site, summary, feature, present, missing)
        if offer(site, cut, gain, math.inf, False):
            cut.below = cut.above = math.inf


@kernel
def screen(
    claims: Ints,
    search: Search,
    scanner: Scanner,
    turns: Ints,
    parents: Floats3,
    screen_levels: int,
) -> int:
    """Find the best cuts between bins for the sites in `turns`, and the windows that remain."""
    rules, deck, n_features = search.rules, scanner.deck, len(scanner.deck)
    draws = rules.max_features < n_features
    while scanner.n_found[0] + len(search.bins.lows) <= len(scanner.windows):
        item = fetch_add(claims, 1)
        if item >= len(turns):
            return DONE
        index, n_before = turns[item], scanner.n_found[0]
        site, plan = search.batch.sites[index], search.batch.plans[index]
        if plan.n_drawn == 0:
            for feature in range(n_features):
                reset(search.cuts[index, feature])
            if plan.parent >= 0:
                sibling = search.histograms[index + plan.sibling]
                _subtract(search.histograms[index], parents[plan.parent], sibling)
        for turn in range(plan.n_drawn if draws else 0):
            draw_feature(site, deck, turn)
        while (
            plan.n_drawn < n_features and site.floor == NO_FLOOR and scanner.n_found[0] == n_before
        ):
            first, plan.n_drawn = plan.n_drawn, larger(rules.max_features, plan.n_drawn + 1)
            for skims in (True, False):
                for turn in range(first, plan.n_drawn):
                    feature = draw_feature(site, deck, turn) if draws and skims else deck[turn]
                    if not rules.n_levels[feature]:
                        _screen_numbers(search, scanner, index, feature, skims)
                    elif skims:
                        call(screen_levels, search, scanner.levels, index, int(feature))
        restore_deck(site, deck, plan.n_drawn if draws else 0)
    return FULL


@inlined
def _bucket_cells(
    search: Search, scanner: Scanner, index: int, found: Findings, first: int, count: int
) -> int:
    """Sum a window's cells into one bucket for each value, and count those."""
    sorter, buckets, n = scanner.sorter, scanner.cell_buckets, 0
    copy(sorter.values, found.values[first : first + count])
    sort(sorter, count)
    clear(buckets[:count])
    for i in range(count):
        n += i == 0 or sorter.ordered[i] != sorter.ordered[i - 1]
        sorter.values[n - 1] = sorter.ordered[i]
        cell = first + sorter.order[i]
        add_row(search.rules, found.targets, cell, search.batch.frames[index], buckets[n - 1])
    return n


@kernel
def settle(
    claims: Ints,
    search: Search,
    scanner: Scanner,
    starts: Ints,
    windows: Windows,
    contexts: Floats3,
    found: Findings,
) -> int:
    """Scan what was found in each site's windows. Refined ones may leave narrower windows."""
    while True:
        item = fetch_add(claims, 1)
        if item >= len(starts) - 1:
            return DONE
        for i in range(starts[item], starts[item + 1]):
            window, context = windows[i], contexts[i]
            index, feature, slot = window.site, window.feature, window.slot
            if window.bound < search.batch.sites[index].floor:
                continue
            if window.refines:
                buckets, lows, highs = found.buckets[slot], found.lows[slot], found.highs[slot]
            else:
                n = _bucket_cells(search, scanner, index, found, slot, window.count)
                buckets, lows = scanner.cell_buckets[:n], scanner.sorter.values[:n]
                highs = lows
            scan(search, scanner, index, feature, buckets, lows, highs, context, False)
            if window.refines:
                bucket = window.bucket
                keep_windows(search, scanner, index, feature, buckets, lows, highs, context, bucket)
