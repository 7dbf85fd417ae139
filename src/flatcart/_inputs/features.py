"""From the user's X to the engine's matrix, in `fit` and afterwards."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from flatcart._engine import SparseRows
from flatcart._inputs.columns import Encoded, check_column, encode_column, infer_column
from flatcart._inputs.limits import check_training_shape
from flatcart._inputs.matrices import engine_numbers, is_sparse, sparse_rows
from flatcart._inputs.parameters import declared_categories
from flatcart._inputs.tables import Table, open_table
from flatcart.schema import NUMBER, Schema

Matrix = np.ndarray | SparseRows


def by_dtype(categorical_features: Any) -> bool:
    return isinstance(categorical_features, str) and categorical_features == "from_dtype"


def read_features(X: Any, categorical_features: Any) -> tuple[Matrix, Schema]:
    """Encode training rows, and return the schema that encodes later ones alike."""
    if is_sparse(X):
        rows = sparse_rows(X)
        check_training_shape(rows.shape)
        if declared_features(categorical_features, None, rows.shape[1]):
            raise ValueError("categorical_features is not supported with sparse X.")
        return rows, Schema(rows.shape[1])

    table = open_table(X)
    check_training_shape(table.shape)
    n_rows, n_features = table.shape
    declared = declared_features(categorical_features, table.names, n_features)
    schema = Schema(n_features, table.names)
    if table.matrix is not None and not declared:
        return engine_numbers(table.matrix), schema

    encoded = {}
    for feature in range(n_features):
        source = table.source(feature, schema.describe(feature))
        column = infer_column(source, None if declared is None else feature in declared)
        if column is not NUMBER:
            schema.encoded[feature] = column
        encoded[feature] = encode_column(source, column)
    return _assemble(encoded, n_rows, n_features), schema


def encode_features(
    X: Any,
    schema: Schema,
    *,
    owner: str = "the model",
    needed: Container[int] | None = None,
    check_spelling: bool = False,
) -> Matrix:
    """Encode any rows, or one partition of them, as `schema` says.

    Features that are not `needed` must be present and of the right kind, but are left as zeros.
    """
    all_numeric = all(column.kind == "boolean" for column in schema.encoded.values())
    if is_sparse(X):
        rows = sparse_rows(X)
        _check_width(rows.shape[1], schema, owner)
        if not all_numeric:
            raise ValueError("A model fitted on categories or dates cannot take sparse X.")
        return rows

    table = open_table(X)
    positions = _match_columns(table, schema, owner)
    if table.matrix is not None and all_numeric:
        in_order = isinstance(positions, range)
        return engine_numbers(table.matrix if in_order else table.matrix[:, positions])

    encoded = {}
    for feature, position in enumerate(positions):
        source = table.source(position, schema.describe(feature))
        if needed is None or feature in needed:
            encoded[feature] = encode_column(source, schema.column(feature), check_spelling)
        else:
            check_column(source, schema.column(feature))
    return _assemble(encoded, table.shape[0], schema.n_features)


def count_levels(schema: Schema) -> np.ndarray:
    n_levels = np.zeros(schema.n_features, np.int64)
    for feature, column in schema.encoded.items():
        n_levels[feature] = len(column.levels)
    return n_levels


def declared_features(
    value: Any, names: tuple[str, ...] | None, n_features: int
) -> set[int] | None:
    """The categorical features, or None where their dtypes decide."""
    return None if by_dtype(value) else declared_categories(value, names, n_features)


def _match_columns(table: Table, schema: Schema, owner: str) -> Sequence[int]:
    """The position in the table of each feature."""
    if table.names is None or schema.names is None or table.names == schema.names:
        _check_width(table.shape[1], schema, owner)
        return range(schema.n_features)
    position = {name: index for index, name in enumerate(table.names)}
    if absent := [name for name in schema.names if name not in position]:
        listed = ", ".join(map(repr, absent[:10])) + (", ..." if len(absent) > 10 else "")
        raise ValueError(f"X lacks columns that {owner} was fitted with: {listed}.")
    return [position[name] for name in schema.names]


def _check_width(n_features: int, schema: Schema, owner: str) -> None:
    if n_features != schema.n_features:
        raise ValueError(
            f"X has {n_features} features, but {owner} is expecting {schema.n_features} "
            "features as input."
        )


def _assemble(columns: Mapping[int, Encoded], n_rows: int, n_features: int) -> np.ndarray:
    narrow = n_rows > 1000 and all(column.fits_float32() for column in columns.values())
    matrix = np.zeros((n_rows, n_features), np.float32 if narrow else np.float64, order="F")
    for feature, column in columns.items():
        column.write(matrix[:, feature])
    return matrix
