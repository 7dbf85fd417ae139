"""The path to a leaf as a rule: every leaf's, or the one that a row takes."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from flatcart._inputs.tables import is_record
from flatcart._model.classes import python_values
from flatcart._model.fitted import encode, fitted_of
from flatcart._model.float32 import as_compared
from flatcart.export.conditions import Condition
from flatcart.export.numerals import compact, counted, percent
from flatcart.export.outputs import Output, by_output, model_outputs, share_basis
from flatcart.export.text import escaped
from flatcart.export.variables import Variables, Wording
from flatcart.export.walk import Step, walk


class Rule(NamedTuple):
    """The rows that reach one leaf, and what is predicted for them. `str()` words it.

    Attributes
    ----------
    conditions : tuple of Condition
        One for each column on the path, in the order of first use. All must hold.
    prediction : label or float
        A dict by output name where there are several outputs.
    probability : float or None
        The predicted class's share of the leaf, as a dict for several outputs. None for regression.
    support : int
        The training rows in the leaf.
    leaf : int
        The leaf's node, as `apply` gives it.
    basis : str
        "by weight" or "as constrained" where `probability` is not a share of the rows; else "".
    """

    conditions: tuple[Condition, ...]
    prediction: Any
    probability: Any
    support: int
    leaf: int
    basis: str = ""

    def __str__(self) -> str:
        premise = " and ".join(map(_bracketed, self.conditions))
        opening = f"if {premise} then" if premise else "always"
        return escaped(f"{opening} {_conclusion(self)}")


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
    values: tuple[str, ...]

    def __str__(self) -> str:
        lines = [f"predicted {_conclusion(self)}" + (" because" if self.conditions else "")]
        for condition, value in zip(self.conditions, self.values, strict=True):
            lines.append(f"  {condition}  [{value}]")
        return "\n".join(map(escaped, lines))

    def __repr__(self) -> str:
        return str(self)


def export_rules(
    model: Any,
    *,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
    show_missing: bool | None = None,
) -> list[Rule]:
    """List one rule for each leaf, from left to right. Every row meets exactly one.

    Parameters
    ----------
    model : fitted flatcart estimator
    feature_names, class_names, show_missing
        As for `export_text`.

    Returns
    -------
    list of Rule
    """
    variables = Variables(model, feature_names, Wording(show_missing=show_missing))
    return _rules(model, model_outputs(model, class_names), walk(variables))


def explain(
    model: Any,
    row: Any,
    *,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
) -> Explanation:
    """Give the conditions that decided one prediction.

    Parameters
    ----------
    model : fitted flatcart estimator
    row : dict, pandas Series, sequence of values, or a table or matrix of one row
    feature_names, class_names
        As for `export_text`.

    Returns
    -------
    Explanation
    """
    variables = Variables(model, feature_names)
    encoded = encode(model, _as_table(row), used_only=True)
    if encoded.shape[0] != 1:
        raise ValueError(f"explain takes one row, got {encoded.shape[0]}.")
    numbers = as_compared(encoded, variables.schema)
    leaf = int(variables.tree.apply(numbers)[0])
    (rule,) = _rules(model, model_outputs(model, class_names), walk(variables, towards=leaf))

    values = []
    for variable, *_ in rule.conditions:
        number = float(numbers[0, variable.feature]) + 0  # never -0.0
        text = variable.value_text(number)
        if np.isnan(number):
            variable.show_missing = True
            text += " or unseen" if variable.column.has_levels else ""
        values.append(text)
    return Explanation(*rule, tuple(values))


def _as_table(row: Any) -> Any:
    """A row in any usual form, as input that `predict` takes."""
    if is_record(row):
        return row
    if isinstance(row, list | tuple):
        flat = not any(isinstance(cell, list | tuple | np.ndarray) for cell in row)
    else:
        flat = getattr(row, "ndim", 2) == 1
    if not flat:
        return row
    if hasattr(row, "tocsr"):
        return row.reshape(1, -1)
    return [list(row)]


def _rules(model: Any, outputs: list[Output], steps: Iterator[Step]) -> list[Rule]:
    leaves, premises = [], []
    paths: list[dict[int, Condition]] = []  # the merged conditions at each depth of the path
    for node, depth, condition, split in steps:
        merged = {}
        if condition is not None:
            merged = paths[depth - 1].copy()
            feature = condition[0].feature
            earlier = merged.get(feature)
            merged[feature] = condition if earlier is None else earlier & condition
        if split is None:
            leaves.append(node)
            premises.append(tuple(merged.values()))
        else:
            paths[depth:] = [merged]

    predictions = by_output(outputs, [python_values(out.predictions(leaves)) for out in outputs])
    probabilities: list[Any] = [None] * len(leaves)
    if outputs[0].classes is not None:
        shares = [output.values[leaves].max(axis=1).tolist() for output in outputs]
        probabilities = by_output(outputs, shares)
    supports = fitted_of(model).tree.n_node_samples[leaves].tolist()
    bases = repeat(share_basis(model))
    return list(map(Rule, premises, predictions, probabilities, supports, leaves, bases))


def _bracketed(condition: Condition) -> str:
    text = str(condition)
    return f"({text})" if text.endswith(" or missing") else text


def _amount(value: float) -> str:
    return f"{value:.6g}" if abs(value) < 1000 else compact(value, 2)


def _conclusion(rule: Rule | Explanation) -> str:
    rows = counted(rule.support, "row", "rows")
    several = isinstance(rule.prediction, dict)
    if rule.probability is None:
        if several:
            parts = [f"{name} = {_amount(value)}" for name, value in rule.prediction.items()]
            return f"{', '.join(parts)} ({rows})"
        return f"{_amount(rule.prediction)} ({rows})"
    if several:
        parts = [
            f"{name} = {label} ({percent(rule.probability[name], rule.basis)})"
            for name, label in rule.prediction.items()
        ]
        return f"{', '.join(parts)} ({rows})"
    link = "," if rule.basis else " of"
    return f"{rule.prediction} ({percent(rule.probability, rule.basis)}{link} {rows})"
