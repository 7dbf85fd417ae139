"""The random splitter on a dense categorical feature. Only the winner's levels are ever listed."""

import math

from flatcart._engine.data import dense_cell
from flatcart._engine.jit.decorators import callback, inlined
from flatcart._engine.jit.intrinsics import clear
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.presorted.chance import draw_level_key, draw_levels_left, note_constant
from flatcart._engine.presorted.workspace import Workspace, rows_of
from flatcart._engine.rules.buckets import add_buckets, add_row
from flatcart._engine.rules.choice import offer
from flatcart._engine.rules.criterion import call_gain
from flatcart._engine.rules.levels import MISSING_LEVEL, Category
from flatcart._engine.rules.records import COUNT, Cut, OpenNode
from flatcart._engine.rules.subsets import apply_discount
from flatcart._engine.sorting import sort


@inlined
def _sum_levels(work: Workspace, node: OpenNode, summary: Floats, feature: int) -> int:
    """Fill a bucket for each level in the order that they are met, and count them."""
    rules, levels, lister, rows = work.rules, work.levels, work.lister, rows_of(work, node)
    codes, missing, n = lister.sorted_rows, rules.n_levels[feature], 0
    for i in range(len(rows)):  # in a loop of their own, the loads overlap
        value = dense_cell(lister.X, lister.table_rows[rows[i]], feature)
        codes[i] = missing if math.isnan(value) else int(value)
    places, means = work.lanes.level_places, summary[rules.means_at :]
    for i in range(len(rows)):
        code = codes[i]
        if places[code] >= n or levels.codes[places[code]] != code:  # left over from elsewhere
            places[code], levels.codes[n] = n, code
            clear(levels.buckets[n])
            n += 1
        add_row(rules, work.targets, rows[i], means, levels.buckets[places[code]])
    return n


@callback
def search_unsorted_levels(
    work: Workspace, node: OpenNode, summary: Floats, cut: Cut, entries: Ints
) -> None:
    """Offer the cut that `categories` would find in the feature's list."""
    rules, levels, feature = work.rules, work.levels, cut.feature
    n = _sum_levels(work, node, summary, feature)
    if n == 1:
        note_constant(work, node, feature)
    if not apply_discount(
        Category(rules=rules, levels=levels, n=n, node=node, summary=summary, cut=cut)
    ):
        return
    for level in range(n):
        code = levels.codes[level]
        code = MISSING_LEVEL if code == rules.n_levels[feature] else code
        levels.sorter.values[level] = draw_level_key(node, feature, code)
    sort(levels.sorter, n)
    sides, n_left = levels.partial[:2], draw_levels_left(node, feature, n)
    clear(sides)
    for place in range(n):
        side = sides[int(place >= n_left)]
        add_buckets(side, side, levels.buckets[levels.sorter.order[place]])
    gain = call_gain(levels.gain, rules, node, summary, feature, sides[0], sides[1])
    offer(node, cut, gain, sides[0, COUNT], missing_left=False)
