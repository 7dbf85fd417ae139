"""From the user's X to the engine's matrix, in `fit` and afterwards."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np

from flatcart._engine import as_printed
from flatcart._inputs.cells import Cells, Numbers
from flatcart._inputs.columns import decide_column, encode_column, survey_column
from flatcart._inputs.factorize import translate
from flatcart._inputs.limits import check_training_shape
from flatcart._inputs.matrices import Matrix, engine_numbers, for_any_kernel
from flatcart._inputs.parameters import declared_categories
from flatcart._inputs.tables import Table, open_table
from flatcart._inputs.values import ColumnError
from flatcart.schema import NUMBER, Column, Schema

_FEW_ROWS = 1000  # for so few, a narrower matrix saves less than it costs to check
_MOST = 0.7  # of the columns; to pick out more costs more than to take all
_NUMERIC_KINDS = ("number", "boolean")
_BOOLEAN = Column("boolean")

Part = tuple[Sequence[int], Numbers]  # a feature and its column, or several and their block


class Widened(np.ndarray):
    """A float64 matrix, of which some columns hold the bits of float32 values.

    To move a tree's thresholds on those columns costs far less than to print all their cells.
    """

    columns: frozenset[int]

    @classmethod
    def of(cls, matrix: np.ndarray, columns: Iterable[int]) -> Self:
        widened = matrix.view(cls)
        widened.columns = frozenset(columns)
        return widened


def read_features(X: Any, categorical_features: Any) -> tuple[Matrix, Schema]:
    """Encode training rows, and return the schema that encodes later ones alike."""
    is_array = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "biuf"
    if is_array and type(categorical_features) is str and categorical_features == "from_dtype":
        check_training_shape(X.shape)  # the commonest, where small fits feel every step
        return engine_numbers(X), Schema(X.shape[1])
    table = open_table(X)
    check_training_shape(table.shape)
    n_rows, n_features = table.shape
    schema = Schema(n_features, table.names)
    listed = listed_features(categorical_features, schema)
    if not listed and (matrix := table.matrix(range(n_features))) is not None:
        # A frame's booleans are a kind of their own.
        if table.form != "array" and isinstance(matrix, np.ndarray) and matrix.dtype == bool:
            schema.encoded.update(dict.fromkeys(range(n_features), _BOOLEAN))
        return for_any_kernel(matrix, widen=False), schema

    def read(feature: int) -> Numbers:
        cells = table.cells(feature)
        column = decide_column(survey_column(cells, None if listed is None else feature in listed))
        if column != NUMBER:
            schema.encoded[feature] = column
        return encode_column(cells, column)

    features = range(n_features)
    blocks = _read_blocks(table, features, [f for f in features if f not in (listed or ())])
    booleans = [f for together, block in blocks if block.values.dtype == bool for f in together]
    schema.encoded.update(dict.fromkeys(booleans, _BOOLEAN))
    matrix = _assemble(_read_rest(read, features, blocks, schema), n_rows, schema)
    return matrix, Schema(n_features, table.names, dict(sorted(schema.encoded.items())))


def encode_features(
    X: Any,
    schema: Schema,
    *,
    owner: str = "the model",
    needed: Collection[int] | None = None,
    may_widen: bool = False,
) -> Matrix:
    """Encode any rows, or one partition of them, as `schema` says.

    Features that are not `needed` must be present, but may be left unread, as zeros. A sparse
    matrix is not yet `for_any_kernel`. With `may_widen`, the result may be `Widened`.
    """
    table = open_table(X, schema, needed)
    positions = _match_columns(table, schema, owner)
    is_numeric = all(column.kind in _NUMERIC_KINDS for column in schema.encoded.values())
    if is_numeric and (matrix := table.matrix(positions)) is not None:
        return matrix

    def read(feature: int) -> Numbers:
        cells = table.cells(positions[feature])
        cells.widen = schema.widens_float32
        return encode_column(cells, schema.column(feature))

    every = range(schema.n_features)
    features = numeric = every if needed is None else sorted(needed)
    if not is_numeric:
        numeric = [f for f in features if schema.column(f).kind in _NUMERIC_KINDS]
    elif len(features) > _MOST * len(every):
        numeric = every
    blocks = _read_blocks(table, positions, numeric)
    if blocks and len(blocks[0][0]) == len(every):
        return blocks[0][1].values
    return _assemble(_read_rest(read, features, blocks, schema), table.shape[0], schema, may_widen)


def given_cells(X: Any, schema: Schema) -> Callable[[int], Cells]:
    """Reads any feature of rows that `encode_features` accepts, as the user gave it."""

    @cache
    def opened() -> tuple[Table, Sequence[int]]:
        table = open_table(X, schema)
        return table, _match_columns(table, schema, "the model")

    def read(feature: int) -> Cells:
        table, positions = opened()
        return table.cells(positions[feature])

    return read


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


def _read_blocks(table: Table, positions: Sequence[int], features: Sequence[int]) -> list[Part]:
    """Those of the features that the table can give at once."""
    if not features:
        return []
    if len(features) < len(positions):
        in_order = isinstance(positions, range)
        positions = features if in_order else [positions[feature] for feature in features]
    blocks = table.blocks(positions)
    if blocks and len(blocks[0].places) == len(features):
        return [(features, Numbers(blocks[0].values))]
    return [([features[at] for at in places], Numbers(values)) for places, values in blocks]


def _read_rest(
    read: Callable[[int], Numbers], features: Sequence[int], blocks: list[Part], schema: Schema
) -> list[Part]:
    """The blocks, and a column for each of the features that they lack."""
    if len(blocks) == 1 and blocks[0][0] is features:
        return blocks
    done = set().union(*(together for together, _ in blocks))
    columns = for_each_column(read, [f for f in features if f not in done], schema)
    return blocks + [([feature], numbers) for feature, numbers in columns.items()]


def _assemble(
    parts: list[Part], n_rows: int, schema: Schema, may_widen: bool = False
) -> np.ndarray:
    is_long = n_rows > _FEW_ROWS
    # A float64 is the likeliest not to fit, which spares a look at the rest.
    in_turn = sorted((numbers for _, numbers in parts), key=lambda part: part.values.dtype != float)
    narrow = is_long and all(map(fits_float32, in_turn))
    matrix = np.zeros((n_rows, schema.n_features), np.float32 if narrow else np.float64, "F")
    widened: list[int] = []
    for features, (values, table) in parts:
        if table is not None and len(table) < n_rows:
            translate(values, table.astype(matrix.dtype, copy=False), matrix[:, features[0]])
            continue
        if table is not None:
            values = table[values]
        elif values.dtype == np.float32 and not (narrow or schema.widens_float32):
            if may_widen and is_long:
                widened += features
            else:
                values = as_printed(values.T).T
        matrix[:, features[0] if values.ndim == 1 else features] = values
    return Widened.of(matrix, widened) if widened else matrix


def fits_float32(column: Numbers) -> bool:
    """Whether the numbers, as float32, still print as themselves."""
    values = column.values if column.table is None else column.table
    if values.dtype == np.float32 or values.dtype.itemsize <= 2:
        return True
    for part in (values[:256], values):  # the first rows usually settle it
        if part.dtype.kind == "f" and (np.floor(part) < part).any():
            return False
    return not (np.fmin.reduce(values, None) < -(2**24) or np.fmax.reduce(values, None) > 2**24)
