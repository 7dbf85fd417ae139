"""Any container of rows, seen as named or numbered columns."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from flatcart._inputs.matrices import as_array, check_two_dimensional
from flatcart._inputs.sources import Source, array_source
from flatcart._lazy import is_lazy

NOT_FRAMES = (np.ndarray, list, tuple)


class Table(NamedTuple):
    shape: tuple[int, int]
    names: tuple[str, ...] | None
    source: Callable[[int, str], Source]  # takes the column's position and its title
    matrix: np.ndarray | None = None  # all of the table, where it already is an array of numbers


def open_table(X: Any) -> Table:
    if is_lazy(X):  # NumPy would gather all of it without a word
        raise TypeError(
            "X is a Dask collection, which only fit, score, apply, cost_complexity_pruning_path "
            "and the predict methods take, and no cross-validated fit. Call X.compute() first."
        )
    if isinstance(X, Mapping):
        return _from_mapping(X)
    if isinstance(X, (list, tuple)) and X and is_record(X[0]):
        return _from_records(X)
    if not isinstance(X, NOT_FRAMES) and (table := open_frame(X)) is not None:
        return table
    if isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
        return _from_mapping({name: X[name] for name in X.dtype.names})
    array = as_array(X, "X")
    if array.ndim == 0 and array.dtype.kind in "OU":
        raise TypeError(f"X must be an array, a table or a list of rows, not {type(X).__name__}.")
    check_two_dimensional(array.shape)
    return Table(
        (array.shape[0], array.shape[1]),
        None,
        lambda position, title: array_source(array[:, position], title),
        array if array.dtype.kind in "biuf" else None,
    )


def open_frame(X: Any) -> Table | None:
    from flatcart._inputs import frames

    frame = frames.as_frame(X)
    if frame is None:
        return None
    keys = frames.column_keys(frame)
    return Table(
        frame.shape,
        _names(keys),
        lambda position, title: frames.series_source(
            frames.get_column(frame, position, keys[position]), title
        ),
        frames.uniform_matrix(frame),
    )


def is_record(row: Any) -> bool:
    """Whether the row names its cells: a dict, or a pandas Series taken from a named frame."""
    if isinstance(row, Mapping):
        return True
    is_series = hasattr(row, "keys") and getattr(row, "ndim", None) == 1
    return is_series and any(isinstance(key, str) for key in row.index)


def _from_records(rows: Sequence[Any]) -> Table:
    if not all(map(is_record, rows)):
        raise ValueError("X mixes rows that name their cells, such as dicts, with other rows.")
    records = [row if isinstance(row, Mapping) else dict(row.items()) for row in rows]
    keys = list(dict.fromkeys(key for record in records for key in record))
    return _from_cells(keys, len(records), lambda key: [record.get(key) for record in records])


def _from_mapping(X: Mapping[Any, Any]) -> Table:
    """One record, or a dict of columns."""
    if not X or not all(map(_is_column, X.values())):
        return _from_cells(list(X), 1, lambda key: [X[key]])
    keys, lengths = list(X), set(map(len, X.values()))
    if len(lengths) > 1:
        raise ValueError(f"The columns of X differ in length: {sorted(lengths)}.")
    return Table(
        (lengths.pop(), len(keys)),
        _names(keys),
        lambda position, title: open_column(X[keys[position]], title),
    )


def _from_cells(keys: list[Any], n_rows: int, cells: Callable[[Any], list[Any]]) -> Table:
    names = _names(keys)
    if names is None:
        keys = sorted(keys)
    return Table(
        (n_rows, len(keys)),
        names,
        lambda position, title: array_source(np.fromiter(cells(keys[position]), object), title),
    )


def open_column(values: Any, title: str) -> Source:
    if not isinstance(values, NOT_FRAMES):
        from flatcart._inputs import frames

        if (series := frames.as_series(values)) is not None:
            return frames.series_source(series, title)
    return array_source(as_array(values, title), title)


def _is_column(value: Any) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return sized and not isinstance(value, (str, bytes, Mapping))


def _names(keys: Sequence[Any]) -> tuple[str, ...] | None:
    """Columns that are only numbered have no names, and are matched by position."""
    if all(isinstance(key, (int, np.integer)) for key in keys):
        return None
    names = tuple(map(str, keys))
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise ValueError(f"Column names must be unique, but {name!r} is repeated.")
    return names
