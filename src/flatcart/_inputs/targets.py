"""From the user's y to class codes or real targets."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from flatcart._inputs.factorize import factorize, is_missing, sort_labels, translate
from flatcart._inputs.limits import check_limit
from flatcart._inputs.matrices import as_array, is_sparse
from flatcart._inputs.sources import Source, array_source
from flatcart._inputs.tables import NOT_FRAMES, open_frame


class Outputs(NamedTuple):
    """y, not yet read: an array of shape (rows, outputs), or the columns of a frame."""

    columns: np.ndarray | list[Source]
    names: tuple[str, ...] | None = None


def open_outputs(y: Any, n_rows: int) -> Outputs:
    if y is None:
        raise ValueError("A tree requires y to be passed, but the target y is None.")
    if not isinstance(y, NOT_FRAMES):
        from flatcart._inputs import frames

        if is_sparse(y):
            raise TypeError("Sparse y is not supported: pass y.toarray().")
        if (series := frames.as_series(y)) is not None:
            _check_shape((len(series), 1), n_rows)
            names = (series.name,) if isinstance(series.name, str) and series.name else None
            if (values := frames.plain_array(series)) is not None:
                return _array_outputs(values, n_rows, names)
            return Outputs([frames.series_source(series, "y")], names)
        if (table := open_frame(y)) is not None:
            _check_shape(table.shape, n_rows)
            if table.matrix is not None:
                return Outputs(table.matrix, table.names)
            return Outputs([table.source(k, "y") for k in range(table.shape[1])], table.names)
    return _array_outputs(as_array(y, "y"), n_rows)


def match_outputs(outputs: Outputs, names: tuple[str, ...] | None) -> Outputs:
    """`outputs` in the order of `names`, where it has just those names."""
    columns, given = outputs
    if not given or not names or given == names or set(given) != set(names):
        return outputs
    order = list(map(given.index, names))
    by_name = [columns[k] for k in order] if isinstance(columns, list) else columns[:, order]
    return Outputs(by_name, names)


def _array_outputs(array: np.ndarray, n_rows: int, names: tuple[str, ...] | None = None) -> Outputs:
    if array.ndim == 1:
        array = array[:, None]
    _check_shape(array.shape, n_rows)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    return Outputs(array, names)


def _check_shape(shape: tuple[int, ...], n_rows: int) -> None:
    if len(shape) != 2 or shape[1] == 0:
        raise ValueError(f"y must have shape (rows,) or (rows, outputs), but has {shape}.")
    if shape[0] != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_rows} rows, y has {shape[0]}."
        )


def read_values(outputs: Outputs) -> np.ndarray:
    """Finite float64 targets of shape (rows, outputs)."""
    columns = outputs.columns
    if isinstance(columns, np.ndarray) and columns.dtype.kind not in "biuf":
        columns = [array_source(column, "y") for column in columns.T]
    if isinstance(columns, list):
        arrays = list(map(_real_values, columns))
        columns = arrays[0][:, None] if len(arrays) == 1 else np.column_stack(arrays)
    values = np.ascontiguousarray(columns, np.float64)
    finite = np.isfinite(values)
    if np.count_nonzero(finite) < finite.size:
        row = int(finite.all(axis=1).argmin())
        what = "NaN or a missing value" if np.isnan(values[row]).any() else "infinity"
        raise ValueError(f"Input y contains {what}, first in row {row}.")
    return values if values.flags.aligned else values.copy()


def _real_values(source: Source) -> np.ndarray:
    if source.kind in ("number", "boolean", "empty"):
        return source.numbers()
    if source.kind not in ("text", "category"):
        raise ValueError(f"A regressor needs numbers in y, but it holds {source.kind}s.")
    codes, distinct = source.labels
    try:
        numbers = [np.nan if is_missing(label) else float(label) for label in distinct]
    except (TypeError, ValueError) as error:
        raise ValueError(f"A regressor needs numbers in y: {error}.") from None
    return translate(codes, np.array([*numbers, np.nan]))


def read_labels(outputs: Outputs) -> tuple[np.ndarray, list[np.ndarray]]:
    """int32 codes of shape (rows, outputs), and the sorted classes of each output."""
    columns = outputs.columns
    if isinstance(columns, np.ndarray):
        coded = [_classes_of_array(columns[:, k]) for k in range(columns.shape[1])]
    else:
        coded = [_sort_classes(*source.labels) for source in columns]
    classes = [labels for _, labels in coded]
    for labels in classes:
        _check_classes(labels)
    if len(coded) == 1:
        return np.ascontiguousarray(coded[0][0], np.int32)[:, None], classes
    return np.stack([codes for codes, _ in coded], axis=1, dtype=np.int32), classes


def encode_labels(outputs: Outputs, classes: list[np.ndarray]) -> np.ndarray:
    """Codes of any labels, or of one partition, among known classes. Others get -1."""
    codes, found = read_labels(outputs)
    if len(found) != len(classes):
        raise ValueError(f"y has {len(found)} outputs, but the model has {len(classes)}.")
    result = np.empty_like(codes)
    for output, (labels, known) in enumerate(zip(found, classes, strict=True)):
        if labels.dtype.kind in "mM" and known.dtype.kind == labels.dtype.kind:
            labels = labels.astype(known.dtype)
        code_of = {label: code for code, label in enumerate(known.tolist())}
        table = np.array([code_of.get(label, -1) for label in labels.tolist()], np.int32)
        if len(labels) and table.max() < 0 and _is_text(labels) != _is_text(known):
            raise ValueError(
                f"y holds labels such as {labels.item(0)!r}, but the classes are of another "
                f"type, such as {known.item(0)!r}."
            )
        translate(codes[:, output], table, result[:, output])
    return result


def with_one_dtype(classes: list[np.ndarray]) -> list[np.ndarray]:
    """Each output's labels in a form that one array can hold without changing their values."""
    kinds = {labels.dtype.kind for labels in classes}
    if len(kinds) == 1:
        return classes
    if kinds <= set("iuf") and all(abs(labels.astype(float)).max() < 2**53 for labels in classes):
        return classes
    return [np.fromiter(python_values(labels), object) for labels in classes]


