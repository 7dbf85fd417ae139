"""Looking into windows: one pass over a node's rows fetches their cells or refines them."""

from flatcart._engine.bounded.histograms import AHEAD, prefetch_targets
from flatcart._engine.bounded.records import FINER, Findings, Rows, Windows, column_of
from flatcart._engine.data import cell_address, dense_cell
from flatcart._engine.jit.intrinsics import (
    address_in,
    fetch_add,
    float_bits,
    larger,
    prefetch,
    shift_right,
    smaller,
)
from flatcart._engine.jit.kernels import helper, inlined, kernel
from flatcart._engine.jit.views import Floats, Floats2, Indices, Ints
from flatcart._engine.rules.summaries import add_row
from flatcart._engine.sorting import LOW_HALF

CHUNK = 512


@inlined
def _ordinal(value: float) -> int:
    """Counts floats in order. Cutting by it ends in a few rounds however values are spread."""
    bits = float_bits(value + 0.0)
    return bits ^ shift_right(bits >> 63, 1)


@inlined
def finer_bin(low: float, high: float, value: float) -> int:
    span, offset = _ordinal(high) - _ordinal(low), _ordinal(value) - _ordinal(low)
    dropped = 0 if 0 < span < 2**52 else 12  # too many to count in a float, or even in an integer
    finer = int(shift_right(offset, dropped) * ((FINER - 0.5) / shift_right(span, dropped)))
    return finer & FINER - 1  # in range even if X is changed under us


@inlined
def widen(lows: Floats, highs: Floats, finer: int, value: float) -> None:
    lows[finer], highs[finer] = smaller(value, lows[finer]), larger(value, highs[finer])


@inlined
def _locate(rows: Rows, windows: Windows, hits: Ints, found: Findings) -> int:
    """Keep the hits that lie in a window, now with that very window, and count them."""
    n_kept = 0
    for i in range(-AHEAD, len(hits)):
        if i + AHEAD < len(hits):
            row = hits[i + AHEAD] & LOW_HALF
            prefetch(cell_address(rows.X, row, windows[hits[i + AHEAD] >> 32].feature))
            prefetch_targets(rows.targets, row)
        if i < 0:
            continue
        row, at = hits[i] & LOW_HALF, hits[i] >> 32
        value = dense_cell(rows.X, row, windows[at].feature)
        n_later = windows[at].n_in_bucket
        while n_later > 1:
            half = n_later >> 1
            at, n_later = at + half * (windows[at + half].low <= value), n_later - half
        window = windows[at]
        hits[n_kept] = at << 32 | row
        n_kept += (window.low <= value) & (value <= window.high)
        if window.refines:
            finer = window.slot * FINER + finer_bin(window.low, window.high, value)
            prefetch(address_in(found.buckets[0], finer))
            prefetch(address_in(found.lows[0], finer))
            prefetch(address_in(found.highs[0], finer))
    return n_kept


@helper
def _take_hits(
    rows: Rows, windows: Windows, first: int, hits: Ints, frame: Floats, found: Findings
) -> None:
    """A hit is a row and the first window in its bin; refined windows can share a bin."""
    targets, cells = rows.targets, found.targets
    for i in range(_locate(rows, windows, hits, found)):
        row, at = hits[i] & LOW_HALF, hits[i] >> 32
        window = windows[at]
        value = dense_cell(rows.X, row, window.feature)
        if window.refines:
            slot, finer = window.slot, finer_bin(window.low, window.high, value)
            add_row(rows.rules, targets, row, frame, found.buckets[slot, finer])
            widen(found.lows[slot], found.highs[slot], finer, value)
        elif found.filled[first + at] < window.count:  # holds unless X is changed under us
            cell = window.slot + found.filled[first + at]
            found.filled[first + at] += 1
            found.values[cell] = value
            for output in range(rows.rules.n_outputs):
                if len(targets.y):
                    cells.y[cell, output] = targets.y[row, output]
                else:
                    cells.labels[cell, output] = targets.labels[row, output]
            if len(targets.weight):
                cells.weight[cell] = targets.weight[row]


@kernel
def share_windows(windows: Windows, n_threads: int, starts: Ints) -> int:
    """Cut the windows into the runs that `probe` claims, and count those.

    A site with more than one thread's share of the cells is cut between its features.
    """
    n_cells = 0
    for i in range(len(windows)):
        n_cells += windows[i].count
    n_runs = in_run = 0
    for i in range(len(windows)):
        window, previous = windows[i], windows[larger(i - 1, 0)]
        is_full = 2 * n_threads * in_run > n_cells and window.feature != previous.feature
        if i == 0 or window.site != previous.site or (is_full and n_threads > 1):
            starts[n_runs], in_run = i, 0
            n_runs += 1
        in_run += window.count
    starts[n_runs] = len(windows)
    return n_runs


@kernel
def probe(
    claims: Ints,
    rows: Rows,
    nodes: Ints,
    frames: Floats2,
    starts: Ints,
    all_windows: Windows,
    found: Findings,
    window_in: Indices,
    hits: Ints,
) -> int:
    """Fill `found`. A claim is a run of one site's windows, in order of bucket and value.

    `window_in` has -1 for each bucket, and is left so.
    """
    offsets = rows.bins.offsets
    while True:
        item = fetch_add(claims, 1)
        if item >= len(starts) - 1:
            return 0
        first = starts[item]
        windows = all_windows[first : starts[item + 1]]
        span, frame = rows.spans[nodes[windows[0].site]], frames[windows[0].site]
        order = rows.order[span[0] : span[1]]
        features, n_features = hits[2 * CHUNK :], 0
        for i in range(len(windows)):
            if i == 0 or windows[i].bucket != windows[i - 1].bucket:
                window_in[windows[i].bucket] = i
            if i == 0 or windows[i].feature != windows[i - 1].feature:
                features[n_features] = windows[i].feature
                n_features += 1
        n_hits = 0
        for begin in range(0, len(order), CHUNK):
            end = smaller(begin + CHUNK, len(order))
            for turn in range(n_features):
                feature = features[turn]
                window_of, (column, step) = window_in[offsets[feature] :], column_of(rows, feature)
                for i in range(begin, end):
                    if step > 1 and turn == 0 and i + 2 * AHEAD < len(order):
                        prefetch(address_in(column, order[i + 2 * AHEAD] * step))
                    row = order[i]
                    hits[n_hits] = hit = window_of[column[row * step]] << 32 | row
                    n_hits += hit >= 0
                if n_hits >= CHUNK or (end == len(order) and turn == n_features - 1):
                    _take_hits(rows, windows, first, hits[:n_hits], frame, found)
                    n_hits = 0
        for i in range(len(windows)):
            window_in[windows[i].bucket] = -1
