"""A categorical feature in one node: a bucket for each level, and the memory to search them.

Missing values are one more level, the last.
"""

from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import NO_CALLBACK, interface
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import NO_FLOATS, Bytes, Floats, Floats2, Indices, Indices2
from flatcart._engine.rules.criterion import BucketCallbacks, call_gain, call_score
from flatcart._engine.rules.records import Cut, OpenNode, Rules
from flatcart._engine.sorting import Sorter, make_sorter

MISSING_LEVEL = 2**30 - 1  # above every code
MOST_FOR_ALL_SUBSETS = 13  # twelve levels and the missing values


@struct
class Levels(NamedTuple):
    """One thread's memory for the levels of one feature at a time."""

    codes: Indices
    buckets: Floats2
    goes_left: Bytes
    partial: Floats2  # sums of several levels
    axis: Floats2
    sorter: Sorter
    gain: int  # the addresses of the criterion's callbacks
    score: int
    # For the criterion's `SubsetScorer`, if there are more than two components:
    score_all: int
    by_subset: Floats2
    by_component: Floats2
    components: Indices2  # some for each level
    table: Floats


@interface
def call_score_all(
    rules: Rules, node: OpenNode, summary: Floats, cut: Cut, levels: Levels, n: int
) -> bool:
    """Offer every legal subset that reaches the floor, or return False if it cannot score them."""
    raise NotImplementedError


def make_levels(
    most_levels: int, width: int, n_components: int, callbacks: BucketCallbacks | None
) -> Levels:
    size = most_levels + 1
    scorer = callbacks.subsets if callbacks and n_components > 2 else None
    most_scored = min(size, MOST_FOR_ALL_SUBSETS) if scorer else 1
    return Levels(
        codes=np.empty(size, np.int32),
        buckets=np.empty((size, width)),
        goes_left=np.empty(size, np.uint8),
        partial=np.empty((max(size, 2 * MOST_FOR_ALL_SUBSETS) + 2, width)),
        axis=np.empty((2, n_components)),
        sorter=make_sorter(size),
        gain=call_gain.address_of(callbacks.gain) if callbacks else NO_CALLBACK,
        score=call_score.address_of(callbacks.score) if callbacks else NO_CALLBACK,
        score_all=call_score_all.address_of(scorer.score_all) if scorer else NO_CALLBACK,
        by_subset=np.empty((2, 1 << (most_scored - 1))),
        by_component=np.empty((2, n_components)),
        components=np.empty((most_scored, n_components), np.int32),
        table=scorer.make_table() if scorer and scorer.make_table else NO_FLOATS,
    )


NO_LEVELS = make_levels(0, 0, 0, None)


class Category(NamedTuple):
    """A categorical feature in one node, which has `n` of its levels."""

    rules: Rules
    node: OpenNode
    summary: Floats
    cut: Cut
    levels: Levels
    n: int
