"""Frames and series of pandas, polars and pyarrow. Imported on use, since narwhals is slow to."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from flatcart._inputs.cells import Cells, CodedCells, Dictionary
from flatcart._inputs.factorize import factorize_objects

_FRAMES = ("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table")
_ARROW_ROWS = "RecordBatch", "RecordBatchReader", "StructArray"
_FEW_ROWS = 64  # so few are read sooner as Python objects than by a library's encoder
_FEW_POLARS_ROWS = 500  # the same, where each step of the encoder is a query
_LEVELS_A_LOOKUP = 20  # are compared in the time that it takes to look up one row's


def is_a(value: Any, library: str, class_name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), class_name, ()))


def as_frame(X: Any) -> Any:
    """`X` as a frame of one of the three libraries; None if it is no frame."""
    if any(is_a(X, *kind) for kind in _FRAMES):
        return X
    if (native := nw.to_native(X, pass_through=True)) is not X:
        return as_frame(native)
    if any(is_a(X, "pyarrow", name) for name in _ARROW_ROWS):
        return sys.modules["pyarrow"].table(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"A lazy frame ({type(X).__name__}) must be collected first.")
    return frame.to_arrow() if isinstance(frame, nw.DataFrame) else None


def as_series(values: Any) -> Any:
    """`values` as a series of one of the three libraries; None if it is no series."""
    values = nw.to_native(values, pass_through=True)
    if is_a(values, "pandas", "Categorical"):
        return sys.modules["pandas"].Series(values)
    is_arrow = is_a(values, "pyarrow", "Array") or is_a(values, "pyarrow", "ChunkedArray")
    if is_arrow or is_a(values, "pandas", "Series") or is_a(values, "polars", "Series"):
        return values
    series = nw.from_native(values, pass_through=True, allow_series=True)
    return series.to_arrow() if isinstance(series, nw.Series) else None


def column_keys(frame: Any) -> list[Any]:
    if is_a(frame, "pandas", "DataFrame"):
        return frame.columns.tolist()
    return frame.columns if is_a(frame, "polars", "DataFrame") else frame.schema.names


def column_at(frame: Any, position: int) -> Any:
    """A series of polars or pyarrow, or the array that a pandas series would hold."""
    if is_a(frame, "polars", "DataFrame"):
        return frame.to_series(position)
    if is_a(frame, "pyarrow", "Table"):
        return frame.column(position)
    # This private method is thirty times as quick as any that makes a series.
    read = getattr(frame, "_get_column_array", None)
    return read(position) if read else _pandas_array(frame.iloc[:, position])


def _pandas_array(series: Any) -> Any:
    return series.values if isinstance(series.dtype, np.dtype) else series.array


def series_cells(series: Any) -> Cells:
    """Of any series, or of what `column_at` gives."""
    if is_a(series, "polars", "Series"):
        return _polars_cells(series)
    if is_a(series, "pyarrow", "ChunkedArray") or is_a(series, "pyarrow", "Array"):
        return _arrow_cells(series)
    return _pandas_cells(_pandas_array(series) if is_a(series, "pandas", "Series") else series)


def _pandas_cells(array: Any) -> Cells:
    import pandas as pd

    dtype = array.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return Cells(np.asarray(array))
    if isinstance(dtype, pd.CategoricalDtype):
        levels = dtype.categories
        has_key = partial(_are_same_levels, levels, len(array))
        return _coded(array.codes, levels, np.asarray, has_key, dtype.ordered)
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _arrow_cells(array.__arrow_array__())
    if time_zone := getattr(dtype, "tz", None):
        return Cells(np.asarray(array.tz_convert(None)), None, str(time_zone), array.tolist)
    values = np.asarray(array)
    if len(values) > _FEW_ROWS and pd.api.types.infer_dtype(values[:_FEW_ROWS]) == "string":
        with suppress(TypeError):  # `Cells` names a cell that cannot be hashed
            codes, labels = factorize_objects(values, pd.factorize)
            return Cells(labels, codes)
    return Cells(values, objects=array.tolist)


def _are_same_levels(levels: Any, n_rows: int, key: Any) -> bool:
    """Each batch that is read from a file has an index of its own, and often an equal one."""
    if levels is key:
        return True
    if len(levels) > _LEVELS_A_LOOKUP * n_rows:
        return False
    # Among numbers, equal labels can still mean other levels: float32 is read as it prints.
    are_text = all(getattr(index, "inferred_type", None) == "string" for index in (levels, key))
    return are_text and levels.equals(key)


def _polars_cells(series: Any) -> Cells:
    import polars as pl

    if _is_polars_coded(series):
        if len(series) <= _FEW_ROWS:
            return Cells(np.fromiter(series.to_list(), object), categorical=True)
        return _polars_coded(series)
    dtype = series.dtype
    is_text = isinstance(dtype, pl.String)
    if dtype.is_nested() or (is_text and len(series) <= _FEW_POLARS_ROWS):
        return Cells(np.fromiter(series.to_list(), object))
    if is_text:
        # A sample usually holds every level, which spares a pass to find them.
        labels = series.gather_every(len(series) // 4096 | 1).unique().drop_nulls()
        coded = series.cast(pl.Enum(labels), strict=False) if len(labels) < 512 else None
        if coded is None or coded.null_count() > series.null_count():
            labels = series.unique().drop_nulls()
            coded = series.cast(pl.Enum(labels))
        return Cells(labels.to_numpy(), _polars_ids(coded))
    is_wide = dtype.is_decimal() or (dtype.is_integer() and "128" in str(dtype))
    numbers = series.cast(pl.String).cast(pl.Float64) if is_wide else series  # rounds rightly
    return Cells(numbers.to_numpy(), None, getattr(dtype, "time_zone", None), series.to_list)


def _is_polars_coded(series: Any) -> bool:
    """To ask for the dtype of an `Enum` copies and checks all its levels, so that comes last."""
    import polars as pl

    if len(series) and type(series[0]) is str:
        if series.clear().equals(_no_polars_text(), check_dtypes=True):
            return False
        if (first := series.slice(0, 1)).equals(first):  # which no series of `Object` does
            return True
    return isinstance(series.dtype, (pl.Categorical, pl.Enum))


@cache
def _no_polars_text() -> Any:
    import polars as pl

    return pl.Series(dtype=pl.String)


def _polars_ids(coded: Any) -> np.ndarray:
    import polars as pl

    ids = coded.to_physical()
    return (ids.cast(pl.Int32).fill_null(-1) if ids.null_count() else ids).to_numpy()


def _polars_coded(series: Any) -> CodedCells:
    import polars as pl

    def labels_of(wanted: np.ndarray) -> np.ndarray:
        row_of = np.zeros(size + 1, np.intp)
        row_of[ids] = np.arange(len(ids))
        return series[row_of[wanted]].cast(pl.String).to_numpy()

    def has_key(key: Any) -> bool:
        # Before polars had `Categories`, columns of one dtype could give one id to two labels.
        is_comparable = isinstance(key, pl.Series) and hasattr(pl, "Categories")
        return is_comparable and empty.equals(key, check_dtypes=True)

    ids, empty = _polars_ids(series), series.clear()
    size = int(ids.max()) + 1
    return CodedCells(ids, Dictionary(size, labels_of, empty, has_key))


def _arrow_cells(array: Any) -> Cells:
    import pyarrow as pa
    import pyarrow.compute as pc

    def labels_of(dictionary: Any) -> np.ndarray:
        if dictionary.null_count or getattr(dictionary.type, "tz", None):
            return np.fromiter(dictionary.to_pylist(), object)
        return np.asarray(dictionary)

    if pa.types.is_run_end_encoded(array.type):
        array = pc.run_end_decode(array)
    held = array.type
    is_text = any(word in str(held).partition("<")[0] for word in ("string", "binary"))
    if is_text or pa.types.is_dictionary(held):
        array = array if len(array) else pa.nulls(0, held)  # an older Arrow cannot join no chunks
        chunks = getattr(array, "chunks", ())
        if not is_text and any(part.dictionary.null_count for part in chunks):  # Arrow cannot join
            levels = pa.chunked_array([part.dictionary for part in chunks]).unique()
            positions = pc.index_in(array.cast(held.value_type), levels).combine_chunks()
            array = pa.DictionaryArray.from_arrays(positions, levels)
        coded = array.dictionary_encode() if is_text else array
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
        codes = coded.indices.cast("int32").fill_null(-1) if coded.null_count else coded.indices
        if is_text:
            return Cells(labels_of(coded.dictionary), codes.to_numpy())
        levels = coded.dictionary
        if str(levels.type) in ("string_view", "binary_view"):  # from which Arrow cannot take
            levels = levels.cast(f"large_{str(levels.type).removesuffix('_view')}")

        def has_key(key: Any) -> bool:
            return isinstance(key, pa.Array) and levels.equals(key)

        return _coded(codes.to_numpy(), levels, labels_of, has_key, held.ordered)
    numbers = array.cast("string").cast("float64") if pa.types.is_decimal(held) else array
    return Cells(np.asarray(numbers), None, getattr(held, "tz", None), array.to_pylist)


def _coded(
    ids: np.ndarray,
    levels: Any,
    to_array: Callable[[Any], np.ndarray],
    has_key: Callable[[Any], bool],
    ordered: bool,
) -> CodedCells:
    def labels_of(wanted: np.ndarray) -> np.ndarray:
        if len(levels) > max(2 * len(wanted), _FEW_ROWS):
            return to_array(levels.take(wanted))
        return to_array(levels)[wanted]

    dictionary = Dictionary(len(levels), labels_of, levels, has_key)
    return CodedCells(ids, dictionary, partial(to_array, levels) if ordered else None)
