"""Categorical features in the histogram search: their histograms are exact already."""

from flatcart._engine.histogram.records import Search
from flatcart._engine.jit.decorators import callback, helper, interface
from flatcart._engine.jit.intrinsics import copy
from flatcart._engine.jit.views import Indices
from flatcart._engine.rules.levels import MISSING_LEVEL, Category, Levels
from flatcart._engine.rules.records import COUNT
from flatcart._engine.rules.subsets import list_left_levels, recall_subset, search_subsets


@interface
def call_search_levels(search: Search, levels: Levels, place: int, feature: int) -> None:
    """Offer the best split of the feature's levels."""
    raise NotImplementedError


@interface
def call_list_levels(search: Search, levels: Levels, place: int, feature: int, out: Indices) -> int:
    """List the levels that the feature's cut sends left, and count them."""
    raise NotImplementedError


@helper
def _gather(search: Search, levels: Levels, place: int, feature: int) -> int:
    """Copy the buckets of the levels that the node has, and count them."""
    buckets = search.histograms[place][search.bins.offsets[feature] :]
    n_levels, n = search.rules.n_levels[feature], 0
    for code in range(n_levels + 1):
        if buckets[code, COUNT]:
            copy(levels.buckets[n], buckets[code])
            levels.codes[n] = code if code < n_levels else MISSING_LEVEL
            n += 1
    return n


@callback
def search_levels(search: Search, levels: Levels, place: int, feature: int) -> None:
    rules, batch, n = search.rules, search.batch, _gather(search, levels, place, feature)
    node, summary, cut = batch.nodes[place], batch.summaries[place], search.cuts[place, feature]
    search_subsets(Category(rules=rules, node=node, summary=summary, cut=cut, levels=levels, n=n))


@callback
def list_levels(search: Search, levels: Levels, place: int, feature: int, out: Indices) -> int:
    rules, batch, n = search.rules, search.batch, _gather(search, levels, place, feature)
    node, summary, cut = batch.nodes[place], batch.summaries[place], search.cuts[place, feature]
    recall_subset(Category(rules=rules, node=node, summary=summary, cut=cut, levels=levels, n=n))
    return list_left_levels(levels, n, out)
