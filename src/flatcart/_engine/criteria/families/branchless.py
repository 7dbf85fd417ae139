"""The best gain of each list, by the arithmetic of squared error's sweep but without its branches.

Most nodes of a deep tree have a few rows and many tied cuts, where those cannot be guessed.
"""

import math
from typing import Any

from flatcart._engine.jit.decorators import callback, inlined
from flatcart._engine.jit.intrinsics import float_bits, from_bits, larger, shift_right, smaller
from flatcart._engine.jit.views import Indices, Ints
from flatcart._engine.presorted.lists import (
    MISSING_RANK,
    N_HEADERS,
    count_below,
    feature_of,
    list_at,
    rank_of,
    row_of,
)
from flatcart._engine.presorted.workspace import Workspace
from flatcart._engine.rules.choice import TIE
from flatcart._engine.rules.records import OpenNode


def make_best_gains(weighted: bool) -> Any:
    """Weights must be whole, so that `scratch.by_count` has the balance of every cut."""

    @inlined
    def repeats_of(work: Workspace, entry: int) -> int:
        return work.scratch.codes[0, row_of(entry)] if weighted else 1

    @inlined
    def best_gain(work: Workspace, entries: Ints, at: int, step: int, least: int, n: int) -> float:
        """What a sweep of `n` entries would find, with at least `least` rows on the near side."""
        excesses, balance, excess, weight = work.scratch.by_row, work.scratch.by_count, 0.0, 0
        for _ in range(smaller(least - 1, n)):
            excess += excesses[row_of(entries[at])]
            weight += repeats_of(work, entries[at])
            at += step
        best, entry = -1, entries[at]
        for _ in range(least - 1, n):
            excess += excesses[row_of(entry)]
            weight += repeats_of(work, entry)
            at += step
            # Gains order as their bits do, and among integers the compiler does not branch.
            all_ones_if_tied = (shift_right(entry ^ entries[at], 32) - 1) >> 63
            gain = excess * excess * balance[weight - 1]
            best, entry = larger(float_bits(gain) | all_ones_if_tied, best), entries[at]
        return from_bits(best) if best >= 0 else -math.inf

    @inlined
    def best_gain_without_ties(work: Workspace, entries: Ints) -> float:
        best, excess, weight = 0.0, 0.0, 0
        for at in range(1, len(entries) - N_HEADERS):
            excess += work.scratch.by_row[row_of(entries[at])]
            weight += repeats_of(work, entries[at])
            best = larger(excess * excess * work.scratch.by_count[weight - 1], best)
        return best

    @callback
    def best_gains(work: Workspace, node: OpenNode, begin: int, end: int, out: Indices) -> int:
        rules, count = work.rules, node.count
        least = larger(rules.min_leaf_rows, math.ceil(rules.min_leaf_weight))
        n_lists, start, best_of_all = 0, begin, -math.inf
        while start < end:
            entries = list_at(work.lists, start)
            feature, length = feature_of(entries[0]), len(entries) - N_HEADERS
            if rules.n_levels[feature] or rank_of(entries[length]) == MISSING_RANK:
                best = math.nan
            elif work.lister.is_distinct[feature] & (least == 1):
                best = best_gain_without_ties(work, entries)
            elif length == count:
                best = best_gain(work, entries, 1, 1, least, count - least)
            else:  # from both ends to the zeros
                n_negative = count_below(entries, 0)
                n_up = smaller(n_negative, count - least)
                n_down = smaller(length - n_negative, count - least)
                best = larger(
                    best_gain(work, entries, 1, 1, least, n_up),
                    best_gain(work, entries, length, -1, least, n_down),
                )
            out[n_lists], work.list_starts[feature] = feature, start
            work.cuts[feature].best_gain, best_of_all = best, larger(best, best_of_all)
            n_lists += 1
            start += length + 1
        node.floor = larger(node.floor, best_of_all - TIE * node.loss)
        return n_lists

    return best_gains
