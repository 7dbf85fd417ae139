"""A block of rows: read from X, sent left or right at a split, and added to the result."""

from typing import NamedTuple

from flatcart._engine.data import Compressed, dense_cell
from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import clear
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.vectors import OCTET
from flatcart._engine.jit.views import Bytes, Floats, Floats2, Floats3, Indices
from flatcart._engine.predict.plain import is_listed
from flatcart._engine.shapley.layout import Room, Run
from flatcart._engine.shapley.octets import as_octets, spread
from flatcart._engine.thresholds import printed

_FEW_LEVELS = 64  # to compare an octet with each is quicker than to search for each row


@struct
class Job(NamedTuple):
    """Either `dense` or `sparse` is empty."""

    dense: Strided
    sparse: Compressed
    as_printed: bool  # whether a dense float32 stands for the number that it prints as
    values: Floats3  # of shape (rows, features, components)
    bases: Floats2  # of shape (rows, components)
    n_trees: int  # in all the runs, whose mean is explained
    stop: Bytes


@helper
def read_block(job: Job, run: Run, room: Room, first: int, n_rows: int) -> None:
    cells, stride, sparse = room.cells, room.n_rows, job.sparse
    clear(cells)
    for row in range(n_rows):
        if not len(sparse.starts):
            for column in range(len(run.features)):
                x = dense_cell(job.dense, first + row, run.features[column])
                cells[column * stride + row] = printed(x) if job.as_printed else x
            continue
        cell, end = sparse.starts[first + row], sparse.starts[first + row + 1]
        for column in range(len(run.features)):  # both lists of features ascend
            while cell < end and sparse.indices[cell] < run.features[column]:
                cell += 1
            if cell < end and sparse.indices[cell] == run.features[column]:
                cells[column * stride + row] = sparse.values[cell]


@helper
def write_block(job: Job, run: Run, room: Room, first: int, n_rows: int) -> None:
    stride = room.n_rows
    for component in range(run.width):
        base = room.base[component] / job.n_trees
        for row in range(n_rows):
            job.bases[first + row, component] += base
    for row in range(n_rows):
        for column in range(len(run.features)):
            values = job.values[first + row, run.features[column]]
            for component in range(run.width):
                values[component] += room.sums[(column * run.width + component) * stride + row]


@inlined
def rows_at_most(cells: Floats, threshold: float, with_missing: bool) -> int:
    octets, bound, at_most, above = as_octets(cells), spread(threshold), 0, 0
    for octet in range(len(octets)):
        at_most |= (octets[octet] <= bound) << octet * OCTET
        above |= (octets[octet] > bound) << octet * OCTET
    return ~above if with_missing else at_most


@helper
def rows_listed(cells: Floats, levels: Indices) -> int:
    octets, rows = as_octets(cells), 0
    if len(levels) > _FEW_LEVELS:
        for row in range(len(cells)):
            rows |= is_listed(cells[row], levels) << row
        return rows
    for octet in range(len(octets)):
        lanes = 0
        for at in range(len(levels)):
            lanes |= octets[octet] == spread(levels[at])
        rows |= lanes << octet * OCTET
    return rows
