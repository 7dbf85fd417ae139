"""From the user's X to the engine's matrix, in `fit` and afterwards."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from flatcart._inputs.cells import Numbers
from flatcart._inputs.columns import decide_column, encode_column, survey_column
from flatcart._inputs.factorize import translate
from flatcart._inputs.limits import check_training_shape
from flatcart._inputs.matrices import Matrix, as_float64
from flatcart._inputs.parameters import declared_categories
from flatcart._inputs.tables import Table, open_table
from flatcart._inputs.values import ColumnError
from flatcart.schema import NUMBER, Schema

_FEW_ROWS = 1000  # for so few, a narrower matrix saves less than it costs to check


def read_features(X: Any, categorical_features: Any) -> tuple[Matrix, Schema]:
    """Encode training rows, and return the schema that encodes later ones alike."""
    table = open_table(X)
    check_training_shape(table.shape)
    n_rows, n_features = table.shape
    schema = Schema(n_features, table.names)
    listed = listed_features(categorical_features, schema)
    if not listed and (matrix := table.matrix(range(n_features))) is not None:
        return matrix, schema

    def read(feature: int) -> Numbers:
        cells = table.cells(feature)
        column = decide_column(survey_column(cells, None if listed is None else feature in listed))
        if column != NUMBER:
            schema.encoded[feature] = column
        return encode_column(cells, column)

    return _assemble(for_each_column(read, range(n_features), schema), n_rows, schema), schema


def encode_features(
    X: Any, schema: Schema, *, owner: str = "the model", needed: Iterable[int] | None = None
) -> Matrix:
    """Encode any rows, or one partition of them, as `schema` says.

    Features that are not `needed` must be present, but may be left unread, as zeros.
    """
    table = open_table(X, schema)
    positions = _match_columns(table, schema, owner)
    is_numeric = all(column.kind in ("number", "boolean") for column in schema.encoded.values())
    if is_numeric and (matrix := table.matrix(positions)) is not None:
        return matrix

    def read(feature: int) -> Numbers:
        cells = table.cells(positions[feature])
        cells.widen = schema.widens_float32
        return encode_column(cells, schema.column(feature))

    features = range(schema.n_features) if needed is None else sorted(needed)
    return _assemble(for_each_column(read, features, schema), table.shape[0], schema)


def listed_features(categorical_features: Any, schema: Schema) -> set[int] | None:
    """The features that are categorical whatever they hold, or None if none may be."""
    if categorical_features is None:
        return None
    if isinstance(categorical_features, str) and categorical_features == "from_dtype":
        return set()
    return declared_categories(categorical_features, schema.names, schema.n_features)


def for_each_column(
    read: Callable[[int], Any], features: Iterable[int], schema: Schema
) -> dict[int, Any]:
    """Read each feature, and name all that cannot be read in one error."""
    results, problems = {}, []
    for feature in features:
        try:
            results[feature] = read(feature)
        except ColumnError as error:
            problems.append(f"{schema.describe(feature)} {error}")
    if problems:
        raise ColumnError("\n".join(problems))
    return results


def _match_columns(table: Table, schema: Schema, owner: str) -> Sequence[int]:
    """The position in the table of each feature."""
    n_given, n_features = table.shape[1], schema.n_features
    if table.form != "array" and table.names != schema.names:
        position = {str(name): at for at, name in enumerate(table.names or range(n_given))}
        names = schema.names or tuple(map(str, range(n_features)))
        absent = [name for name in names if name not in position]
        if not absent and (schema.names or table.form == "dicts"):
            return [position[name] for name in names]
        if table.names and schema.names:
            listed = ", ".join(map(repr, absent[:10])) + (", ..." if len(absent) > 10 else "")
            lacking = "A record in X" if table.form == "dicts" else "X"
            raise ValueError(f"{lacking} lacks columns that {owner} was fitted with: {listed}.")
        if table.names and table.form == "dicts":
            raise ValueError(
                f"{owner} was fitted without column names, so the keys of a dict cannot be "
                "matched. Pass the values in the order of training, or fit on named columns."
            )
    if n_given != n_features:
        raise ValueError(
            f"X has {n_given} features, but {owner} is expecting {n_features} features as input."
        )
    return range(n_features)


def _assemble(columns: Mapping[int, Numbers], n_rows: int, schema: Schema) -> np.ndarray:
    narrow = n_rows > _FEW_ROWS and all(map(fits_float32, columns.values()))
    matrix = np.zeros((n_rows, schema.n_features), np.float32 if narrow else np.float64, "F")
    for feature, (values, table) in columns.items():
        if table is not None:
            translate(values, table.astype(matrix.dtype, copy=False), matrix[:, feature])
        elif values.dtype == np.float32 and not narrow:
            matrix[:, feature] = as_float64(values, schema.widens_float32)
        else:
            matrix[:, feature] = values
    return matrix


def fits_float32(column: Numbers) -> bool:
    """Whether the numbers, as float32, still print as themselves."""
    values = column.values if column.table is None else column.table
    if values.dtype == np.float32 or values.dtype.itemsize <= 2:
        return True
    for part in (values[:256], values):  # the first rows usually settle it
        if part.dtype.kind == "f" and (np.floor(part) < part).any():
            return False
    return not (np.fmin.reduce(values) < -(2**24) or np.fmax.reduce(values) > 2**24)
