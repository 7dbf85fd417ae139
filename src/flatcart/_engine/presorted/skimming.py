"""Finding only the top gain of each line, so that just the winner needs a search.

Most nodes of a deep tree have a few rows and many tied cuts, where a sweep's branches cannot be
guessed. A skim has none. It does the arithmetic of `sweep_squares` for unit weights.
"""

import math

from flatcart._engine.jit.intrinsics import (
    float_bits,
    from_bits,
    larger,
    shift_right,
    smaller,
)
from flatcart._engine.jit.kernels import inlined, kernel
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.presorted.lines import HEADER, MISSING_RANK, count_below, line_at
from flatcart._engine.presorted.workspace import Workspace
from flatcart._engine.rules.choice import TIE
from flatcart._engine.rules.records import Site
from flatcart._engine.sorting import LOW_HALF


@inlined
def _top_gain(
    residual: Floats, balance: Floats, line: Ints, at: int, step: int, least: int, n: int
) -> float:
    excess = 0.0
    for _ in range(smaller(least - 1, n)):
        excess += residual[line[at] & LOW_HALF]
        at += step
    top, entry = -1, line[at]
    for moved in range(least - 1, n):
        excess += residual[entry & LOW_HALF]
        at += step
        # Gains order as their bits do, and among integers the compiler does not branch.
        no_cut = shift_right(entry ^ line[at], 32) - 1 >> 63
        top = larger(float_bits(excess * excess * balance[moved]) | no_cut, top)
        entry = line[at]
    return from_bits(top) if top >= 0 else -math.inf


@kernel
def skim_squares(work: Workspace, site: Site, start: int, end: int) -> float:
    """List the lines in `work.searched` and count them. A top of NaN asks for a full search."""
    rules, residual, balance = work.rules, work.tallies.residual, work.tallies.by_count
    count, least = site.count, larger(rules.min_leaf_rows, math.ceil(rules.min_leaf_weight))
    n_lines, best = 0, -math.inf
    while start < end:
        line = line_at(work.lines, start)
        feature, length = (line[0] >> 32) - HEADER, len(line) - 2
        if rules.n_levels[feature] or line[length] >> 32 == MISSING_RANK:
            top = math.nan
        elif work.is_distinct[feature] & (least == 1):
            top = excess = 0.0
            for moved in range(count - 1):
                excess += residual[line[moved + 1] & LOW_HALF]
                top = larger(excess * excess * balance[moved], top)
        elif length == count:
            top = _top_gain(residual, balance, line, 1, 1, least, count - least)
        else:
            n_negative = count_below(line, 0)
            n_positive = smaller(length - n_negative, count - least)
            top = larger(
                _top_gain(residual, balance, line, 1, 1, least, smaller(n_negative, count - least)),
                _top_gain(residual, balance, line, length, -1, least, n_positive),
            )
        work.searched[n_lines], work.line_starts[feature] = feature, start
        work.cuts[feature].top, best = top, larger(top, best)
        n_lines, start = n_lines + 1, start + length + 1
    site.floor = larger(site.floor, best - TIE * site.loss)
    return n_lines
