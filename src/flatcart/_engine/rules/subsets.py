"""Splitting a categorical feature, given one bucket for each level in the node.

A cut's position says which levels go left: a negative one is a bit mask, and any other counts
levels along one of the orderings.
"""

import math

import numpy as np

from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import clear, copy, larger
from flatcart._engine.jit.views import Floats, Indices
from flatcart._engine.rules.buckets import add_buckets, excess_of
from flatcart._engine.rules.choice import TIE, offer, outweighs
from flatcart._engine.rules.criterion import call_gain, call_score
from flatcart._engine.rules.discount import discount_of, is_discounted
from flatcart._engine.rules.levels import (
    MISSING_LEVEL,
    MOST_FOR_ALL_SUBSETS,
    Category,
    Levels,
    call_score_all,
)
from flatcart._engine.rules.records import WEIGHT
from flatcart._engine.sorting import sort

_MOST_COMPONENT_ORDERINGS = 8  # beyond that, the principal axis is the only ordering
_POWER_ITERATIONS = 8  # an ordering needs only a rough axis
_WIDENING = 1.0 + 1e-6  # of a bound, by more than its scores can have lost in rounding
_NEARLY_ALL = 0.99999  # the mean of a class with more of the weight has no digits to order by


@inlined
def _score(category: Category, bucket: Floats) -> float:
    return call_score(category.levels.score, category.rules, category.summary, bucket)


@inlined
def _gain(category: Category, left: Floats, right: Floats) -> float:
    rules, node, summary, cut, levels, _ = category
    return call_gain(levels.gain, rules, node, summary, cut.feature, left, right)


@inlined
def _most_gain(category: Category) -> float:
    """No split beats a leaf for each level."""
    gain = 0.0
    for level in range(category.n):
        gain += _score(category, category.levels.buckets[level])
    return gain


@inlined
def _may_win(category: Category, bound: float) -> bool:
    return bound * category.cut.discount * _WIDENING >= category.node.floor


@helper
def _key_by_principal_axis(category: Category) -> None:
    rules, _, summary, _, levels, n = category
    keys, axis, image = levels.sorter.values, levels.axis[0], levels.axis[1]
    strongest, strength = 0, 0.0
    for level in range(n):
        score = _score(category, levels.buckets[level])
        if score > strength * (1.0 + 1e-9):  # the first of equals, however they were rounded
            strongest, strength = level, score
    for component in range(rules.n_components):
        image[component] = excess_of(summary, levels.buckets[strongest], component)
    for _ in range(_POWER_ITERATIONS):
        largest = 1e-300
        for component in range(rules.n_components):
            largest = larger(largest, abs(image[component]))
        for component in range(rules.n_components):
            axis[component], image[component] = image[component] / largest, 0.0
        for level in range(n):
            bucket, key = levels.buckets[level], 0.0
            for component in range(rules.n_components):
                key += axis[component] * excess_of(summary, bucket, component)
            key /= bucket[WEIGHT]
            keys[level] = key
            for component in range(rules.n_components):
                image[component] += key * excess_of(summary, bucket, component)


@helper
def _order(category: Category, ordering: int) -> None:
    """Sort the levels by the mean of a component, or past the last one by the principal axis."""
    rules, _, summary, _, levels, n = category
    keys, buckets = levels.sorter.values, levels.buckets
    if ordering == rules.n_components:
        _key_by_principal_axis(category)
    elif rules.keeps_totals:
        # Means that are tiny beside the node's differ by their ratios alone.
        for level in range(n):
            mean = buckets[level, rules.masses_at + ordering] / buckets[level, WEIGHT]
            excess = excess_of(summary, buckets[level], ordering) / buckets[level, WEIGHT]
            keys[level] = _log_ratio(mean, excess, summary[rules.means_at + ordering])
    else:
        for level in range(n):
            keys[level] = excess_of(summary, buckets[level], ordering) / buckets[level, WEIGHT]
    # Equal means must stay equal, whichever search rounded them.
    scatter = 0.0
    for level in range(n):
        scatter += buckets[level, WEIGHT] * keys[level] * keys[level]
    if scatter > 0.0:
        steps = 1.0 / (TIE * math.sqrt(scatter / summary[WEIGHT]))
        for level in range(n):
            keys[level] = np.rint(keys[level] * steps)
    sort(levels.sorter, n)


@inlined
def _log_ratio(mean: float, excess: float, centre: float) -> float:
    """`log(mean / centre)` where `mean = centre + excess`, and finite where either is zero."""
    if mean > 0.5 * centre > 0.0:
        return math.log1p(excess / centre)
    return math.log(larger(mean / centre, 1e-300))


