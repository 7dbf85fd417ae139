"""The columns of plain numbers in a frame, taken with few calls to its library."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np

from flatcart._inputs.blocks import MOST_ROWS_ACROSS, Block, object_blocks
from flatcart._inputs.columns import real_numbers
from flatcart._inputs.frames import column_at, is_a, series_cells
from flatcart._inputs.matrices import Matrix, engine_numbers, sparse_columns

_MOST_ROWS = 2**13  # a block is copied twice, so longer columns are read sooner one by one
_FEW_COLUMNS = 4  # so few are read sooner one by one than sorted out by polars or Arrow
_SHARE_TO_TAKE_ALL = 0.4  # to pick out more columns, and to spread them again, costs more
_MOST_ROWS_AS_TUPLES = 4  # so few come sooner that way than from polars' pool of threads
# NumPy's letters. No type holds both int64 and uint64, so the latter is left to be read by column.
_PLAIN_TYPES, _OTHER_TYPE = "?bBhHiIlqfd", "V"


def frame_matrix(
    frame: Any, fitting: bool, widen: bool, share: float, positions: Sequence[int]
) -> Matrix | None:
    """These columns, of which a `share` is needed, if the frame is best taken as one matrix."""
    if is_a(frame, "pandas", "DataFrame"):
        return _pandas_matrix(frame, fitting, widen, positions)
    is_cheap = 0 < len(frame) <= _MOST_ROWS and share > _SHARE_TO_TAKE_ALL
    if not (is_cheap and isinstance(positions, range)):
        return None
    if len(letters := set(_type_letters(frame))) > 1 or letters.isdisjoint(_PLAIN_TYPES):
        return None
    matrix = _as_matrix(frame, letters)
    # Classes keep their type, which gaps would turn into floats.
    return matrix if not fitting or matrix.dtype == letters.pop() else None


def _pandas_matrix(
    frame: Any, fitting: bool, widen: bool, positions: Sequence[int]
) -> Matrix | None:
    """If it is itself one array of numbers, or a sparse matrix."""
    in_order = isinstance(positions, range)
    dtypes = frame.dtypes.values if in_order else frame.dtypes.values[positions]
    distinct = set(dtypes)
    if not all(dtype.kind in "biuf" for dtype in distinct):
        return None
    if any(map(_is_sparse, distinct)) and 2 * sum(map(_is_sparse, dtypes)) > len(dtypes):
        columns = [_stored_cells(column_at(frame, position)) for position in positions]
        return sparse_columns(columns, len(frame), widen)
    if not in_order or len(distinct) > 1 or not isinstance(dtypes[0], np.dtype):
        return None
    # Columns that lie apart would all be copied, even those that the tree does not use.
    is_one_array = column_at(frame, 0).base is column_at(frame, len(dtypes) - 1).base
    return engine_numbers(frame.to_numpy()) if fitting or is_one_array else None


def _is_sparse(dtype: Any) -> bool:
    return is_a(dtype, "pandas", "SparseDtype") and dtype.fill_value == 0


def _stored_cells(array: Any) -> tuple[np.ndarray, np.ndarray]:
    if _is_sparse(array.dtype):
        return array.sp_index.to_int_index().indices, array.sp_values
    return np.arange(len(array)), real_numbers(series_cells(array), "X")


def frame_blocks(
    frame: Any, keys: list[Any], fitting: bool, positions: Sequence[int]
) -> list[Block]:
    """The plain numbers among these columns."""
    if not 0 < len(frame) <= _MOST_ROWS:
        return []
    if is_a(frame, "pandas", "DataFrame"):
        return _pandas_blocks([column_at(frame, position) for position in positions], fitting)
    if len(positions) <= _FEW_COLUMNS:
        return []
    return _library_blocks(*_select(frame, keys, positions), fitting)


def _pandas_blocks(columns: list[Any], fitting: bool) -> list[Block]:
    are_objects = all(type(array) is np.ndarray and array.dtype == object for array in columns)
    if are_objects and len(columns[0]) <= MOST_ROWS_ACROSS:
        return object_blocks(np.array(columns).T, fitting, range(len(columns)))
    by_dtype: dict[np.dtype, dict[int, np.ndarray]] = defaultdict(dict)
    for place, column in enumerate(columns):
        if column.dtype.kind in "biuf":
            array = np.asarray(column)  # with gaps, it becomes floats or objects
            by_dtype[array.dtype][place] = array
    return [
        Block(list(arrays), engine_numbers(np.array(list(arrays.values())).T))
        for dtype, arrays in by_dtype.items()
        if dtype.kind in "biuf"
    ]


def _library_blocks(frame: Any, keys: list[Any], fitting: bool) -> list[Block]:
    """Polars or Arrow joins the columns in a type that holds them all."""
    letters = _type_letters(frame)
    plain = set(letters).intersection(_PLAIN_TYPES) - set("?" if fitting else "")
    places: Sequence[int] = range(len(letters))
    if plain != set(letters):
        places = [place for place in places if letters[place] in plain]
    if not places:
        return []
    matrix = _as_matrix(_select(frame, keys, places)[0], plain)
    if "f" not in plain or matrix.dtype == np.float32:
        return [Block(places, matrix)]
    # A float32 that was widened would print as another number.
    at, is_narrow = np.array(places), np.array([letters[place] == "f" for place in places])
    narrow = Block(at[is_narrow].tolist(), matrix.T[is_narrow].astype(np.float32).T)
    if is_narrow.all():
        return [narrow]
    return [narrow, Block(at[~is_narrow].tolist(), matrix.T[~is_narrow].T)]


def _select(frame: Any, keys: list[Any], positions: Sequence[int]) -> tuple[Any, list[Any]]:
    if positions == range(len(keys)):
        return frame, keys
    keys = [keys[position] for position in positions]
    return frame[keys] if is_a(frame, "polars", "DataFrame") else frame.select(positions), keys


def _type_letters(frame: Any) -> list[str]:
    """For each column, NumPy's letter for its type of number."""
    if is_a(frame, "polars", "DataFrame"):
        return list(map(_polars_letters().get, map(type, frame.dtypes), repeat(_OTHER_TYPE)))
    return [_arrow_letters().get(held.id, _OTHER_TYPE) for held in frame.schema.types]


@cache
def _polars_letters() -> dict[Any, str]:
    import polars as pl

    return {type(pl.Series(np.zeros(0, letter)).dtype): letter for letter in _PLAIN_TYPES}


@cache
def _arrow_letters() -> dict[Any, str]:
    import pyarrow as pa

    letters = _PLAIN_TYPES.replace("?", "") if hasattr(pa.RecordBatch, "to_tensor") else ""
    return {pa.from_numpy_dtype(np.dtype(letter)).id: letter for letter in letters}


def _as_matrix(frame: Any, letters: set[str]) -> np.ndarray:
    if not is_a(frame, "polars", "DataFrame"):
        (batch,) = frame.combine_chunks().to_batches()
        return batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
    if len(frame) <= _MOST_ROWS_AS_TUPLES:
        return np.array(frame.rows(), np.float32 if letters == {"f"} else np.float64)
    return engine_numbers(frame.to_numpy())  # booleans with gaps come as objects
