"""Splitting a categorical feature, given one bucket for each level in the node.

Missing values are one more level, the last. A cut's position says which levels go left: a
negative one is a bit mask, and any other counts levels along one of the orderings.
"""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.intrinsics import clear, copy, larger
from flatcart._engine.jit.kernels import helper
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Bytes, Floats, Floats2, Indices
from flatcart._engine.rules.choice import TIE, legal_gain, offer, outweighs
from flatcart._engine.rules.records import WEIGHT, Cut, Rules, Site
from flatcart._engine.rules.scoring import excess_of, score_of
from flatcart._engine.rules.summaries import add_buckets
from flatcart._engine.sorting import Sorter, make_sorter, sort

MISSING_LEVEL = 2**30 - 1
MOST_FOR_ALL_SUBSETS = 13  # twelve levels and the missing values
MOST_COLUMN_ORDERINGS = 8


@struct
class Levels(NamedTuple):
    codes: Indices
    buckets: Floats2
    goes_left: Bytes
    partial: Floats2
    axis: Floats2
    sorter: Sorter


def make_levels(most_levels: int, width: int, n_columns: int) -> Levels:
    size = most_levels + 1
    return Levels(
        np.empty(size, np.int32),
        np.empty((size, width)),
        np.empty(size, np.uint8),
        np.empty((max(size, 2 * MOST_FOR_ALL_SUBSETS) + 2, width)),
        np.empty((2, n_columns)),
        make_sorter(size),
    )


@helper
def _project(rules: Rules, summary: Floats, levels: Levels, n: int) -> None:
    """Key the levels by their place on the first principal axis of their means."""
    keys, axis, image = levels.sorter.values, levels.axis[0], levels.axis[1]
    strongest, strength = 0, 0.0
    for level in range(n):
        score = score_of(rules, summary, levels.buckets[level])
        if score > strength * (1.0 + 1e-9):
            strongest, strength = level, score
    for column in range(rules.n_columns):
        image[column] = excess_of(summary, levels.buckets[strongest], column)
    for _ in range(8):  # power iteration
        largest = 1e-300
        for column in range(rules.n_columns):
            largest = larger(largest, abs(image[column]))
        for column in range(rules.n_columns):
            axis[column], image[column] = image[column] / largest, 0.0
        for level in range(n):
            bucket, key = levels.buckets[level], 0.0
            for column in range(rules.n_columns):
                key += axis[column] * excess_of(summary, bucket, column)
            keys[level] = key = key / bucket[WEIGHT]
            for column in range(rules.n_columns):
                image[column] += key * excess_of(summary, bucket, column)


@helper
def _order(rules: Rules, summary: Floats, levels: Levels, n: int, ordering: int) -> None:
    """Sort the levels by the mean of column `ordering`, or past the last by the principal axis."""
    if ordering == rules.n_columns:
        _project(rules, summary, levels, n)
    else:
        for level in range(n):
            bucket = levels.buckets[level]
            levels.sorter.values[level] = excess_of(summary, bucket, ordering) / bucket[WEIGHT]
    # Equal means must stay equal, whichever search rounded them.
    keys, scatter = levels.sorter.values, 0.0
    for level in range(n):
        scatter += levels.buckets[level, WEIGHT] * keys[level] * keys[level]
    if scatter > 0.0:
        steps = 1.0 / (TIE * math.sqrt(scatter / summary[WEIGHT]))
        for level in range(n):
            keys[level] = np.rint(keys[level] * steps)
    sort(levels.sorter, n)


@helper
def _try_ordering(
    rules: Rules,
    site: Site,
    summary: Floats,
    feature: int,
    cut: Cut,
    levels: Levels,
    n: int,
    ordering: int,
) -> bool:
    """Offer every cut along one ordering. Returns whether an illegal one might have won."""
    _order(rules, summary, levels, n, ordering)
    order, partial, left = levels.sorter.order, levels.partial, levels.partial[0]
    clear(left)
    clear(partial[n])
    for back in range(1, n):
        add_buckets(partial[n - back], partial[n - back + 1], levels.buckets[order[n - back]])
    forbidden = -math.inf
    for taken in range(1, n):
        add_buckets(left, left, levels.buckets[order[taken - 1]])
        right = partial[taken]
        gain = legal_gain(rules, site, summary, feature, left, right)
        offer(site, cut, gain, ordering * n + taken, False)
        if gain == -math.inf and n <= MOST_FOR_ALL_SUBSETS:
            gain = score_of(rules, summary, left) + score_of(rules, summary, right)
            forbidden = larger(forbidden, gain)
    return forbidden >= site.floor


