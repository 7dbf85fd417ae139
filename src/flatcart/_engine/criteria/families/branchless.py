"""The best gain of each list, by the arithmetic of squared error's sweep but without its branches.

Most nodes of a deep tree have a few rows and many tied cuts, where those cannot be guessed.
"""

import math
from typing import Any

import numpy as np

from flatcart._engine.jit.decorators import callback, inlined
from flatcart._engine.jit.intrinsics import (
    float_bits,
    from_bits,
    larger,
    on_stack,
    shift_right,
    smaller,
)
from flatcart._engine.jit.vectors import (
    QUAD,
    Quad,
    add_quads,
    in_lane,
    lanes_at_most,
    larger_quad,
    multiply_quads,
    plus_where,
    quad,
    quad_of_high_halves,
    quad_of_one,
)
from flatcart._engine.jit.views import Indices, Ints
from flatcart._engine.presorted.lists import (
    MISSING_RANK,
    N_HEADERS,
    count_below,
    list_at,
    rank_of,
    row_of,
)
from flatcart._engine.presorted.workspace import Workspace
from flatcart._engine.rules.choice import TIE, note_best_gain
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
    def best_in_lanes(work: Workspace, features: Indices, least: int, n: int) -> Quad:
        """The same for up to four lists that have no zeros, each in a lane of its own."""
        lists, starts, last = work.lists, work.list_starts, len(features) - 1
        a, b = lists[starts[features[0]] :], lists[starts[features[smaller(1, last)]] :]
        c, d = lists[starts[features[smaller(2, last)]] :], lists[starts[features[last]] :]
        by_row, balance = work.scratch.by_row, work.scratch.by_count
        best, excess = quad_of_one(-math.inf), quad_of_one(0.0)
        at_a = at_b = at_c = at_d = -1  # each lane's place in `balance`
        ranks = quad_of_high_halves((a, b, c, d), 1)
        for i in range(1, n + 1):
            row_a, row_b, row_c, row_d = row_of(a[i]), row_of(b[i]), row_of(c[i]), row_of(d[i])
            added = quad(by_row[row_a], by_row[row_b], by_row[row_c], by_row[row_d])
            excess = add_quads(excess, added)
            at_a, at_b = at_a + repeats_of(work, a[i]), at_b + repeats_of(work, b[i])
            at_c, at_d = at_c + repeats_of(work, c[i]), at_d + repeats_of(work, d[i])
            balances = quad(balance[at_a], balance[at_b], balance[at_c], balance[at_d])
            gains = multiply_quads(multiply_quads(excess, excess), balances)
            next_ranks = quad_of_high_halves((a, b, c, d), i + 1)
            if i >= least:
                tied = lanes_at_most(next_ranks, ranks)
                best = larger_quad(plus_where(gains, tied, -math.inf), best)
            ranks = next_ranks
        return best

    @callback
    def best_gains(work: Workspace, node: OpenNode, features: Indices) -> None:
        rules, count, cuts = work.rules, node.count, work.cuts
        least = larger(rules.min_leaf_rows, math.ceil(rules.min_leaf_weight))
        waiting, n_waiting, best_of_all = on_stack(QUAD, np.int32), 0, -math.inf
        for i in range(len(features)):
            feature = features[i]
            entries = list_at(work.lists, work.list_starts[feature])
            length = len(entries) - N_HEADERS
            if rules.n_levels[feature] or rank_of(entries[length]) == MISSING_RANK:
                cuts[feature].best_gain = math.nan
            elif length == count:
                waiting[n_waiting] = feature
                n_waiting += 1
            else:  # from both ends to the zeros
                n_negative = count_below(entries, 0)
                n_down = smaller(length - n_negative, count - least)
                best = best_gain(work, entries, length, -1, least, n_down)
                if n_negative:
                    n_up = smaller(n_negative, count - least)
                    best = larger(best_gain(work, entries, 1, 1, least, n_up), best)
                note_best_gain(cuts[feature], best)
                best_of_all = larger(best, best_of_all)
            if n_waiting == QUAD or (n_waiting and i == len(features) - 1):
                bests = best_in_lanes(work, waiting[:n_waiting], least, count - least)
                for lane in range(n_waiting):
                    best = in_lane(bests, lane)
                    note_best_gain(cuts[waiting[lane]], best)
                    best_of_all = larger(best, best_of_all)
                n_waiting = 0
        node.floor = larger(node.floor, best_of_all - TIE * node.loss)

    return best_gains
