"""Deciding from what the windows held."""

import math

from flatcart._engine.bounded.probing import finer_bin, widen
from flatcart._engine.bounded.records import ABOVE, FINER, Findings, Search, Window, Windows
from flatcart._engine.bounded.scanning import Scanner, keep_windows, scan
from flatcart._engine.jit.intrinsics import clear, copy, fetch_add
from flatcart._engine.jit.kernels import helper, inlined, kernel
from flatcart._engine.jit.views import Floats, Floats2, Floats3, Ints
from flatcart._engine.rules.summaries import add_row
from flatcart._engine.sorting import sort


@helper
def _scan_finer(
    search: Search,
    scanner: Scanner,
    window: Window,
    context: Floats2,
    buckets: Floats2,
    lows: Floats,
    highs: Floats,
) -> None:
    index, feature = window.site, window.feature
    scan(search, scanner, index, feature, buckets, lows, highs, context, False)
    keep_windows(search, scanner, index, feature, buckets, lows, highs, context, window.bucket)


@inlined
def _narrow(
    search: Search, scanner: Scanner, window: Window, context: Floats2, found: Findings
) -> None:
    """Refine fetched cells, and shrink the window to those that are still worth sorting."""
    buckets, lows, highs = (
        scanner.cell_buckets[:FINER],
        scanner.sorter.values,
        scanner.sorter.ordered,
    )
    clear(buckets)
    for finer in range(FINER):
        lows[finer], highs[finer] = math.inf, -math.inf
    low, high, frame, places = (
        window.low,
        window.high,
        search.batch.frames[window.site],
        scanner.sorter.spare,
    )
    values = found.values[window.slot : window.slot + window.count]
    for i in range(len(values)):
        places[i] = finer_bin(low, high, values[i])
    for i in range(len(values)):
        add_row(search.rules, found.targets, window.slot + i, frame, buckets[places[i]])
        widen(lows, highs, places[i], values[i])
    first = scanner.n_found[0]
    _scan_finer(search, scanner, window, context, buckets, lows, highs)
    last, scanner.n_found[0], window.bound = scanner.n_found[0] - 1, first, -math.inf
    if last >= first:
        window.low, window.high = scanner.windows[first].low, scanner.windows[last].high
        window.bound = math.inf
        copy(context, scanner.contexts[first])
        copy(context[ABOVE], scanner.contexts[last, ABOVE])


@inlined
def _scan_cells(
    search: Search, scanner: Scanner, window: Window, context: Floats2, found: Findings
) -> None:
    """Scan the cells within the window in order, one bucket for each value."""
    sorter, buckets, cells, size = scanner.sorter, scanner.cell_buckets, scanner.cells, 0
    for cell in range(window.slot, window.slot + window.count):
        sorter.values[size], cells[size] = found.values[cell], cell
        size += (window.low <= found.values[cell]) & (found.values[cell] <= window.high)
    sort(sorter, size)
    clear(buckets[:size])
    values, frame, n = sorter.values, search.batch.frames[window.site], 0
    for i in range(size):
        n += i == 0 or sorter.ordered[i] != sorter.ordered[i - 1]
        values[n - 1] = sorter.ordered[i]
        add_row(search.rules, found.targets, cells[sorter.order[i]], frame, buckets[n - 1])
    scan(search, scanner, window.site, window.feature, buckets[:n], values, values, context, False)


@kernel
def settle(
    claims: Ints,
    search: Search,
    scanner: Scanner,
    starts: Ints,
    windows: Windows,
    contexts: Floats3,
    found: Findings,
) -> int:
    """Scan what was found in each site's windows. Refined ones may leave narrower windows."""
    while True:
        item = fetch_add(claims, 1)
        if item >= len(starts) - 1:
            return 0
        site = search.batch.sites[windows[starts[item]].site]
        for i in range(starts[item], starts[item + 1]):
            window, slot = windows[i], windows[i].slot
            if window.bound < site.floor:
                continue
            if window.refines:
                lows, highs = found.lows[slot], found.highs[slot]
                _scan_finer(search, scanner, window, contexts[i], found.buckets[slot], lows, highs)
            elif window.count > 2 * FINER:
                _narrow(search, scanner, window, contexts[i], found)
        for i in range(starts[item], starts[item + 1]):
            if windows[i].bound >= site.floor and not windows[i].refines:
                _scan_cells(search, scanner, windows[i], contexts[i], found)