@helper
def _try_ordering(category: Category, ordering: int) -> bool:
    """Offer every cut along one ordering. Returns whether an illegal one might have won."""
    _, node, _, cut, levels, n = category
    _order(category, ordering)
    order, buckets = levels.sorter.order, levels.buckets
    left, rights = levels.partial[0], levels.partial
    clear(left)
    clear(rights[n])
    for place in range(n - 1, 0, -1):
        add_buckets(rights[place], rights[place + 1], buckets[order[place]])
    best_illegal = -math.inf
    for n_left in range(1, n):
        add_buckets(left, left, buckets[order[n_left - 1]])
        gain = _gain(category, left, rights[n_left])
        offer(node, cut, gain, ordering * n + n_left, missing_left=False)
        if gain == -math.inf and n <= MOST_FOR_ALL_SUBSETS:
            gain = _score(category, left) + _score(category, rights[n_left])
            best_illegal = larger(best_illegal, gain)
    return best_illegal >= node.floor


@inlined
def position_of_subset(mask: int, n: int) -> int:
    """A split is named by the side without the last level, whichever way it was reached."""
    return -(mask ^ ((1 << n) - 1) if mask & (1 << (n - 1)) else mask)


@helper
def _try_subsets(category: Category) -> None:
    """Branch and bound: no split beats one that leaves the undecided levels each on their own.

    Levels are decided from the highest score down. `mask` has a bit for each that goes left, and
    rows `2 * k` and `2 * k + 1` of `partial` are the two sides once `k` have been decided.
    """
    _, node, _, cut, levels, n = category
    sorter, order, partial = levels.sorter, levels.sorter.order, levels.partial
    for level in range(n):
        sorter.values[level] = -_score(category, levels.buckets[level])
    sort(sorter, n)
    undecided_scores, rest = sorter.values, 0.0
    for turn in range(n - 1, -1, -1):
        undecided_scores[turn] = rest
        rest -= sorter.ordered[turn]

    clear(partial[:2])
    turn = mask = 0
    while True:
        copy(partial[2 * turn + 2 :], partial[2 * turn : 2 * turn + 2])
        left, right = partial[2 * turn + 2], partial[2 * turn + 3]
        side = left if mask & (1 << order[turn]) else right
        add_buckets(side, side, levels.buckets[order[turn]])
        if turn == n - 1:
            gain = _gain(category, left, right)
            offer(node, cut, gain, position_of_subset(mask, n), missing_left=False)
        else:
            bound = _score(category, left) + _score(category, right) + undecided_scores[turn]
            if _may_win(category, bound):
                turn += 1
                continue
        while mask & (1 << order[turn]):  # back to the last level that has not been tried left
            mask ^= 1 << order[turn]
            turn -= 1
        if turn == 0:  # the other half of the subsets are the same splits
            return
        mask |= 1 << order[turn]


@helper
def apply_discount(category: Category) -> bool:
    """Set the cut's discount, and return whether any gain is left to search for."""
    rules, _, _, cut, levels, n = category
    if n > 1 and is_discounted(rules, cut.feature):
        cut.discount = discount_of(rules, levels.buckets[:n])
    return n > 1 and cut.discount > 0.0


@helper
def search_subsets(category: Category) -> None:
    """Offer the best split of the levels."""
    rules, node, summary, cut, levels, n = category
    if not apply_discount(category):
        return
    needs_subsets = True
    if rules.n_outputs == 1 and rules.n_classes == (2 if rules.classifies else 1):
        if not _may_win(category, _most_gain(category)):  # with more components it rarely pays
            return
        # The best subset is a cut in the order of the means, unless a limit forbids that cut.
        ordering = 1 if rules.classifies and summary[rules.means_at] > _NEARLY_ALL else 0
        needs_subsets = _try_ordering(category, ordering)
    elif n > MOST_FOR_ALL_SUBSETS:
        first = 0 if rules.n_components <= _MOST_COMPONENT_ORDERINGS else rules.n_components
        for ordering in range(first, rules.n_components + 1):
            _try_ordering(category, ordering)
    elif levels.score_all:
        needs_subsets = not call_score_all(levels.score_all, rules, node, summary, cut, levels, n)
    if needs_subsets and n <= MOST_FOR_ALL_SUBSETS:
        _try_subsets(category)


@helper
def recall_subset(category: Category) -> None:
    """Set `goes_left` from a cut that `search_subsets` offered."""
    _, _, _, cut, levels, n = category
    position = int(cut.position)
    if position < 0:
        for level in range(n):
            levels.goes_left[level] = (abs(position) >> level) & 1
    else:
        _order(category, position // n)
        for place in range(n):
            levels.goes_left[levels.sorter.order[place]] = place < position % n


@helper
def list_left_levels(levels: Levels, n: int, listed: Indices) -> int:
    """Turn `goes_left` so that missing values go right, and list the codes that go left."""
    goes_left = levels.goes_left
    left_weight = right_weight = 0.0
    for level in range(n):
        if goes_left[level]:
            left_weight += levels.buckets[level, WEIGHT]
        else:
            right_weight += levels.buckets[level, WEIGHT]
    swaps = goes_left[n - 1] == 1  # the missing values, or failing all else the last level
    if levels.codes[n - 1] != MISSING_LEVEL:
        if outweighs(left_weight, right_weight):
            swaps = True
        elif outweighs(right_weight, left_weight):
            swaps = False
    n_listed = 0
    for level in range(n):
        goes_left[level] ^= swaps
        if goes_left[level]:
            listed[n_listed] = levels.codes[level]
            n_listed += 1
    return n_listed
