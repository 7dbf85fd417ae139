"""Frames and series of pandas, polars and pyarrow. Imported on use, since narwhals is slow to."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import get_pandas

from flatcart._inputs.factorize import Factors, factorize, factorize_objects, translate
from flatcart._inputs.sources import ArraySource, ObjectSource, Source, array_source

_KIND_OF_DTYPE = {
    nw.Boolean: "boolean",
    nw.String: "text",
    nw.Categorical: "category",
    nw.Enum: "category",
    nw.Date: "date",
    nw.Datetime: "datetime",
    nw.Duration: "duration",
}


def as_frame(X: Any) -> Any:
    """`X` as a pandas or narwhals frame; None if it is no frame."""
    if (pandas := get_pandas()) and isinstance(X, pandas.DataFrame):
        return X  # wrapping it would take longer than a small fit
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"Column names must be unique. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"A lazy frame ({type(X).__name__}) must be collected first.")
    if not isinstance(frame, nw.DataFrame):
        return None
    return frame.to_native() if frame.implementation.is_pandas() else frame


def as_series(values: Any) -> Any:
    """`values` as a pandas or narwhals series; None if it is no series."""
    if (pandas := get_pandas()) and isinstance(values, pandas.Series):
        return values
    series = nw.from_native(values, pass_through=True, allow_series=True)
    if not isinstance(series, nw.Series):
        return None
    return series.to_native() if series.implementation.is_pandas() else series


def column_keys(frame: Any) -> list[Any]:
    return frame.columns if isinstance(frame, nw.DataFrame) else frame.columns.tolist()


def get_column(frame: Any, position: int, key: Any) -> Any:
    if isinstance(frame, nw.DataFrame):
        return frame.get_column(key)
    return frame[key] if isinstance(key, str) else frame.iloc[:, position]


def uniform_matrix(frame: Any) -> np.ndarray | None:
    """The array behind a pandas frame whose columns are plain numbers of one dtype."""
    dtypes = set() if isinstance(frame, nw.DataFrame) else set(frame.dtypes.values)
    if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "iuf":
        return frame.to_numpy()
    return None


def plain_array(series: Any) -> np.ndarray | None:
    """The NumPy array behind a pandas series, if its dtype is NumPy's."""
    is_plain = isinstance(series.dtype, np.dtype)
    return series.values if is_plain else None


def series_source(series: Any, title: str) -> Source:
    if (values := plain_array(series)) is not None:
        if values.dtype == object:
            return ObjectSource(values, title, _factorize_pandas_objects)
        return ArraySource(values, title)
    series = nw.from_native(series, series_only=True)
    dtype = series.dtype
    kind = "number" if dtype.is_numeric() else _KIND_OF_DTYPE.get(dtype.base_type())
    if kind is None:
        if len(series) == series.null_count():
            return array_source(np.full(len(series), None), title)
        return array_source(np.asarray(series.to_native()), title)
    source = SeriesSource(series, title, kind)
    source.time_zone = getattr(dtype, "time_zone", None)
    return source


class SeriesSource(Source):
    def __init__(self, series: "nw.Series[Any]", title: str, kind: str) -> None:
        self.series, self.title, self.kind = series, title, kind

    def numbers(self) -> np.ndarray:
        series = self.series
        if self.kind in ("number", "boolean"):
            exotic = series.dtype in (nw.Decimal, nw.Int128, nw.UInt128)
            if exotic or (self.kind == "boolean" and series.null_count()):
                series = series.cast(nw.Float64)
        return array_source(series.to_numpy(), self.title).numbers()

    def factorize(self) -> Factors:
        # narwhals has no dictionary encoding, and each library has a fast one.
        library = self.series.implementation
        if library.is_pandas():
            return _factorize_pandas(self.series.to_native())
        if library.is_polars():
            return _factorize_polars(self.series.to_native())
        return _factorize_arrow(self.series.to_arrow())


def _factorize_pandas(series: Any) -> Factors:
    if series.dtype.name == "category":
        return series.array.codes, np.asarray(series.array.categories)
    if getattr(series.dtype, "storage", None) == "python":
        return _factorize_pandas_objects(np.asarray(series.array))
    codes, distinct = series.array.factorize()
    return codes, np.asarray(distinct)


def _factorize_pandas_objects(values: np.ndarray) -> Factors:
    import pandas as pd

    return factorize_objects(values, pd.factorize)


def _factorize_polars(series: Any) -> Factors:
    import polars as pl

    def physical(coded: Any) -> np.ndarray:
        ids = coded.to_physical()
        return (ids.cast(pl.Int32).fill_null(-1) if ids.null_count() else ids).to_numpy()

    if series.dtype == pl.String:
        # A sample usually holds every level, which spares a pass to find them.
        sample = series.gather_every(len(series) // 4096 | 1)
        common = sample.unique().drop_nulls()
        coded = series.cast(pl.Enum(common), strict=False) if len(common) < 512 else None
        if coded is None or coded.null_count() > series.null_count():
            coded = series.cast(pl.Enum(series.unique().drop_nulls()))
        series = coded
    if series.dtype == pl.Enum:
        return physical(series), series.dtype.categories.to_numpy()
    if series.dtype == pl.Categorical:  # its ids are shared with all other columns
        used = series.unique().drop_nulls()
        code_of = np.full(int(physical(used).max(initial=0)) + 2, -1, np.int32)
        code_of[physical(used)] = np.arange(len(used))
        return translate(physical(series), code_of), used.cast(pl.String).to_numpy()
    codes = np.full(len(series), -1, np.int32)
    filled = series.drop_nulls()
    zoned = getattr(series.dtype, "time_zone", None)
    values = np.array(filled.to_list(), object) if zoned else filled.to_numpy()
    codes[series.is_not_null().to_numpy()], distinct = factorize(values)
    return codes, distinct


def _factorize_arrow(array: Any) -> Factors:
    encoded = array.dictionary_encode()
    codes, distinct = encoded.indices, encoded.dictionary
    if codes.null_count:
        codes = codes.cast("int32").fill_null(-1)
    if getattr(distinct.type, "tz", None):
        return codes.to_numpy(), np.array(distinct.to_pylist(), object)
    return codes.to_numpy(), distinct.to_numpy(zero_copy_only=False)
