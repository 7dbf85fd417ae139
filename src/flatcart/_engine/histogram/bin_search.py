"""Deciding from histograms: the best cuts between bins, and the intervals that remain."""

import math

import numpy as np

from flatcart._engine.histogram.categories import call_search_levels
from flatcart._engine.histogram.records import MISSING, NO_NODE, Search
from flatcart._engine.histogram.scanning import (
    OWN_BUCKETS,
    BucketRun,
    Scanner,
    keep_intervals,
    scan,
)
from flatcart._engine.jit.claims import Claims, claimed
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import copy, larger, view_as
from flatcart._engine.jit.views import Floats3, Indices, Ints
from flatcart._engine.rules.buckets import subtract_buckets
from flatcart._engine.rules.choice import offer, reset
from flatcart._engine.rules.criterion import call_gain
from flatcart._engine.rules.draws import draw_feature, undo_draws
from flatcart._engine.rules.records import COUNT, NO_FLOOR


@inlined
def _begin(search: Search, place: int, parents: Floats3) -> None:
    """Clear the node's cuts, and finish its histogram if that is a difference."""
    for feature in range(len(search.rules.n_levels)):
        reset(search.cuts[place, feature], feature)
    plan = search.batch.plans[place]
    if plan.parent != NO_NODE:
        own = view_as(search.histograms[place], np.float64)
        sibling = view_as(search.histograms[place + plan.sibling], np.float64)
        subtract_buckets(own, view_as(parents[plan.parent], np.float64), sibling)


@inlined
def _bins_of(search: Search, scanner: Scanner, place: int, feature: int) -> BucketRun:
    bins, histogram = search.bins, search.histograms[place]
    first, missing = bins.offsets[feature], bins.offsets[feature + 1] - 1
    copy(scanner.only_missing[MISSING], histogram[missing])
    return BucketRun(
        place=place,
        feature=feature,
        buckets=histogram[first:missing],
        lows=bins.lows[first:missing],
        highs=bins.highs[first:missing],
        outside=scanner.only_missing,
    )


@inlined
def _offer_missing_alone(search: Search, scanner: Scanner, run: BucketRun) -> None:
    """Part the present values from the missing, just after a scan."""
    node, summary = search.batch.nodes[run.place], search.batch.summaries[run.place]
    # The scan's last sums were taken with the missing values on the left.
    present, missing = scanner.suffix[0], run.outside[MISSING]
    gain = call_gain(search.gain, search.rules, node, summary, run.feature, present, missing)
    cut = search.cuts[run.place, run.feature]
    if offer(node, cut, gain, math.inf, missing_left=False):
        cut.below = cut.above = math.inf


@inlined
def _search_features(search: Search, scanner: Scanner, place: int, features: Indices) -> None:
    """A few cuts of every feature come first, so that bounds meet a high floor."""
    for is_thorough in (False, True):
        for turn in range(len(features)):
            feature = features[turn]
            if search.rules.n_levels[feature]:
                if not is_thorough:
                    call_search_levels(search.search_levels, search, scanner.levels, place, feature)
                continue
            run = _bins_of(search, scanner, place, feature)
            scan(search, scanner, run, is_thorough)
            if is_thorough:
                keep_intervals(search, scanner, run, OWN_BUCKETS)
            elif run.outside[MISSING, COUNT]:
                _offer_missing_alone(search, scanner, run)


@inlined
def _search_node(search: Search, scanner: Scanner, place: int) -> None:
    """Search `max_features` features, and more until there is a legal cut or an interval."""
    node, plan, features = search.batch.nodes[place], search.batch.plans[place], scanner.features
    draws, n_found = search.rules.max_features < len(features), scanner.n_found[0]
    n_shuffled = 0
    while plan.n_drawn < len(features) and node.floor == NO_FLOOR and scanner.n_found[0] == n_found:
        first = plan.n_drawn
        plan.n_drawn = larger(search.rules.max_features, first + 1)
        while draws and n_shuffled < plan.n_drawn:
            draw_feature(node, features, n_shuffled)
            n_shuffled += 1
        _search_features(search, scanner, place, features[first : plan.n_drawn])
    undo_draws(features, n_shuffled)


@kernel
def search_bins(
    claims: Claims, search: Search, scanner: Scanner, places: Ints, parents: Floats3
) -> bool:
    """An item is one of `places`. Returns whether it stopped to ask for more room for intervals."""
    for item in claimed(claims):
        if search.batch.plans[places[item]].n_drawn == 0:
            _begin(search, places[item], parents)
        _search_node(search, scanner, places[item])
        if scanner.n_found[0] + len(search.bins.lows) > len(scanner.intervals):
            return True
    return False
