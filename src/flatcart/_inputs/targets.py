"""From the user's y to class codes or real targets."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from flatcart._inputs.cells import Cells
from flatcart._inputs.columns import real_numbers
from flatcart._inputs.factorize import Factors, factorize, is_missing, sort_labels, translate
from flatcart._inputs.levels import case_counts, group, stem, stems
from flatcart._inputs.limits import check_limit
from flatcart._inputs.matrices import as_array, is_sparse
from flatcart._inputs.tables import NOT_FRAMES, open_frame
from flatcart._inputs.values import ColumnError


class Outputs(NamedTuple):
    """y, not yet read: an array of shape (rows, outputs), or the columns of a frame."""

    columns: np.ndarray | list[Cells]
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
            name = getattr(series, "name", None)
            names = (name,) if isinstance(name, str) and name else None
            return Outputs([frames.series_cells(series)], names)
        if (table := open_frame(y)) is not None:
            _check_shape(table.shape, n_rows)
            if isinstance(matrix := table.matrix(range(table.shape[1])), np.ndarray):
                return Outputs(matrix, table.names)
            return Outputs(list(map(table.cells, range(table.shape[1]))), table.names)
    array = as_array(y, "y")
    array = array[:, None] if array.ndim == 1 else array
    _check_shape(array.shape, n_rows)
    return Outputs(array)


def match_outputs(outputs: Outputs, names: tuple[str, ...] | None) -> Outputs:
    """`outputs` in the order of `names`, where it has just those names."""
    columns, given = outputs
    if not given or not names or given == names or set(given) != set(names):
        return outputs
    order = list(map(given.index, names))
    by_name = [columns[k] for k in order] if isinstance(columns, list) else columns[:, order]
    return Outputs(by_name, names)


def _check_shape(shape: tuple[int, ...], n_rows: int) -> None:
    if len(shape) != 2 or shape[1] == 0:
        raise ValueError(f"y must have shape (rows,) or (rows, outputs), but has {shape}.")
    if shape[0] != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_rows} rows, y has {shape[0]}."
        )


def _each_output(outputs: Outputs) -> list[Cells]:
    columns = outputs.columns
    return columns if isinstance(columns, list) else list(map(Cells, columns.T))


def read_values(outputs: Outputs, weight: np.ndarray | None = None) -> np.ndarray:
    """Finite float64 targets of shape (rows, outputs). Rows of zero `weight` need none."""
    columns = outputs.columns
    if isinstance(columns, list) or columns.dtype.kind not in "biuf":
        arrays = [real_numbers(cells, "A regressor's y") for cells in _each_output(outputs)]
        columns = arrays[0][:, None] if len(arrays) == 1 else np.column_stack(arrays)
    values = np.ascontiguousarray(columns, np.float64)
    finite = np.isfinite(values)
    if np.count_nonzero(finite) < finite.size:
        if (row := _first_that_counts(~finite.all(axis=1), weight)) is not None:
            what = "NaN or a missing value" if np.isnan(values[row]).any() else "infinity"
            raise ValueError(f"Input y contains {what}, first in row {row}.")
        return np.where(finite, values, 1.0)  # which every criterion takes
    return values if values.flags.aligned else values.copy()


def _first_that_counts(faulty: np.ndarray, weight: np.ndarray | None) -> int | None:
    rows = np.flatnonzero(faulty if weight is None else faulty & (weight > 0))
    return int(rows[0]) if len(rows) else None


def read_labels(
    outputs: Outputs, weight: np.ndarray | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """int32 codes of shape (rows, outputs), and the sorted classes of each output.

    A missing label, which only a row of zero `weight` may have, gets -1.
    """
    y = outputs.columns
    if isinstance(y, np.ndarray) and y.shape[1] == 1 and y.dtype.kind in "biu":  # no gaps
        codes, labels = factorize(y[:, 0])
        check_limit(len(labels), "classes", "y")
        return np.ascontiguousarray(codes, np.int32)[:, None], [labels]
    coded = [_code_classes(cells, weight) for cells in _each_output(outputs)]
    classes = [labels for _, labels in coded]
    if len(coded) == 1:
        return np.ascontiguousarray(coded[0][0], np.int32)[:, None], classes
    return np.stack([codes for codes, _ in coded], axis=1, dtype=np.int32), classes


def without_gaps(codes: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """The engine needs a class for each row, even for one that it leaves out."""
    return codes if weight is None else np.maximum(codes, 0)


def warn_of_spellings(classes: np.ndarray, unknown: Sequence[Any] = ()) -> None:
    """Labels are never merged, so say where two classes, or a class and a label, look like one."""
    if classes.dtype.kind not in "OSUT":
        return
    labels = [*classes.tolist(), *unknown]
    texts = stems(labels)
    if len(set(map(str.casefold, texts))) == len(labels):
        return
    fold = str if case_counts(set(texts)) else str.casefold
    for alike in group(labels, lambda label: fold(stem(label))).values():
        if alike[1:] and (not unknown or alike[-1] in unknown):
            message = f"The labels {alike[0]!r} and {alike[-1]!r} count as two classes."
            warnings.warn(f"{message} Spell them alike in y if they are one.", stacklevel=2)
            return


def encode_labels(
    outputs: Outputs, classes: list[np.ndarray], weight: np.ndarray | None = None
) -> np.ndarray:
    """Codes of any labels, or of one partition, among known classes. Others get -1."""
    if (codes := _match_whole_numbers(outputs.columns, classes)) is not None:
        return codes
    codes, found = read_labels(outputs, weight)
    if len(found) != len(classes):
        raise ValueError(f"y has {len(found)} outputs, but the model has {len(classes)}.")
    result = np.empty_like(codes)
    for output, (labels, known) in enumerate(zip(found, classes, strict=True)):
        if labels.dtype.kind in "mM" and known.dtype.kind == labels.dtype.kind:
            labels = labels.astype(known.dtype)
        code_of = {label: code for code, label in enumerate(known.tolist())}
        table = np.array([*(code_of.get(label, -1) for label in labels.tolist()), -1], np.int32)
        is_foreign = len(labels) and isinstance(labels[0], str) != isinstance(known[0], str)
        if is_foreign and table.max() < 0:
            raise ValueError(
                f"y holds labels such as {labels.item(0)!r}, but the classes are of another "
                f"type, such as {known.item(0)!r}."
            )
        if unknown := labels[table[:-1] < 0].tolist():
            warn_of_spellings(known, unknown)
        translate(codes[:, output], table, result[:, output])
    return result


def _match_whole_numbers(y: Any, classes: list[np.ndarray]) -> np.ndarray | None:
    """The codes of all outputs at once, where they share two classes, as a row's tags do."""
    if not isinstance(y, np.ndarray) or y.dtype.kind not in "biu" or y.shape[1] != len(classes):
        return None
    known = classes[0].tolist()
    if classes[0].dtype.kind not in "biu" or len(known) > 2:
        return None
    if any(labels.tolist() != known for labels in classes[1:]):
        return None
    codes = np.full(y.shape, -1, np.int32)
    for code, label in enumerate(classes[0]):
        codes += (y == label) * np.int8(code + 1)
    return codes


