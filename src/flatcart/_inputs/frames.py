"""Frames and series of pandas, polars and pyarrow. Imported on use, since narwhals is slow to."""

from typing import Any

import narwhals as nw
import numpy as np

from flatcart._inputs.factorize import factorize
from flatcart._inputs.sources import Source, array_source

_KIND_OF_DTYPE = {
    nw.Boolean: "boolean",
    nw.String: "text",
    nw.Categorical: "category",
    nw.Enum: "category",
    nw.Date: "date",
    nw.Datetime: "datetime",
    nw.Duration: "duration",
}


def as_frame(X: Any) -> "nw.DataFrame[Any] | None":
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"Column names must be unique. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"A lazy frame ({type(X).__name__}) must be collected first.")
    return frame if isinstance(frame, nw.DataFrame) else None


def as_series(values: Any) -> "nw.Series[Any] | None":
    series = nw.from_native(values, pass_through=True, allow_series=True)
    return series if isinstance(series, nw.Series) else None


def uniform_matrix(frame: "nw.DataFrame[Any]") -> np.ndarray | None:
    """The array behind a pandas frame whose columns are plain numbers of one dtype."""
    if not frame.implementation.is_pandas():
        return None
    native = frame.to_native()
    dtypes = set(native.dtypes.tolist())
    if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "iuf":
        return native.to_numpy()
    return None


def series_source(series: "nw.Series[Any]", title: str, any_object: bool = False) -> Source:
    """`any_object` takes Python objects of all types for labels, without looking at them."""
    native = series.to_native()
    if series.implementation.is_pandas() and isinstance(native.dtype, np.dtype):
        if any_object and native.dtype == object:
            return SeriesSource(series, title, "category")
        source = array_source(native.to_numpy(), title)
        return SeriesSource(series, title, "text") if source.kind == "text" else source
    dtype = series.dtype
    kind = "number" if dtype.is_numeric() else _KIND_OF_DTYPE.get(dtype.base_type())
    if kind is None:
        if len(series) == series.null_count():
            return array_source(np.full(len(series), None), title)
        return array_source(np.asarray(native), title)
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

    def factorize(self) -> tuple[np.ndarray, np.ndarray]:
        # narwhals has no dictionary encoding, and each library has a fast one.
        library = self.series.implementation
        if library.is_pandas():
            return _factorize_pandas(self.series.to_native())
        if library.is_polars():
            return _factorize_polars(self.series.to_native())
        return _factorize_arrow(self.series.to_arrow())


def _factorize_pandas(series: Any) -> tuple[np.ndarray, np.ndarray]:
    if series.dtype.name == "category":
        return series.array.codes, np.asarray(series.array.categories)
    codes, distinct = series.array.factorize()
    return codes, np.asarray(distinct)


def _factorize_polars(series: Any) -> tuple[np.ndarray, np.ndarray]:
    import polars as pl

    if series.dtype in (pl.String, pl.Categorical):
        series = series.cast(pl.Enum(series.unique().drop_nulls().cast(pl.String)))
    if series.dtype == pl.Enum:
        codes = series.to_physical()
        if codes.null_count():
            codes = codes.cast(pl.Int32).fill_null(-1)
        return codes.to_numpy(), series.dtype.categories.to_numpy()
    codes = np.full(len(series), -1, np.int32)
    filled = series.drop_nulls()
    zoned = getattr(series.dtype, "time_zone", None)
    values = np.array(filled.to_list(), object) if zoned else filled.to_numpy()
    codes[series.is_not_null().to_numpy()], distinct = factorize(values)
    return codes, distinct


def _factorize_arrow(array: Any) -> tuple[np.ndarray, np.ndarray]:
    encoded = array.dictionary_encode()
    codes, distinct = encoded.indices, encoded.dictionary
    if codes.null_count:
        codes = codes.cast("int32").fill_null(-1)
    if getattr(distinct.type, "tz", None):
        return codes.to_numpy(), np.array(distinct.to_pylist(), object)
    return codes.to_numpy(), distinct.to_numpy(zero_copy_only=False)
