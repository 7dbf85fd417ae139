"""Any container of rows, seen as named or numbered columns of `Cells`."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from flatcart._inputs import matrices
from flatcart._inputs.blocks import Block, no_blocks, object_blocks, record_blocks
from flatcart._inputs.cells import Cells
from flatcart._inputs.matrices import Matrix, as_array
from flatcart._inputs.values import ColumnError
from flatcart._lazy import is_lazy
from flatcart.schema import Schema

NOT_FRAMES = (np.ndarray, list, tuple)


class Table(NamedTuple):
    shape: tuple[int, ...]
    names: tuple[str, ...] | None
    cells: Callable[[int], Cells]  # of the column at a position
    # The columns at some positions, if they are plain numbers that need not be read one by one.
    matrix: Callable[[Sequence[int]], Matrix | None] = lambda positions: None
    # Failing that, those of them that are.
    blocks: Callable[[Sequence[int]], list[Block]] = no_blocks
    # Only an array's columns are not even numbered, and the order of a dict's says nothing.
    form: Literal["array", "frame", "dicts"] = "frame"


def open_table(
    X: Any, schema: Schema | None = None, needed: Collection[int] | None = None
) -> Table:
    """`schema` is that of the fitted model, or None in fit. Only `needed` features matter."""
    fitting = schema is None
    if type(X) is np.ndarray and X.ndim == 2:  # the commonest, and so asked about first
        return _from_array(X, fitting)
    if is_lazy(X):  # NumPy would gather all of it without a word
        raise TypeError(
            "X is a Dask collection, which only fit, score, apply, cost_complexity_pruning_path "
            "and the predict methods take, and no cross-validated fit. Call X.compute() first."
        )
    if matrices.is_sparse(X):
        is_as_wide = schema is not None and X.shape[1:] == (schema.n_features,)
        rows = matrices.sparse_rows(X, needed if is_as_wide else None)
        return Table(rows.shape, None, _refuse_sparse_cells, lambda _: rows, form="array")
    if isinstance(X, Mapping) and X and all(map(_is_column, X.values())):
        return _from_columns(X)
    if isinstance(X, Mapping) or (not fitting and is_record(X)):
        return _from_records([X], schema)
    if isinstance(X, (list, tuple)) and X and is_record(X[0]):
        return _from_records(X, schema)
    if not isinstance(X, NOT_FRAMES) and (table := open_frame(X, schema, needed)) is not None:
        return table
    if isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
        return _from_columns({name: X[name] for name in X.dtype.names})._replace(form="frame")
    array = as_array(X, "X")
    if array.ndim == 0 and array.dtype.kind in "OU":
        raise TypeError(f"X must be an array, a table or a list of rows, not {type(X).__name__}.")
    return _from_array(array, fitting)


def _from_array(array: np.ndarray, fitting: bool) -> Table:
    matrices.check_two_dimensional(array.shape)
    kind = array.dtype.kind
    matrix = matrices.engine_numbers(array) if kind in "biuf" else None
    blocks = partial(object_blocks, array, fitting) if kind in "OUT" else no_blocks
    return Table(
        array.shape, None, lambda at: Cells(array[:, at]), lambda _: matrix, blocks, "array"
    )


def _refuse_sparse_cells(position: int) -> Cells:
    raise ValueError("Neither categorical_features nor dates are supported with sparse X.")


def open_frame(
    X: Any, schema: Schema | None = None, needed: Collection[int] | None = None
) -> Table | None:
    from flatcart._inputs import frame_blocks, frames

    if (frame := frames.as_frame(X)) is None:
        return None
    keys = frames.column_keys(frame)
    fitting, widen = schema is None, schema is not None and schema.widens_float32
    share = 1 if needed is None else len(needed) / max(len(keys), 1)
    return Table(
        frame.shape,
        _names(keys, schema.names if schema else None),
        lambda position: frames.series_cells(frames.column_at(frame, position)),
        partial(frame_blocks.frame_matrix, frame, fitting, widen, share),
        partial(frame_blocks.frame_blocks, frame, keys, fitting),
    )


def open_column(values: Any) -> Cells:
    if isinstance(values, (list, tuple)):  # NumPy would give all the cells one type
        return Cells(np.fromiter(values, object, len(values)))
    if not isinstance(values, np.ndarray):
        from flatcart._inputs import frames

        if (series := frames.as_series(values)) is not None:
            return frames.series_cells(series)
    array = as_array(values, "X")
    if array.ndim != 1:
        raise ColumnError(f"must hold one value a row, but its shape is {array.shape}.")
    return Cells(array)


def is_record(row: Any) -> bool:
    """Whether the row names its cells, as a dict, a pandas Series or a named tuple does."""
    if isinstance(row, np.void):
        return row.dtype.names is not None
    if isinstance(row, tuple):  # `itertuples` gives a name such as _1 to what is no identifier
        return hasattr(row, "_fields") and not any(name[0] == "_" for name in row._fields)
    return hasattr(type(row), "keys") and getattr(row, "ndim", 1) == 1


def _as_mapping(row: Any) -> Mapping[Any, Any]:
    if isinstance(row, (dict, Mapping)):  # the first is much quicker to ask about
        return row
    if not is_record(row):
        raise ValueError("X mixes rows that name their cells, such as dicts, with other rows.")
    if hasattr(row, "keys"):
        return dict(zip(row.keys(), getattr(row, "array", row), strict=True))  # keeps a float32
    return dict(zip(getattr(row, "_fields", None) or row.dtype.names, row, strict=True))


def _from_records(rows: Sequence[Any], schema: Schema | None) -> Table:
    """In fit an absent key is a gap. Later a record must be whole, alone or among others."""
    fitting = schema is None
    records = list(rows if set(map(type, rows)) == {dict} else map(_as_mapping, rows))
    keys = list(records[0])
    if len(records) > 1 and len(set().union(*records)) > len(keys):  # sooner than to keep an order
        keys = list(dict.fromkeys(chain.from_iterable(records)))
    are_whole = min(map(len, records)) == len(keys)
    if not (fitting or are_whole):
        keys, are_whole = [key for key in keys if all(key in record for record in records)], True
    return Table(
        (len(records), len(keys)),
        _names(keys, schema.names if schema else None),
        lambda position: open_column([record.get(keys[position]) for record in records]),
        blocks=partial(record_blocks, records, keys, fitting) if are_whole else no_blocks,
        form="dicts" if isinstance(rows[0], Mapping) else "frame",
    )


def _from_columns(X: Mapping[Any, Any]) -> Table:
    keys, lengths = list(X), set(map(len, X.values()))
    if len(lengths) > 1:
        raise ValueError(f"The columns of X differ in length: {sorted(lengths)}.")
    shape = lengths.pop(), len(keys)
    return Table(shape, _names(keys), lambda at: open_column(X[keys[at]]), form="dicts")


def _is_column(value: Any) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return sized and not isinstance(value, (str, bytes, Mapping))


def _names(keys: list[Any], checked: tuple[str, ...] | None = None) -> tuple[str, ...] | None:
    """Columns that are only numbered 0, 1, 2... have no names."""
    if not keys or (not isinstance(keys[0], str) and keys == list(range(len(keys)))):
        return None
    with suppress(TypeError):  # from a key of `pd.NA`
        if checked and tuple(keys) == checked:
            return checked
    names = tuple(map(str, keys))
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise ValueError(f"Column names must be unique, but {name!r} is repeated.")
    return names
