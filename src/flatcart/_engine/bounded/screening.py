"""Deciding from histograms: the best cuts between bins, and the windows that remain."""

import math

from flatcart._engine.bounded.records import (
    MISSING,
    Search,
)
from flatcart._engine.bounded.scanning import Scanner, keep_windows, scan
from flatcart._engine.jit.intrinsics import call, copy, fetch_add, larger
from flatcart._engine.jit.kernels import inlined, kernel
from flatcart._engine.jit.vectors import load_quad, minus_quad, store_quad
from flatcart._engine.jit.views import Floats2, Floats3, Ints
from flatcart._engine.rules.choice import draw_feature, legal_gain, offer, reset, restore_deck
from flatcart._engine.rules.growth import NO_FLOOR
from flatcart._engine.rules.records import COUNT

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