@helper
def _try_subsets(
    rules: Rules, site: Site, summary: Floats, feature: int, cut: Cut, levels: Levels, n: int
) -> None:
    """Branch and bound: no split beats one that leaves the undecided levels each on their own."""
    sorter, partial = levels.sorter, levels.partial
    for level in range(n):
        sorter.values[level] = -score_of(rules, summary, levels.buckets[level])
    sort(sorter, n)
    undecided, rest = sorter.values, 0.0
    for back in range(1, n + 1):
        undecided[n - back] = rest
        rest -= sorter.ordered[n - back]
    clear(partial[:2])
    depth = mask = 0
    while True:
        bit = 1 << sorter.order[depth]
        left, right = partial[2 * depth + 2], partial[2 * depth + 3]
        copy(partial[2 * depth + 2 :], partial[2 * depth : 2 * depth + 2])
        side = left if mask & bit else right
        add_buckets(side, side, levels.buckets[sorter.order[depth]])
        if depth == n - 1:
            gain = legal_gain(rules, site, summary, feature, left, right)
            # Name a subset by the side without the last level, whichever way it was reached.
            offer(site, cut, gain, -(mask ^ ((1 << n) - 1) if mask >> (n - 1) else mask), False)
        else:
            bound = score_of(rules, summary, left) + score_of(rules, summary, right)
            if (bound + undecided[depth]) * (1.0 + 1e-12) >= site.floor:
                depth += 1
                continue
        while mask >> sorter.order[depth] & 1:
            mask ^= 1 << sorter.order[depth]
            depth -= 1
        if depth == 0:
            return
        mask |= 1 << sorter.order[depth]


@helper
def search_levels(
    rules: Rules, site: Site, summary: Floats, feature: int, cut: Cut, levels: Levels, n: int
) -> None:
    """Offer the best split of the first `n` buckets."""
    if n < 2:
        return
    if rules.n_columns == (2 if rules.classifies and rules.n_outputs == 1 else 1):
        # The mean of a class that is nearly all the weight has no digits left to order by.
        column = int(rules.classifies and summary[rules.width] > 0.99999)
        needs_subsets = _try_ordering(rules, site, summary, feature, cut, levels, n, column)
    else:
        needs_subsets = True
        if n > MOST_FOR_ALL_SUBSETS:
            first = 0 if rules.n_columns <= MOST_COLUMN_ORDERINGS else rules.n_columns
            for ordering in range(first, rules.n_columns + 1):
                _try_ordering(rules, site, summary, feature, cut, levels, n, ordering)
    if needs_subsets and n <= MOST_FOR_ALL_SUBSETS:
        _try_subsets(rules, site, summary, feature, cut, levels, n)


@helper
def recall_levels(rules: Rules, summary: Floats, cut: Cut, levels: Levels, n: int) -> None:
    """Set `goes_left` from a cut that `search_levels` offered."""
    position = int(cut.position)
    if position < 0:
        for level in range(n):
            levels.goes_left[level] = -position >> level & 1
    else:
        _order(rules, summary, levels, n, position // n)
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
    if levels.codes[n - 1] != MISSING_LEVEL and outweighs(left_weight, right_weight):
        right_side = 1
    elif levels.codes[n - 1] != MISSING_LEVEL and outweighs(right_weight, left_weight):
        right_side = 0
    else:
        right_side = goes_left[n - 1]
    n_listed = 0
    for level in range(n):
        goes_left[level] ^= right_side
        if goes_left[level]:
            listed[n_listed] = levels.codes[level]
            n_listed += 1
    return n_listed
