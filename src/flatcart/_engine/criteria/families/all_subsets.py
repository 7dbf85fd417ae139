"""Shortcuts that score every subset of a few levels, without a pass over the components for each.

Levels are taken from the lightest up, and bit `k` of a subset stands for the `k`-th. The heaviest
is in no subset, so the other side, which is found by subtraction, keeps its digits.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from flatcart._engine.criteria.families.additive import LEAST_SQUARED_WEIGHT, precise_excess
from flatcart._engine.jit.decorators import callback, helper, inlined
from flatcart._engine.jit.intrinsics import clear, on_stack
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.rules.choice import both_have_room, offer
from flatcart._engine.rules.criterion import SubsetScorer
from flatcart._engine.rules.levels import MOST_FOR_ALL_SUBSETS, Levels
from flatcart._engine.rules.records import COUNT, SUMS, WEIGHT, Cut, OpenNode, Rules
from flatcart._engine.rules.subsets import position_of_subset
from flatcart._engine.sorting import sort

_MOST_BITS = MOST_FOR_ALL_SUBSETS - 1
_PRODUCTS = _MOST_BITS * _MOST_BITS
_GAINS, _WEIGHTS = range(2)  # rows of `levels.by_subset`
_TABULATED = 1 << 16  # the weight of a node, up to which whole weights need no logarithm
_LEAST_MEAN_ENTROPY = 0.1  # less would be lost in the rounding of `x log x`


@inlined
def _extend(sums: Floats, bit: int, amount: float) -> None:
    """From the sums of the subsets of the lower bits, fill in those with this bit too."""
    without, with_bit = sums[: 1 << bit], sums[1 << bit :]
    for subset in range(len(without)):
        with_bit[subset] = without[subset] + amount


@helper
def _weigh_subsets(levels: Levels, n: int) -> None:
    for level in range(n):
        levels.sorter.values[level] = levels.buckets[level, WEIGHT]
    sort(levels.sorter, n)
    levels.by_subset[_WEIGHTS, 0] = 0.0
    for bit in range(n - 1):
        _extend(levels.by_subset[_WEIGHTS], bit, levels.sorter.ordered[bit])


@helper
def _offer_subsets(rules: Rules, node: OpenNode, cut: Cut, levels: Levels, n: int) -> None:
    gains, weights, order = (
        levels.by_subset[_GAINS],
        levels.by_subset[_WEIGHTS],
        levels.sorter.order,
    )
    floor, discount = node.floor, cut.discount
    for subset in range(1, 1 << (n - 1)):
        if gains[subset] * discount < floor:
            continue
        mask, count, weight = 0, 0.0, weights[subset]
        for bit in range(n - 1):
            is_in = (subset >> bit) & 1
            mask |= is_in << order[bit]
            count += is_in * levels.buckets[order[bit], COUNT]
        if both_have_room(rules, node, count, weight):
            offer(node, cut, gains[subset], position_of_subset(mask, n), missing_left=False)
            floor = node.floor


@inlined
def _multiply_pairs(
    rules: Rules, summary: Floats, levels: Levels, n_bits: int, products: Floats
) -> None:
    """The dot product of each two levels' excesses."""
    excesses, order = on_stack(_MOST_BITS, np.float64), levels.sorter.order
    clear(excesses)
    clear(products)
    for component in range(rules.n_components):
        if rules.classifies and summary[SUMS + component] == 0.0:
            continue
        for bit in range(n_bits):
            bucket = levels.buckets[order[bit]]
            excesses[bit] = precise_excess(rules, summary, bucket, component)
        for bit in range(n_bits):
            for other in range(_MOST_BITS):
                products[bit * _MOST_BITS + other] += excesses[bit] * excesses[other]


@callback
def _score_by_products(
    rules: Rules, node: OpenNode, summary: Floats, cut: Cut, levels: Levels, n: int
) -> bool:
    """For the quadratic score. The square of a sum of excesses is a sum of their products."""
    if rules.least_weight < LEAST_SQUARED_WEIGHT:
        return False
    _weigh_subsets(levels, n)
    products = on_stack(_PRODUCTS, np.float64)
    _multiply_pairs(rules, summary, levels, n - 1, products)
    squares, weights = levels.by_subset[_GAINS], levels.by_subset[_WEIGHTS]
    squares[0] = 0.0
    for bit in range(n - 1):
        own, added = products[bit * _MOST_BITS :], squares[1 << bit :]
        added[0] = own[bit]
        for lower in range(bit):
            _extend(added, lower, 2.0 * own[lower])
        for subset in range(1 << bit):
            added[subset] += squares[subset]
    inverse = 1.0 / node.weight
    for subset in range(1, 1 << (n - 1)):
        squares[subset] /= weights[subset] * (1.0 - weights[subset] * inverse)
    _offer_subsets(rules, node, cut, levels, n)
    return True


