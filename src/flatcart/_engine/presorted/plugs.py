"""Choosing the kernels that a fit plugs into the builder."""

from collections.abc import Callable
from functools import cache
from typing import Any

from flatcart._engine.jit.kernels import address_of
from flatcart._engine.presorted import categories, draws, listing, medians, sweeps
from flatcart._engine.presorted.skimming import skim_squares
from flatcart._engine.presorted.workspace import Plugs
from flatcart._engine.rules.records import ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, Rules
from flatcart._engine.rules.summaries import describer

Kernel = Callable[..., Any] | None


def _criterion_kernels(rules: Rules) -> tuple[Kernel, Kernel, Kernel, Kernel]:
    """Those that describe a node, prepare it, sweep a line, and skim them all."""
    if rules.criterion == ABSOLUTE_ERROR:
        return medians.describe_medians, medians.prepare_ranks, medians.sweep_medians, None
    describe, constrained = describer(rules), len(rules.monotonic) > 0
    if rules.n_outputs > 1 or (rules.criterion == ENTROPY and (rules.weighted or constrained)):
        return describe, None, sweeps.sweep_buckets, None
    if rules.criterion == ENTROPY:
        return describe, sweeps.prepare_classes, sweeps.sweep_entropy, None
    if rules.criterion == POISSON:
        return describe, sweeps.prepare_residuals, sweeps.sweep_poisson, None
    if rules.criterion == GINI and rules.n_classes != 2:
        return describe, sweeps.prepare_classes, sweeps.sweep_gini, None
    skim = None if rules.weighted or constrained or rules.random_splits else skim_squares
    return describe, sweeps.prepare_residuals, sweeps.sweep_squares, skim


@cache
def _addresses(*kernels: Kernel) -> Plugs:
    return Plugs(*(address_of(kernel) if kernel else 0 for kernel in kernels))


def choose_plugs(rules: Rules, has_categories: bool, is_dense: bool, lists_all: bool) -> Plugs:
    key_levels: Kernel = None
    if has_categories and rules.random_splits:
        key_levels = draws.key_at_random
    elif has_categories and rules.criterion == ABSOLUTE_ERROR:
        key_levels = medians.key_by_median
    return _addresses(
        *_criterion_kernels(rules),
        categories.search_categories if has_categories else None,
        categories.send_categories if has_categories else None,
        key_levels,
        draws.search_at_random if rules.random_splits else None,
        None if lists_all and rules.max_features == len(rules.n_levels) else draws.search_drawn,
        listing.list_dense if is_dense else listing.list_sparse,
    )