def python_values(array: np.ndarray) -> list[Any]:
    """As `tolist`, which would turn dates in nanoseconds into integers."""
    return list(array) if array.dtype.kind in "mM" else array.tolist()


def _is_text(labels: np.ndarray) -> bool:
    return isinstance(labels[0], str)


def _classes_of_array(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype.kind == "f":
        _check_discrete(values[:64])  # spares a sort of real-valued targets
    try:
        codes, distinct = factorize(values)
    except TypeError as error:
        raise ValueError(f"Unknown label type in y: {error}.") from None
    return _sort_classes(codes, distinct) if distinct.dtype == object else (codes, distinct)


def _sort_classes(codes: np.ndarray, distinct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Renumber the labels that are in use in sorted order."""
    codes, used = factorize(codes)
    check_limit(len(used), "classes", "y")
    if len(used) and (used[0] < 0 or any(map(is_missing, distinct[used]))):
        raise ValueError("Input y contains NaN or a missing label.")
    labels = list(distinct[used])
    rank = {label: code for code, label in enumerate(sort_labels(set(labels)))}
    table = np.array([rank[label] for label in labels], np.int32)
    return translate(codes, table), np.fromiter(rank, distinct.dtype, len(rank))


def _check_classes(labels: np.ndarray) -> None:
    kind = labels.dtype.kind
    if kind == "f":
        _check_discrete(labels)
    elif kind == "O" and all(isinstance(label, Real) for label in labels):
        _check_discrete(labels.astype(np.float64))
    elif kind in "mM" and np.isnat(labels).any():
        raise ValueError("Input y contains NaT, a missing label.")
    check_limit(len(labels), "classes", "y")


def _check_discrete(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        what = "NaN or a missing label" if np.isnan(values).any() else "infinity"
        raise ValueError(f"Input y contains {what}.")
    if (values != np.floor(values)).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete classes in y; "
            "for real-valued targets use DecisionTreeRegressor."
        )
