"""Why a row got its prediction: the rule of its leaf, beside its own values."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from flatcart._engine import SparseRows
from flatcart._inputs.cells import Cells
from flatcart._inputs.features import given_cells
from flatcart._inputs.tables import is_record
from flatcart._inputs.values import as_text, plain
from flatcart._model.fitted import encode, fitted_of, reads_as_printed
from flatcart._model.float32 import as_compared
from flatcart.export.conditions import Condition
from flatcart.export.numerals import grouped
from flatcart.export.outputs import for_json, model_outputs
from flatcart.export.rules import Rule, conclusion, make_rules
from flatcart.export.text import escaped
from flatcart.export.variables import FOR_PEOPLE, Variables
from flatcart.export.walk import walk
from flatcart.schema import Schema


class Explanation(NamedTuple):
    """Why one row got its prediction. `str()` words it.

    It has the attributes of a `Rule`, and `values`: the row's value, as text, in the column of
    each condition.
    """

    conditions: tuple[Condition, ...]
    prediction: Any
    probability: Any
    support: int
    leaf: int
    basis: str
    probability_of: Any
    spread: float | None
    values: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, ready for `json.dumps`.

        Each of its `conditions` has the `column`, the `condition` in words and the row's `value`.
        """
        figures = {name: _plain(getattr(self, name)) for name in Rule._fields[1:]}
        conditions = [
            {"column": condition.column, "condition": str(condition), "value": value}
            for condition, value in zip(self.conditions, self.values, strict=True)
        ]
        return figures | {"conditions": conditions}

    def __str__(self) -> str:
        opening = f"predicted {conclusion(Rule(*self[:-1]))}"
        lines = [f"{opening} because" if self.conditions else opening]
        for condition, value in zip(self.conditions, self.values, strict=True):
            is_number = condition.variable.kind == "number"
            lines.append(f"  {condition}  [{grouped(value) if is_number else value}]")
        return "\n".join(map(escaped, lines))

    def __repr__(self) -> str:
        return str(self)


def explain(
    model: Any,
    row: Any,
    *,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
    probability_of: Any = None,
    output: int | str | None = None,
    squeeze: bool = True,
) -> Any:
    """Give the conditions that decided a row's prediction, or each of several rows'.

    Parameters
    ----------
    model : fitted flatcart estimator
    row : dict, pandas Series, sequence of values, or any rows that `predict` takes
    feature_names, class_names, probability_of, output
        As for `export_text`.
    squeeze : bool, default=True
        Give a single row's explanation by itself. False always gives a list.

    Returns
    -------
    Explanation, or a list with one for each row
    """
    variables = Variables(model, feature_names, FOR_PEOPLE)
    # What is said must be true of the row, though it has a gap or a fraction that training lacked.
    with_gap = Variables(model, variables.names, FOR_PEOPLE._replace(show_missing=True))
    with_fraction = Variables(model, variables.names, FOR_PEOPLE._replace(whole=False))
    outputs = model_outputs(model, class_names, probability_of, output)

    X = _as_table(row)
    encoded = encode(model, X, used_only=True)
    leaves = leaves_of(model, encoded).tolist()
    paths = walk(variables, towards=sorted(set(leaves)))
    rules = {rule.leaf: rule for rule in make_rules(model, outputs, paths)} if leaves else {}
    cells = cache(given_cells(X, variables.schema))

    explanations = []
    for at, leaf in enumerate(leaves):
        numbers, conditions, values = _numbers(encoded, at, variables.schema), [], []
        for condition in rules[leaf].conditions:
            variable = condition.variable
            number = float(numbers[variable.feature]) + 0  # never -0.0
            text = variable.value_text(number)
            if math.isnan(number):
                condition = condition._replace(variable=with_gap[variable.feature])
                if variable.column.has_levels:
                    text = _unseen_text(cells(variable.feature), at)
            elif variable.is_whole and not number.is_integer():
                condition = condition._replace(variable=with_fraction[variable.feature])
            conditions.append(condition)
            values.append(text)
        explanations.append(Explanation._make([tuple(conditions), *rules[leaf][1:], tuple(values)]))
    return explanations[0] if squeeze and len(explanations) == 1 else explanations


def leaves_of(model: Any, encoded: np.ndarray | SparseRows) -> np.ndarray:
    """What `apply` gives, for rows that are encoded already."""
    fitted = fitted_of(model)
    tree = fitted.tree.for_float32() if reads_as_printed(encoded, fitted.schema) else fitted.tree
    return tree.apply(encoded)


def _as_table(row: Any) -> Any:
    """A row in any usual form, or several, as input that `predict` takes."""
    if is_record(row):
        return row
    if isinstance(row, list | tuple):
        nested = (isinstance(cell, list | tuple | np.ndarray) or is_record(cell) for cell in row)
        flat = not any(nested)
    else:
        flat = getattr(row, "ndim", 2) == 1 and not getattr(row.dtype, "names", None)
    if not flat:
        return row
    if hasattr(row, "tocsr"):
        return row.reshape(1, -1)
    return [list(row)]


def _numbers(encoded: np.ndarray | SparseRows, row: int, schema: Schema) -> np.ndarray:
    """One row as the tree compares it. Many sparse rows at once could fill the memory."""
    if isinstance(encoded, np.ndarray):
        return as_compared(encoded[row], schema)
    stored, numbers = slice(*encoded.indptr[row : row + 2]), np.zeros(encoded.shape[1])
    numbers[encoded.indices[stored]] = encoded.data[stored]
    return numbers


def _unseen_text(cells: Cells, row: int) -> str:
    """For a cell that is none of its column's levels."""
    codes, labels = cells.labels
    label = None if codes[row] < 0 else plain(labels[codes[row]])
    text = "" if label is None else as_text(label).strip()
    return f"{text} (unseen)" if text else "missing"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: for_json(entry) for name, entry in value.items()}
    return None if value is None else for_json(value)
