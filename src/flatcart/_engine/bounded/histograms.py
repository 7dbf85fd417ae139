"""Summing a node's rows into buckets, by feature and bin."""

from flatcart._engine.bounded.bins import is_wide, wide_code
from flatcart._engine.bounded.records import Plans, Rows
from flatcart._engine.data import Targets, weight_of
from flatcart._engine.jit.intrinsics import address_in, clear, fetch_add, prefetch, smaller
from flatcart._engine.jit.kernels import inlined, kernel
from flatcart._engine.jit.vectors import plus_quad, store_quad
from flatcart._engine.jit.views import Floats, Floats2, Indices, Ints
from flatcart._engine.rules.records import COUNT, SUMS, WEIGHT
from flatcart._engine.rules.summaries import add_buckets, add_row, fits_a_quad, quad_of

AHEAD = 24  # rows


@inlined
def prefetch_targets(targets: Targets, row: int) -> None:
    prefetch(address_in(targets.y, row) if len(targets.y) else address_in(targets.labels, row))
    if len(targets.weight):
        prefetch(address_in(targets.weight, row))


@inlined
def _sum_quads(
    rows: Rows, order: Indices, frame: Floats, first: int, last: int, histogram: Floats
) -> None:
    targets, offsets, centre = rows.targets, rows.bins.offsets[first:last], frame[4]
    for i in range(len(order)):
        ahead = order[smaller(i + AHEAD, len(order) - 1)]
        prefetch_targets(targets, ahead)
        prefetch(address_in(rows.codes, ahead) + first)
        prefetch(address_in(rows.codes, ahead) + last - 1)
        codes, added = rows.codes[order[i]][first:], quad_of(targets, order[i], centre)
        for feature in range(len(offsets)):
            at = 4 * (offsets[feature] + codes[feature])
            store_quad(histogram, at, plus_quad(histogram, at, added))


@inlined
def _sum_any(
    rows: Rows, order: Indices, frame: Floats, first: int, last: int, histogram: Floats, own: Floats
) -> None:
    rules, targets, offsets, width = rows.rules, rows.targets, rows.bins.offsets, len(own)
    one_class = rules.classifies and rules.n_outputs == 1
    wide = is_wide(rows.bins, first)
    for i in range(len(order)):
        ahead = order[smaller(i + AHEAD, len(order) - 1)]
        prefetch_targets(targets, ahead)
        prefetch(address_in(rows.codes, ahead) + first)
        row = order[i]
        codes = rows.codes[row]
        if wide:
            at = width * (offsets[first] + wide_code(rows.bins, rows.X, row, first))
            add_row(rules, targets, row, frame, histogram[at:])
        elif one_class:
            weight, column = weight_of(targets.weight, row), SUMS + targets.labels[row, 0]
            for feature in range(first, last):
                at = width * (offsets[feature] + codes[feature])
                histogram[at + COUNT] += 1.0
                histogram[at + WEIGHT] += weight
                histogram[at + column] += weight
        else:
            clear(own)
            add_row(rules, targets, row, frame, own)
            for feature in range(first, last):
                bucket = histogram[width * (offsets[feature] + codes[feature]) :]
                add_buckets(bucket, bucket, own)


@kernel
def sum_histograms(
    claims: Ints,
    rows: Rows,
    plans: Plans,
    turns: Ints,
    frames: Floats2,
    groups: Ints,
    histograms: Floats2,
    scratch: Floats,
) -> int:
    """Fill the histograms of the sites in `turns`. A claim is one group of features of one site.

    Each bucket is summed by one thread in the order of its rows, however features are grouped.
    A wide feature must be a group of its own.
    """
    n_groups, width = len(groups) - 1, rows.rules.width
    while True:
        item = fetch_add(claims, 1)
        if item >= len(turns) * n_groups:
            return 0
        site, first, last = (
            turns[item // n_groups],
            groups[item % n_groups],
            groups[item % n_groups + 1],
        )
        span, histogram = rows.spans[plans[site].summed_node], histograms[site]
        order = rows.order[span[0] : span[1]]
        clear(histogram[width * rows.bins.offsets[first] : width * rows.bins.offsets[last]])
        if fits_a_quad(rows.rules) and not is_wide(rows.bins, first):
            _sum_quads(rows, order, frames[site], first, last, histogram)
        else:
            _sum_any(rows, order, frames[site], first, last, histogram, scratch)
