"""The training rows as kernels read them."""

from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import inlined
from flatcart._engine.jit.intrinsics import address_in, load_number, prefetch
from flatcart._engine.jit.structs import NUMBER_TYPES, Strided, struct
from flatcart._engine.jit.views import (
    NO_FLOATS,
    NO_INDICES,
    NO_INTS,
    Floats,
    Floats2,
    Indices,
    Indices2,
    Ints,
)

FLOAT32, FLOAT64 = NUMBER_TYPES.index("f4"), NUMBER_TYPES.index("f8")
AHEAD = 24  # rows; in about that time, memory that was prefetched arrives


@inlined
def cell_address(X: Strided, row: int, feature: int) -> int:
    return X.address + row * X.row_stride + feature * X.column_stride


@inlined
def dense_cell(X: Strided, row: int, feature: int) -> float:
    return load_number(cell_address(X, row, feature), X.number_type)


@struct
class Compressed(NamedTuple):
    """The stored cells of a sparse X, by row (CSR) or by column (CSC)."""

    starts: Ints
    indices: Indices
    values: Floats


NOT_SPARSE = Compressed(starts=NO_INTS, indices=NO_INDICES, values=NO_FLOATS)


@inlined
def place_among(wanted: int, ascending: Indices) -> int:
    """Where it is, if it is there at all. `ascending` must not be empty."""
    start, count = 0, len(ascending)
    while count > 1:
        half = count >> 1
        start += half * (ascending[start + half] <= wanted)
        count -= half
    return start


@inlined
def stored_cell(rows: Compressed, row: int, feature: int) -> float:
    """The row must have the feature, and its cells be in order."""
    start, stop = rows.starts[row], rows.starts[row + 1]
    return rows.values[start + place_among(feature, rows.indices[start:stop])]


@struct
class Targets(NamedTuple):
    """What is known of each row. Either `y` or `labels` is empty; so is `weight` if all are 1."""

    y: Floats2
    labels: Indices2
    weight: Floats

    def take(self, rows: np.ndarray) -> "Targets":
        return Targets(*(part.take(rows, axis=0) if len(part) else part for part in self))

    def blank(self, n_rows: int) -> "Targets":
        """Room for `n_rows` rows of the same kind."""

        def room(part: np.ndarray) -> np.ndarray:
            return np.empty((n_rows, *part.shape[1:]), part.dtype) if len(part) else part

        return Targets(*map(room, self))


def join_targets(parts: list[Targets]) -> Targets:
    return Targets(*map(np.concatenate, zip(*parts, strict=True)))


@inlined
def weight_of(weights: Floats, row: int) -> float:
    return weights[row] if len(weights) else 1.0


@inlined
def prefetch_targets(targets: Targets, row: int) -> None:
    prefetch(address_in(targets.y, row) if len(targets.y) else address_in(targets.labels, row))
    if len(targets.weight):
        prefetch(address_in(targets.weight, row))
