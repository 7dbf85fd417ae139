"""The training rows as kernels read them."""

from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.intrinsics import NUMBER_TYPES, read_number
from flatcart._engine.jit.kernels import inlined
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Floats, Floats2, Indices, Indices2, Ints
from flatcart._engine.problem import SparseRows

NO_FLOATS, NO_FLOATS2 = np.empty(0), np.empty((0, 0))
NO_INTS = np.empty(0, np.int64)
NO_INDICES, NO_INDICES2 = np.empty(0, np.int32), np.empty((0, 0), np.int32)
FLOAT32 = NUMBER_TYPES.index("f4")
_NUMBER_TYPE = {np.dtype(name): position for position, name in enumerate(NUMBER_TYPES)}
_NUMBER_TYPE[np.dtype(bool)] = NUMBER_TYPES.index("u1")


@struct
class Matrix(NamedTuple):
    """X in place: dense by address and strides, or CSR. Whoever makes one keeps X alive."""

    address: int = 0
    row_stride: int = 0
    column_stride: int = 0
    number_type: int = 0
    data: Floats = NO_FLOATS
    indices: Indices = NO_INDICES
    indptr: Ints = NO_INTS


def as_matrix(X: np.ndarray | SparseRows) -> Matrix:
    if isinstance(X, SparseRows):
        return Matrix(data=X.data, indices=X.indices, indptr=X.indptr)
    return Matrix(X.ctypes.data, X.strides[0], X.strides[1], _NUMBER_TYPE[X.dtype])


@inlined
def cell_address(X: Matrix, row: int, feature: int) -> int:
    return X.address + row * X.row_stride + feature * X.column_stride


@inlined
def dense_cell(X: Matrix, row: int, feature: int) -> float:
    return read_number(cell_address(X, row, feature), X.number_type)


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
        return Targets(
            *(
                np.empty((n_rows, *part.shape[1:]), part.dtype) if len(part) else part
                for part in self
            )
        )


@inlined
def weight_of(weights: Floats, row: int) -> float:
    return weights[row] if len(weights) else 1.0
