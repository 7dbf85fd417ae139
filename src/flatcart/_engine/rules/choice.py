"""Which cuts are legal, and which of them wins."""

import math

from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import larger
from flatcart._engine.jit.views import Indices
from flatcart._engine.rules.draws import PRIORITY, draw
from flatcart._engine.rules.records import NO_FEATURE, Cut, Cuts, OpenNode, Rules

TIE = 1e-11  # gains this close, as a share of the node's loss, are tied
_ROUNDING = 1e-15  # of a mean, as a share of it


@inlined
def has_room(rules: Rules, count: float, weight: float) -> bool:
    """Whether these rows are enough for a leaf."""
    return (count >= rules.min_leaf_rows) & (weight >= rules.min_leaf_weight)


@inlined
def both_have_room(rules: Rules, node: OpenNode, count: float, weight: float) -> bool:
    """Whether these rows, and the rest of the node's, are each enough for a leaf."""
    far_count, far_weight = node.count - count, node.weight - weight
    return has_room(rules, count, weight) & has_room(rules, far_count, far_weight)


@helper
def keeps_order(rules: Rules, node: OpenNode, feature: int, left: float, right: float) -> bool:
    """Whether children with these values satisfy the feature's constraint, up to rounding.

    Splits on other features are free: their children's values are clipped instead.
    """
    if not rules.monotonic[feature]:
        return True
    slack = _ROUNDING * (abs(left) + abs(right)) + TIE * abs(right - left)
    return (
        (rules.monotonic[feature] * (right - left) >= -slack)
        & (node.lower - slack <= left <= node.upper + slack)
        & (node.lower - slack <= right <= node.upper + slack)
    )


@inlined
def reset(cut: Cut, feature: int) -> None:
    cut.feature, cut.discount = feature, 1.0
    cut.best_gain = cut.gain = -math.inf


@inlined
def note_best_gain(cut: Cut, gain: float) -> None:
    """For a search that does not know which cut has it."""
    cut.best_gain, cut.gain = gain, -math.inf


@inlined
def offer(node: OpenNode, cut: Cut, gain: float, position: float, missing_left: bool) -> bool:
    """Keep this legal cut if it beats the feature's own, or ties with it at a lower threshold."""
    gain *= cut.discount
    if gain < node.floor:
        return False
    tolerance = TIE * node.loss
    node.floor = larger(node.floor, gain - tolerance)
    cut.best_gain = larger(cut.best_gain, gain)
    comes_earlier = (position < cut.position) | ((position == cut.position) & (not missing_left))
    if comes_earlier | (cut.gain < cut.best_gain - tolerance):
        cut.gain, cut.position, cut.missing_left = gain, position, missing_left
        return True
    return False


@helper
def winner(node: OpenNode, cuts: Cuts, features: Indices) -> int:
    """The feature with the best cut, by lot among ties, or `NO_FEATURE` if none has a legal cut."""
    best, best_priority = NO_FEATURE, -1
    for i in range(len(features)):
        priority = draw(node.key, PRIORITY, features[i])
        leads = (cuts[features[i]].best_gain >= node.floor) & (priority > best_priority)
        best, best_priority = (features[i], priority) if leads else (best, best_priority)
    return best


@inlined
def true_gain(cut: Cut) -> float:
    """The discount only ranks a feature. Limits on the gain apply to all of it."""
    return cut.best_gain / cut.discount


@inlined
def outweighs(weight: float, other: float) -> bool:
    """Decides where missing values go at a node that saw none: to the heavier child."""
    return weight > other * (1.0 + TIE)
