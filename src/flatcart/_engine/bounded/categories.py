"""Categorical features in the bounded search: their histograms are exact already."""

from flatcart._engine.bounded.records import Search
from flatcart._engine.jit.intrinsics import copy
from flatcart._engine.jit.kernels import helper, kernel
from flatcart._engine.jit.views import Indices
from flatcart._engine.rules.levels import (
    MISSING_LEVEL,
    Levels,
    list_left_levels,
    recall_levels,
    search_levels,
)
from flatcart._engine.rules.records import COUNT


@helper
def _gather(search: Search, levels: Levels, index: int, feature: int) -> int:
    buckets, n_levels = (
        search.histograms[index][search.bins.offsets[feature] :],
        search.rules.n_levels[feature],
    )
    n = 0
    for code in range(n_levels + 1):
        if buckets[code, COUNT]:
            copy(levels.buckets[n], buckets[code])
            levels.codes[n] = code if code < n_levels else MISSING_LEVEL
            n += 1
    return n


@kernel
def screen_levels(search: Search, levels: Levels, index: int, feature: int) -> float:
    site, summary = search.batch.sites[index], search.batch.summaries[index]
    n = _gather(search, levels, index, feature)
    search_levels(search.rules, site, summary, feature, search.cuts[index, feature], levels, n)
    return 0.0


@kernel
def list_levels(search: Search, levels: Levels, index: int, feature: int, listed: Indices) -> float:
    """List the levels that the feature's cut sends left, and count them."""
    n = _gather(search, levels, index, feature)
    recall_levels(
        search.rules, search.batch.summaries[index], search.cuts[index, feature], levels, n
    )
    return list_left_levels(levels, n, listed)
