"""Which cuts are legal, which of them wins, and the random draws of a node."""

import math

from flatcart._engine.jit.intrinsics import larger, shift_right
from flatcart._engine.jit.kernels import helper, inlined
from flatcart._engine.jit.views import Floats, Indices
from flatcart._engine.rules.records import COUNT, WEIGHT, Cut, Cuts, Rules, Site
from flatcart._engine.rules.scoring import excess_of, gain_of

TIE = 1e-11  # gains this close, as a share of the node's loss, are tied
CHILD, PRIORITY, FEATURE, THRESHOLD, SIDE = range(5)  # what a draw is for


@inlined
def draw(key: int, purpose: int, index: int) -> int:
    """A hash below 2**63 (SplitMix64). Draws do not depend on the order in which nodes grow."""
    bits = key + (8 * index + purpose + 1) * -0x61C8864680B583EB
    bits = (bits ^ shift_right(bits, 30)) * -0x40A7B892E31B1A47
    bits = (bits ^ shift_right(bits, 27)) * -0x6B2FB644ECCEEE15
    return shift_right(bits ^ shift_right(bits, 31), 1)


@helper
def draw_feature(site: Site, deck: Indices, n_drawn: int) -> int:
    """Move the node's next feature to `deck[n_drawn]`. A deck starts as 0, 1, 2, ..."""
    place = n_drawn + draw(site.key, FEATURE, n_drawn) % (len(deck) - n_drawn)
    deck[n_drawn], deck[place] = deck[place], deck[n_drawn]
    return deck[n_drawn]


@helper
def restore_deck(site: Site, deck: Indices, n_drawn: int) -> None:
    for turn in range(n_drawn):
        draw_feature(site, deck, n_drawn - 1 - turn)


@inlined
def has_room(rules: Rules, count: float, weight: float) -> bool:
    """Whether these rows are enough for a leaf."""
    return (count >= rules.min_leaf_rows) & (weight >= rules.min_leaf_weight)


@helper
def keeps_order(rules: Rules, site: Site, feature: int, left: float, right: float) -> bool:
    """Whether children with these values satisfy the feature's constraint, up to rounding.

    Splits on other features are free: their children's values are clipped instead.
    """
    if not rules.monotonic[feature]:
        return True
    slack = 1e-15 * (abs(left) + abs(right)) + TIE * abs(right - left)
    return (
        (rules.monotonic[feature] * (right - left) >= -slack)
        & (site.lower - slack <= left <= site.upper + slack)
        & (site.lower - slack <= right <= site.upper + slack)
    )


@helper
def legal_gain(
    rules: Rules, site: Site, summary: Floats, feature: int, left: Floats, right: Floats
) -> float:
    """The gain of a split into two buckets; -inf if it is illegal or cannot reach the floor."""
    if not has_room(rules, left[COUNT], left[WEIGHT]) & has_room(
        rules, right[COUNT], right[WEIGHT]
    ):
        return -math.inf
    light, heavy = (left, right) if left[WEIGHT] < right[WEIGHT] else (right, left)
    if gain_of(rules, summary, light, heavy[WEIGHT], True) < site.floor:
        return -math.inf
    if len(rules.monotonic):
        column = rules.n_columns - 1
        mean = summary[rules.width + column]
        left_value = mean + excess_of(summary, left, column) / left[WEIGHT]
        right_value = mean + excess_of(summary, right, column) / right[WEIGHT]
        if not keeps_order(rules, site, feature, left_value, right_value):
            return -math.inf
    return gain_of(rules, summary, light, heavy[WEIGHT], False)


@inlined
def offer(site: Site, cut: Cut, gain: float, position: float, missing_left: bool) -> bool:
    """Keep this legal cut if it beats the feature's own, or ties with it at a lower threshold."""
    if gain < site.floor:
        return False
    tolerance = TIE * site.loss
    site.floor = larger(site.floor, gain - tolerance)
    cut.top = larger(cut.top, gain)
    earlier = (position < cut.position) | ((position == cut.position) & (not missing_left))
    if earlier | (cut.gain < cut.top - tolerance):
        cut.gain, cut.position, cut.missing_left = gain, position, missing_left
        return True
    return False


@inlined
def reset(cut: Cut) -> None:
    cut.top = cut.gain = -math.inf


@helper
def winner(site: Site, cuts: Cuts, features: Indices) -> int:
    """The feature with the best cut, by lot among ties, or -1 if none has a legal cut."""
    best, best_priority = -1, -1
    for i in range(len(features)):
        priority = draw(site.key, PRIORITY, features[i])
        leads = (cuts[features[i]].top >= site.floor) & (priority > best_priority)
        best, best_priority = (features[i], priority) if leads else (best, best_priority)
    return best


@inlined
def outweighs(weight: float, other: float) -> bool:
    """Decides where missing values go at a node that saw none: to the heavier child."""
    return weight > other * (1.0 + TIE)
