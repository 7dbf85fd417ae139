"""Arrays and sparse matrices, in the forms that the engine reads."""

import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from flatcart._engine import SparseRows, as_printed
from flatcart._inputs.limits import check_limit
from flatcart._inputs.objects import joined, read_objects

Matrix = np.ndarray | SparseRows

ENGINE_DTYPES: frozenset[np.dtype] = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))
_FEW_CELLS = 400  # of a list; NumPy reads so few sooner


def as_array(values: Any, name: str) -> np.ndarray:
    """Like `np.asarray`, but masked cells are missing, and a list's cells keep their meaning."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and not values.dtype.names:
        return _unmask(values)
    if type(values) is list and values and (floats := _read_floats(values)) is not None:
        return floats
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length: {error}") from None
    if array.dtype.kind in "US" and isinstance(values, (list, tuple)):
        cells = np.array(values, dtype=object)
        if len(set(map(type, cells.flat))) > 1:
            return cells
    is_rows = isinstance(values, (list, tuple)) and array.ndim == 2
    if is_rows and array.dtype == np.float64 and np.float32 in map(type, values[0]):
        return np.array(list(map(list, values)), dtype=object)
    return array


def _read_floats(values: list[Any]) -> np.ndarray | None:
    """Many numbers, or rows of them, with a float among the first. NumPy is slower at it."""
    first = values[0]
    if type(first) is float and len(values) > _FEW_CELLS:
        column = read_objects(values.__getitem__, len(values), 1)
        return None if column is None else column[:, 0]
    if type(first) not in (list, tuple) or len(values) * len(first) <= _FEW_CELLS:
        return None
    if float not in map(type, first) or set(map(type, values)) != {type(first)}:
        return None
    if set(map(len, values)) != {len(first)}:
        return None
    return read_objects(lambda rows: joined(values[rows]), len(values), len(first))


def _unmask(values: Any) -> np.ndarray:
    cells = np.asarray(values.data)
    if not np.ma.is_masked(values):
        return cells
    if cells.dtype.kind in "biufmM":
        gap = np.array("NaT", cells.dtype) if cells.dtype.kind in "mM" else np.nan
        return np.where(values.mask, gap, cells)
    return np.where(values.mask, np.array(None), cells.astype(object))


def check_two_dimensional(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a 2D array of rows and features, but its shape is {shape}. Reshape your "
            "data with X.reshape(-1, 1) for a single feature or X.reshape(1, -1) for a single row."
        )


def engine_numbers(array: np.ndarray) -> np.ndarray:
    """A real-valued array in a dtype and alignment that kernels read: itself where possible."""
    if array.dtype in ENGINE_DTYPES and array.flags.aligned:
        return array
    native = array.dtype.newbyteorder("=")
    if native in ENGINE_DTYPES:
        return array.astype(native)
    return array.astype(np.float32 if native.itemsize < 4 else np.float64)


def as_float64(numbers: np.ndarray, widen: bool) -> np.ndarray:
    """A float32 becomes the number that it prints as, unless `widen` asks for its bits."""
    if numbers.dtype == np.float32 and not widen:
        return as_printed(numbers)
    return np.ascontiguousarray(numbers, np.float64)


def is_sparse(X: Any) -> bool:
    scipy_sparse = sys.modules.get("scipy.sparse")
    return scipy_sparse is not None and scipy_sparse.issparse(X)


def sparse_rows(X: Any, needed: Collection[int] | None = None) -> SparseRows:
    """A CSR matrix is read in place, as it is. Features that are not `needed` may be left out."""
    check_two_dimensional(X.shape)
    check_limit(X.shape[0], "rows", "Sparse X")
    check_limit(X.shape[1], "features", "X")
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported in X.")
    if X.format in ("csr", "csc"):
        _check_compressed(X)
    shape = int(X.shape[0]), int(X.shape[1])
    if X.format != "csc" or needed is None:
        return _in_place(X.tocsr(), shape)
    features = np.array(sorted(needed), np.int32)
    rows = _in_place(X[:, features].tocsr(), shape)
    return rows._replace(indices=features[rows.indices])


def _in_place(csr: Any, shape: tuple[int, int]) -> SparseRows:
    return SparseRows(
        data=engine_numbers(csr.data[: csr.nnz]),
        indices=np.ascontiguousarray(csr.indices[: csr.nnz], np.int32),
        indptr=np.ascontiguousarray(csr.indptr, np.int64),
        shape=shape,
        # Only if SciPy knows already: to find out takes as long as to walk a tree.
        is_tidy=bool(getattr(csr, "_has_canonical_format", False)),
    )


def tidied(X: SparseRows) -> SparseRows:
    """With each row's cells in order, and repeated ones added up."""
    if X.is_tidy:
        return X
    csr = sys.modules["scipy.sparse"].csr_matrix((X.data, X.indices, X.indptr), X.shape)
    if csr.has_canonical_format:
        return X._replace(is_tidy=True)
    # Two transposes sort the rows sooner than SciPy's sort, but visit every column.
    csr = csr.tocsc().tocsr() if csr.nnz > X.shape[1] else csr.copy()
    csr.sum_duplicates()
    return _in_place(csr, X.shape)._replace(is_tidy=True)


def for_any_kernel(X: Matrix, widen: bool) -> Matrix:
    """A sparse matrix is made tidy, and of float64. Only the walks to the leaves need neither."""
    if not isinstance(X, SparseRows):
        return X
    X = tidied(X)
    return X._replace(data=as_float64(X.data, widen))


def sparse_columns(columns: list[tuple[Any, Any]], n_rows: int, widen: bool) -> SparseRows:
    """The matrix of these columns, each given as its rows that are not zero and their numbers."""
    rows = np.concatenate([rows for rows, _ in columns])
    data = np.concatenate([as_float64(numbers, widen) for _, numbers in columns])
    features = np.arange(len(columns), dtype=np.int32).repeat([len(rows) for rows, _ in columns])
    by_row = rows.argsort(kind="stable")
    starts = rows[by_row].searchsorted(np.arange(n_rows + 1)).astype(np.int64)
    return SparseRows(data[by_row], features[by_row], starts, (n_rows, len(columns)))


def _check_compressed(X: Any) -> None:
    """SciPy lets index arrays hold anything, and neither its kernels nor ours check them."""
    n_major, n_minor = X.shape if X.format == "csr" else X.shape[::-1]
    starts = X.indptr
    if (
        len(starts) != n_major + 1
        or starts[0] != 0
        or starts[-1] > min(len(X.indices), len(X.data))
        or (starts[1:] < starts[:-1]).any()
    ):
        raise ValueError("Sparse X is malformed: its indptr does not match its shape and data.")
    indices = X.indices[: starts[-1]]
    if indices.dtype != np.int32:
        indices = indices.astype(np.int64, copy=False)
    unsigned = indices.view(f"u{indices.itemsize}")  # so that a negative one is too large
    if len(indices) and unsigned.max() >= n_minor:
        raise ValueError("Sparse X is malformed: it has indices outside its shape.")
