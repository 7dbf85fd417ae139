"""The searches that leave something to chance: which features to try, and where to cut."""

import math

from flatcart._engine.jit.intrinsics import call, larger
from flatcart._engine.jit.kernels import inlined, kernel
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.lines import (
    HEADER,
    LAST_HEADER,
    MISSING_RANK,
    count_below,
    rows_in_hand,
    value_at,
)
from flatcart._engine.presorted.search import scan, search_line
from flatcart._engine.presorted.workspace import UNLISTED, Workspace
from flatcart._engine.rules.choice import SIDE, THRESHOLD, draw, draw_feature, restore_deck, winner
from flatcart._engine.rules.growth import NO_FLOOR
from flatcart._engine.rules.records import Site
from flatcart._engine.sorting import LOW_HALF


@inlined
def _list_feature(work: Workspace, site: Site, feature: Indices, start: int) -> int:
    rows = rows_in_hand(work, site.count)
    end = larger(int(call(work.plugs.list_features, work, rows, feature, start)), start)
    work.lines[end] = LAST_HEADER
    return end


@kernel
def search_drawn(work: Workspace, site: Site, summary: Floats, begin: int, end: int) -> float:
    """Search `max_features` features, and more until one has a legal cut.

    Returns the best, whose line is then in place even if the node keeps none.
    """
    lines, deck, cuts, is_listed = work.lines, work.deck, work.cuts, end != UNLISTED
    n_lines, start = 0 if is_listed else len(deck), begin
    while start < end:
        work.line_starts[(lines[start] >> 32) - HEADER] = start
        start += (lines[start] & LOW_HALF) + 1
        n_lines += 1
    n_drawn = n_searched = free = 0
    leader = -1
    while n_drawn < len(deck) and n_searched < n_lines and not work.stop[0]:
        if n_drawn >= work.rules.max_features and site.floor > NO_FLOOR:
            break
        feature = draw_feature(site, deck, n_drawn)
        start = work.line_starts[feature]  # which may be left over from another node
        if not is_listed:
            begin = start = free
            end = _list_feature(work, site, deck[n_drawn : n_drawn + 1], free)
        n_drawn += 1
        if begin <= start < end and lines[start] >> 32 == HEADER + feature:
            work.searched[n_searched] = search_line(work, site, summary, start)
            n_searched += 1
            if cuts[feature].top >= site.floor:  # keep its line, and write the next ones beside it
                leader, free = feature, site.count + 2 - free
    restore_deck(site, deck, n_drawn)
    feature = winner(site, cuts, work.searched[:n_searched])
    if feature >= 0 and feature != leader and not is_listed:
        work.searched[0], work.line_starts[feature] = feature, 0
        _list_feature(work, site, work.searched[:1], 0)
    return feature


@kernel
def search_at_random(
    work: Workspace, site: Site, summary: Floats, feature: int, line: Ints
) -> float:
    """Offer one cut, uniform between the node's lowest and highest value."""
    cut, gap = work.cuts[feature], site.count + 2 - len(line)
    n_present = count_below(line, MISSING_RANK) + gap
    lowest = value_at(work, line, feature, gap, 0)
    highest = value_at(work, line, feature, gap, n_present - 1)
    n_left, n_missing_left = n_present, 0
    cut.below, cut.above = highest, math.inf  # if only missing values differ
    if lowest < highest:
        share = draw(site.key, THRESHOLD, feature) * 2.0**-63
        threshold = lowest * (1.0 - share) + highest * share
        cut.below = cut.above = threshold = threshold if lowest <= threshold < highest else lowest
        last_left, n_unknown = 0, n_present - 1
        while n_unknown > 1:
            half = n_unknown >> 1
            last_left += half * (value_at(work, line, feature, gap, last_left + half) <= threshold)
            n_unknown -= half
        n_left = last_left + 1
        n_missing_left = (site.count - n_present) * (draw(site.key, SIDE, feature) & 1)
    scan(work, site, summary, line, n_missing_left, n_left)
    return 0.0


@kernel
def key_at_random(work: Workspace, site: Site, feature: int, rows: Indices, level: int) -> float:
    return draw(draw(site.key, SIDE, feature), SIDE, level)