def _code_classes(cells: Cells, weight: np.ndarray | None) -> Factors:
    if cells.values.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    if cells.values.dtype.kind == "f" and cells.codes is None:
        _check_discrete(cells.values[:64])  # spares a sort of real-valued targets
    try:
        codes, labels = cells.labels
    except ColumnError as error:
        raise ValueError(f"Unknown label type: y {error}") from None
    is_sorted = cells.codes is None and labels.dtype != object
    if not is_sorted or (labels.dtype.kind not in "biu" and (labels != labels).any()):
        codes, labels = _sort_classes(codes, labels, weight)
    check_limit(len(labels), "classes", "y")
    is_real = labels.dtype == object and all(isinstance(label, Real) for label in labels)
    if is_real or labels.dtype.kind == "f":
        _check_discrete(labels.astype(np.float64))
    return codes, labels


def _sort_classes(codes: np.ndarray, distinct: np.ndarray, weight: np.ndarray | None) -> Factors:
    """Renumber the labels that are in use in sorted order."""
    codes, used = factorize(codes)
    labels = [None if code < 0 or is_missing(distinct[code]) else distinct[code] for code in used]
    rank = {label: code for code, label in enumerate(sort_labels(set(labels) - {None}))}
    table = np.array([rank.get(label, -1) for label in labels], np.int32)
    codes = translate(codes, table)
    if -1 in table and (row := _first_that_counts(codes < 0, weight)) is not None:
        raise ValueError(f"Input y contains NaN or a missing label, first in row {row}.")
    return codes, np.fromiter(rank, distinct.dtype, len(rank))


def _check_discrete(values: np.ndarray) -> None:
    if np.isinf(values).any():
        raise ValueError("Input y contains infinity.")
    if (np.floor(values) < values).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete classes in y; "
            "for real-valued targets use DecisionTreeRegressor."
        )
