"""The path to each leaf as a rule."""

from collections.abc import Iterable
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from flatcart._model.classes import python_values
from flatcart._model.fitted import fitted_of
from flatcart.export.conditions import Condition
from flatcart.export.numerals import amount, counted, percent, rate
from flatcart.export.outputs import Output, by_output, model_outputs, node_bases, node_spreads
from flatcart.export.text import escaped
from flatcart.export.variables import FOR_PEOPLE, Variables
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
        Of the class `probability_of`, or else of the predicted class. A dict for several outputs,
        and None for regression.
    support : int
        The training rows in the leaf.
    leaf : int
        The leaf's node, as `apply` gives it.
    basis : str
        Why `probability` is not a share of the rows, or else "": "by weight", "as constrained", or
        after shrinkage "estimated" or "estimated by weight". For a leaf without rows, "inherited".
    probability_of : label or None
        The class that was asked about.
    spread : float or None
        Of the leaf's training targets: their standard deviation under squared error, and their
        mean distance from the median under absolute error. None for other criteria, for several
        outputs and for a single row.
    """

    conditions: tuple[Condition, ...]
    prediction: Any
    probability: Any
    support: int
    leaf: int
    basis: str = ""
    probability_of: Any = None
    spread: float | None = None

    def __str__(self) -> str:
        premise = " and ".join(map(_clause, self.conditions))
        opening = f"if {premise} then" if premise else "always"
        return escaped(f"{opening} {conclusion(self)}")


def export_rules(
    model: Any,
    *,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
    show_missing: bool | None = None,
    probability_of: Any = None,
    output: int | str | None = None,
) -> list[Rule]:
    """List one rule for each leaf, from left to right. Every row meets exactly one.

    Parameters
    ----------
    model : fitted flatcart estimator
    feature_names, class_names, show_missing, probability_of, output
        As for `export_text`.

    Returns
    -------
    list of Rule
    """
    variables = Variables(model, feature_names, FOR_PEOPLE._replace(show_missing=show_missing))
    outputs = model_outputs(model, class_names, probability_of, output)
    return make_rules(model, outputs, walk(variables))


def make_rules(model: Any, outputs: list[Output], steps: Iterable[Step]) -> list[Rule]:
    """The rule of each leaf among `steps`."""
    leaves, conditions = [], []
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
            conditions.append(tuple(merged.values()))
        else:
            paths[depth:] = [merged]

    nodes = np.array(leaves)
    predictions = by_output(outputs, [python_values(out.predictions(nodes)) for out in outputs])
    probabilities: list[Any] = [None] * len(leaves)
    first, followed = outputs[0], None
    if first.classes is not None:
        probabilities = by_output(outputs, [output.shares(nodes).tolist() for output in outputs])
        if first.followed is not None:
            followed = python_values(first.classes)[first.followed]
    supports = fitted_of(model).tree.n_node_samples[nodes].tolist()
    notes = node_bases(model, nodes), repeat(followed), node_spreads(model, nodes)
    return list(map(Rule, conditions, predictions, probabilities, supports, leaves, *notes))


def premises(rules: Iterable[Rule]) -> list[str]:
    """The conditions of each rule in words. Those that rules share are worded once."""
    clause = cache(_clause)
    return [" and ".join(map(clause, rule.conditions)) for rule in rules]


def _clause(condition: Condition) -> str:
    text = str(condition)
    return f"({text})" if text.endswith(" or missing") else text


def conclusion(rule: Rule) -> str:
    rows = counted(rule.support, "row", "rows")
    basis = rule.basis and f" {rule.basis}"
    several = isinstance(rule.prediction, dict)
    if rule.probability_of is not None:
        return f"P({rule.probability_of}) = {rate(rule.probability)}{basis} ({rows})"
    if rule.probability is None:
        if several:
            parts = [f"{name} = {amount(value, 6)}" for name, value in rule.prediction.items()]
            return f"{', '.join(parts)}{basis} ({rows})"
        spread = "" if rule.spread is None else f", spread {amount(rule.spread, 3)}"
        return f"{amount(rule.prediction, 6)}{basis} ({rows}{spread})"
    if several:
        parts = [
            f"{name} = {label} ({percent(rule.probability[name])}{basis})"
            for name, label in rule.prediction.items()
        ]
        return f"{', '.join(parts)} ({rows})"
    return f"{rule.prediction} ({percent(rule.probability)}{basis}{',' if basis else ' of'} {rows})"
