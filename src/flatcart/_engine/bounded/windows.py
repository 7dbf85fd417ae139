"""Choosing which windows to look into next, and how."""

import math

from flatcart._engine.bounded.records import FINER, Search, Windows
from flatcart._engine.jit.intrinsics import copy, smaller
from flatcart._engine.jit.kernels import kernel
from flatcart._engine.jit.views import Floats3, Ints

_FEW_CELLS = 4 * FINER  # a window with no more is not worth refining


@kernel
def give_up_unpruned(search: Search, windows: Windows, most_cells: int) -> int:
    """Raise to infinity the floor of sites where most cells survive, if they are not too many.

    Each site's windows lie together. Returns the number of such sites.
    """
    n_sites = surviving = 0
    for i in range(len(windows)):
        surviving += windows[i].count
        if i + 1 == len(windows) or windows[i + 1].site != windows[i].site:
            site = search.batch.sites[windows[i].site]
            n_cells = site.count * len(search.rules.n_levels)
            if n_cells < 2 * surviving and n_cells <= most_cells:
                site.floor = math.inf
                n_sites += 1
            surviving = 0
    return n_sites


@kernel
def keep_hopeful(
    search: Search,
    windows: Windows,
    contexts: Floats3,
    order: Ints,
    kept: Windows,
    kept_contexts: Floats3,
) -> int:
    """Copy, in `order`, the windows whose bound still reaches the floor, and count them."""
    n_kept = 0
    for i in range(len(order)):
        window = windows[order[i]]
        if window.bound >= search.batch.sites[window.site].floor:
            kept[n_kept] = window
            copy(kept_contexts[n_kept], contexts[order[i]])
            n_kept += 1
    return n_kept


@kernel
def plan_probe(search: Search, windows: Windows, room: int, most_fetched: int, starts: Ints) -> int:
    """Fetch or refine the first windows, as far as `room` bytes go.

    Fills `starts` with where each site's begin and the last one's end, and returns how many sites.
    """
    rules, n_cells = search.rules, 0
    cell_bytes = 8 * (1 + rules.n_outputs + rules.weighted)
    for i in range(len(windows)):
        n_cells += windows[i].count
    if n_cells * cell_bytes > room:
        most_fetched = _FEW_CELLS
    n_sites = n_cells = n_refined = 0
    for i in range(len(windows)):
        window = windows[i]
        window.refines = window.count > most_fetched
        room -= 8 * FINER * (rules.width + 2) if window.refines else cell_bytes * window.count
        if room < 0 and i > 0:
            break
        if window.refines:
            window.slot, n_refined = n_refined, n_refined + 1
        else:
            window.slot, n_cells = n_cells, n_cells + window.count
        if i == 0 or window.site != windows[i - 1].site:
            starts[n_sites] = i
            n_sites += 1
        starts[n_sites] = i + 1
    n_in_bucket, last = 0, starts[n_sites] - 1
    for back in range(last + 1):
        window, following = windows[last - back], windows[smaller(last - back + 1, last)]
        shares = (window.site == following.site) & (window.bucket == following.bucket)
        window.n_in_bucket = n_in_bucket = 1 + shares * n_in_bucket
    return n_sites