@cache
def _tabulate_x_log_x() -> np.ndarray:
    x = np.arange(float(_TABULATED))
    return x * np.log(np.maximum(x, 1.0))


@inlined
def _looked_up(table: Floats, x: float, inverse: float) -> float:
    return table[int(x)]


@inlined
def _computed(table: Floats, x: float, inverse: float) -> float:
    """The `inverse` of the node's weight changes no gain, but keeps the logarithm small."""
    share = x * inverse
    return x * math.log(share) if share > 0.0 else 0.0


@inlined
def _list_shared_classes(rules: Rules, summary: Floats, levels: Levels, n_listed: Ints) -> None:
    """For each bit, the classes that its level shares with another. The rest add no gain."""
    clear(n_listed)
    for component in range(rules.n_components):
        total = summary[SUMS + component]
        for bit in range(len(n_listed) if total > 0.0 else 0):
            own = levels.buckets[levels.sorter.order[bit], SUMS + component]
            levels.components[bit, n_listed[bit]] = component
            n_listed[bit] += (own > 0.0) & (own < total)


def _make_walk(x_log_x: Callable[[Floats, float, float], float]) -> Callable[..., None]:
    @helper
    def walk(rules: Rules, node: OpenNode, summary: Floats, levels: Levels, n_listed: Ints) -> None:
        gains, weights = levels.by_subset[_GAINS], levels.by_subset[_WEIGHTS]
        near, terms, totals = levels.by_component[0], levels.by_component[1], summary[SUMS:]
        table, inverse = levels.table, 1.0 / node.weight
        for label in range(rules.n_components):
            near[label], terms[label] = 0.0, x_log_x(table, totals[label], inverse)
        of_node, subset, of_classes = x_log_x(table, node.weight, inverse), 0, 0.0
        for turn in range(1, 1 << len(n_listed)):
            bit = 0
            while not (turn >> bit) & 1:
                bit += 1
            subset ^= 1 << bit
            sign, change = 1.0 if subset & (1 << bit) else -1.0, 0.0
            classes, moved = levels.components[bit], levels.buckets[levels.sorter.order[bit]][SUMS:]
            for i in range(n_listed[bit]):
                label = classes[i]
                near[label] = own = near[label] + sign * moved[label]
                term = x_log_x(table, own, inverse) + x_log_x(table, totals[label] - own, inverse)
                change += term - terms[label]
                terms[label] = term
            of_classes += change
            of_sides = x_log_x(table, weights[subset], inverse)
            of_sides += x_log_x(table, node.weight - weights[subset], inverse)
            gains[subset] = of_classes + rules.n_outputs * (of_node - of_sides)

    return walk


_walk_by_table, _walk_by_logarithms = _make_walk(_looked_up), _make_walk(_computed)


@callback
def _score_by_moves(
    rules: Rules, node: OpenNode, summary: Floats, cut: Cut, levels: Levels, n: int
) -> bool:
    """For entropy. In Gray-code order each subset moves one level, and so only its classes."""
    if node.loss < _LEAST_MEAN_ENTROPY * node.weight * rules.n_outputs:
        return False
    _weigh_subsets(levels, n)
    n_listed = on_stack(_MOST_BITS, np.int64)[: n - 1]
    _list_shared_classes(rules, summary, levels, n_listed)
    if rules.most_repeats and node.weight < _TABULATED:
        _walk_by_table(rules, node, summary, levels, n_listed)
    else:
        _walk_by_logarithms(rules, node, summary, levels, n_listed)
    _offer_subsets(rules, node, cut, levels, n)
    return True


BY_PRODUCTS = SubsetScorer(_score_by_products)
BY_MOVES = SubsetScorer(_score_by_moves, make_table=_tabulate_x_log_x)
