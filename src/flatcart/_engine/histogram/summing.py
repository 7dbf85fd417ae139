"""Summing the rows of nodes into histograms: a bucket for each feature and bin."""

from typing import NamedTuple

from flatcart._engine.data import AHEAD, prefetch_targets, weight_of
from flatcart._engine.histogram.bins import is_wide, wide_code
from flatcart._engine.histogram.pieces import FIRST, Pieces
from flatcart._engine.histogram.records import Rows
from flatcart._engine.jit.claims import Claims, claimed
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import address_in, clear, prefetch, smaller
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.vectors import QUAD, Quad, plus_quad, quad_of_one, store_quad
from flatcart._engine.jit.views import Bytes, Floats, Floats2, Indices, Ints
from flatcart._engine.rules.buckets import add_buckets, add_row, fits_a_quad, quad_of
from flatcart._engine.rules.records import COUNT, SUMS, WEIGHT


@struct
class Summing(NamedTuple):
    """A node's first piece is summed into its own histogram, and each later one into a spare."""

    pieces: Pieces
    turns: Ints  # the pieces, largest first
    groups: Ints  # where groups of features begin, and the last one ends. A wide one is alone
    centres: Floats2  # by owner
    histograms: Floats2  # by owner
    spares: Floats2


class _Share(NamedTuple):
    """The rows and the features of one item."""

    order: Indices
    first: int
    end: int
    centres: Floats
    histogram: Floats


@inlined
def _read_row(rows: Rows, share: _Share, i: int) -> tuple[Bytes, Quad]:
    """The codes and the bucket of the share's row `i`. Past the last row, the bucket is empty."""
    order, first, end, centres, _ = share
    targets, codes, last = rows.targets, rows.table.codes, len(order) - 1
    row, ahead = order[smaller(i, last)], order[smaller(i + AHEAD, last)]
    prefetch_targets(targets, ahead)
    prefetch(address_in(codes, ahead) + first)
    prefetch(address_in(codes, ahead) + end - 1)
    return codes[row][first:], quad_of(targets, row, centres[0]) if i <= last else quad_of_one(0.0)


@inlined
def _add_quad(buckets: Floats, code: int, added: Quad) -> None:
    store_quad(buckets, QUAD * code, plus_quad(buckets, QUAD * code, added))


@inlined
def _sum_quads(rows: Rows, share: _Share) -> None:
    """Four rows at a time, which then share the cost of finding each feature's buckets."""
    offsets = rows.table.bins.offsets[share.first : share.end]
    for i in range(0, len(share.order), 4):
        codes_a, a = _read_row(rows, share, i)
        codes_b, b = _read_row(rows, share, i + 1)
        codes_c, c = _read_row(rows, share, i + 2)
        codes_d, d = _read_row(rows, share, i + 3)
        for feature in range(len(offsets)):
            buckets = share.histogram[QUAD * offsets[feature] :]
            _add_quad(buckets, codes_a[feature], a)
            _add_quad(buckets, codes_b[feature], b)
            _add_quad(buckets, codes_c[feature], c)
            _add_quad(buckets, codes_d[feature], d)


@inlined
def _sum_any(rows: Rows, share: _Share, own: Floats) -> None:
    """`own` is room for the bucket of a single row."""
    order, first, end, centres, histogram = share
    rules, targets, table = rows.rules, rows.targets, rows.table
    offsets, width, wide = table.bins.offsets, len(own), is_wide(table.bins, first)
    has_one_label = rules.classifies and rules.n_outputs == 1 and not rules.echo_at
    for i in range(len(order)):
        ahead = order[smaller(i + AHEAD, len(order) - 1)]
        prefetch_targets(targets, ahead)
        prefetch(address_in(table.codes, ahead) + first)
        row = order[i]
        codes = table.codes[row]
        if wide:
            at = width * (offsets[first] + wide_code(table.bins, table.X, row, first))
            add_row(rules, targets, row, centres, histogram[at:])
        elif has_one_label:  # the row touches three floats, however many classes there are
            weight, own_class = weight_of(targets.weight, row), SUMS + targets.labels[row, 0]
            for feature in range(first, end):
                at = width * (offsets[feature] + codes[feature])
                histogram[at + COUNT] += 1.0
                histogram[at + WEIGHT] += weight
                histogram[at + own_class] += weight
        else:
            clear(own)
            add_row(rules, targets, row, centres, own)
            for feature in range(first, end):
                bucket = histogram[width * (offsets[feature] + codes[feature]) :]
                add_buckets(bucket, bucket, own)


@kernel
def sum_pieces(claims: Claims, rows: Rows, job: Summing, scratch: Floats) -> None:
    """An item is one group of features of one piece."""
    n_groups, width, offsets = len(job.groups) - 1, rows.rules.width, rows.table.bins.offsets
    for item in claimed(claims):
        piece, group = job.pieces.all[job.turns[item // n_groups]], item % n_groups
        histogram = job.histograms[piece.owner] if piece.spare == FIRST else job.spares[piece.spare]
        share = _Share(
            order=rows.order[piece.begin : piece.end],
            first=job.groups[group],
            end=job.groups[group + 1],
            centres=job.centres[piece.owner],
            histogram=histogram,
        )
        clear(histogram[width * offsets[share.first] : width * offsets[share.end]])
        if fits_a_quad(rows.rules) and not is_wide(rows.table.bins, share.first):
            _sum_quads(rows, share)
        else:
            _sum_any(rows, share, scratch)


SLICE = 2048  # floats of a histogram, which stay in the cache while each spare is added to them


@kernel
def add_spares(claims: Claims, job: Summing) -> None:
    """Complete the histograms of nodes with several pieces. An item is one slice of them all."""
    for item in claimed(claims):
        begin = item * SLICE
        end = smaller(begin + SLICE, len(job.histograms[0]))
        for number in range(len(job.pieces.all)):
            piece = job.pieces.all[number]
            if piece.spare != FIRST:
                total = job.histograms[piece.owner][begin:end]
                add_buckets(total, total, job.spares[piece.spare][begin:end])
