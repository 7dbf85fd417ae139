"""A table with a row for each leaf, on the training rows or on any others."""

import textwrap
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from flatcart._inputs.weights import read_weights
from flatcart._model.classes import python_values
from flatcart._model.fitted import encode, fitted_of
from flatcart._model.growing import read_criterion
from flatcart._model.wording import still_whole
from flatcart.export.explanations import leaves_of
from flatcart.export.numerals import decimals_for
from flatcart.export.observed import Sample, observe_class, observe_values
from flatcart.export.outputs import Output, model_outputs, share_basis
from flatcart.export.rules import make_rules, premises
from flatcart.export.text import escaped
from flatcart.export.variables import FOR_PEOPLE, Variables
from flatcart.export.walk import walk

_MOST_PRINTED = 60  # leaves
_LINE_WIDTH, _LEAST_RULE_WIDTH = 120, 40


class LeafTable(dict[str, list[Any]]):
    """A dict of columns, which prints as a table. None stands for a figure that no row gives."""

    def __init__(self, *columns: Any) -> None:
        super().__init__(*columns)
        self._rates = {"share"}  # the columns that print as percents
        self._notes: list[str] = []

    def __repr__(self) -> str:
        printed = []
        for name, values in self.items():
            if name != "rule":
                shown = values[:_MOST_PRINTED]
                word = "{:,}".format if name == "rows" else _wording(shown, name in self._rates)
                texts = [escaped(name), *("-" if x is None else word(x) for x in shown)]
                printed.append([text.rjust(max(map(len, texts))) for text in texts])
        lines, rules = [], ["rule", *self.get("rule", ())]
        for *figures, rule in zip(*printed, rules, strict=False):
            start = "  ".join([*figures, ""])
            width = max(_LINE_WIDTH - len(start), _LEAST_RULE_WIDTH)
            wrapped = _wrapped(escaped(rule), width)
            lines.append(start + f"\n{' ' * len(start)}  ".join(wrapped))
        if len(rules) > len(lines):
            lines.append(f"… and {len(rules) - len(lines):,} more leaves")
        return "\n".join(lines + self._notes)


def leaf_table(
    model: Any,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    probability_of: Any = None,
    *,
    output: int | str | None = None,
    feature_names: Iterable[Any] | None = None,
) -> LeafTable:
    """Tabulate the leaves from left to right: who is in each, what is predicted, what happened.

    Parameters
    ----------
    model : fitted flatcart estimator
    X : any rows that `predict` takes, optional
        The rows to count. By default, those of training.
    y : array-like, optional
        The targets of `X` for every output of the model, which add what was observed.
    sample_weight : array-like, optional
        The weights of `X`. Rows of zero weight are left out. `class_weight` is never applied.
    probability_of, output, feature_names
        As for `export_text`.

    Returns
    -------
    dict of lists, which prints as a table and which `pandas.DataFrame` and `polars.DataFrame` take
        `leaf`, `rule`, `rows`, `share` of the rows, `weight` and `predicted`: the value, the
        probability that was asked for, or the class, followed by its `probability`.

        With `y`, `observed` is the weighted figure to set beside that, and `lift` its ratio to
        that of all rows. A classifier adds `low` and `high`, a 95% interval; a regressor adds
        `spread` and, for a mean, `std_error`. With several outputs, the names from `predicted` on
        start with the output's.
    """
    fitted = fitted_of(model)
    tree, outputs = fitted.tree, model_outputs(model, None, probability_of, output)
    variables = Variables(model, feature_names, FOR_PEOPLE)
    leaves, truth = np.flatnonzero(tree.left < 0), None
    if X is None:
        if y is not None or sample_weight is not None:
            raise ValueError("y and sample_weight need X: the model does not keep its rows.")
        rows, weights = tree.n_node_samples[leaves], tree.weighted_n_node_samples[leaves]
    else:
        encoded = encode(model, X, used_only=True)
        weight = read_weights(sample_weight, encoded.shape[0])
        if y is not None:
            truth = fitted.read_truth(y, encoded.shape[0], weight)
            if truth.shape[1] != tree.n_outputs:
                raise ValueError(
                    f"y has {truth.shape[1]} outputs, but the model has {tree.n_outputs}."
                )
        sample = Sample.of(leaves, leaves_of(model, encoded), weight)
        rows, weights = sample.rows, sample.total(1.0)
        variables.schema = still_whole(fitted.schema, encoded, tree)

    rules = make_rules(model, outputs, walk(variables))
    table = LeafTable()
    table["leaf"] = leaves.tolist()
    table["rule"] = [premise or "always" for premise in premises(rules)]
    table["rows"] = rows.tolist()
    table["share"] = (rows / max(rows.sum(), 1)).tolist()
    table["weight"] = weights.tolist()
    for target in outputs:
        figures = _predicted(target, leaves)
        if truth is not None:
            figures |= _observed(model, target, leaves, sample, truth[:, target.position])
        for name, values in figures.items():
            full_name = f"{target.name}_{name}" if len(outputs) > 1 else name
            table[full_name] = values
            is_label = name == "predicted" and target.followed is None
            if target.classes is not None and name != "lift" and not is_label:
                table._rates.add(full_name)
    if basis := share_basis(model):
        table._notes.append(f"The model's probabilities are {basis}, not shares of the rows.")
    elif fitted.shrinkage:
        table._notes.append("The model's values are shrunken towards those of larger nodes.")
    return table


def _predicted(output: Output, leaves: np.ndarray) -> dict[str, list[Any]]:
    if output.followed is not None:
        return {"predicted": output.shares(leaves).tolist()}
    predicted = python_values(output.predictions(leaves))
    types = set(map(type, predicted))
    if len(types) > 1 or types.pop().__module__ not in ("builtins", "datetime", "numpy"):
        predicted = list(map(str, predicted))  # such as intervals, which a typed column cannot hold
    figures = {"predicted": predicted}
    if output.classes is not None:
        figures["probability"] = output.shares(leaves).tolist()
    return figures


def _observed(
    model: Any, output: Output, leaves: np.ndarray, sample: Sample, truth: np.ndarray
) -> dict[str, list[Any]]:
    if output.classes is None:
        quantiles = {"absolute_error": 0.5, "quantile": model.quantile}
        figures = observe_values(sample, truth, quantiles.get(read_criterion(model)))
    elif output.followed is None:
        figures = observe_class(sample, truth, output.values[leaves].argmax(axis=1))
    else:
        figures = observe_class(sample, truth, np.full(len(leaves), output.followed))
    return {name: np.where(np.isnan(x), np.array(None), x).tolist() for name, x in figures.items()}


def _wrapped(rule: str, width: int) -> list[str]:
    """Lines break between conditions, and inside only those that are too long for one."""
    first, *others = rule.split(" and ")
    lines = [first]
    for condition in others:
        if len(longer := f"{lines[-1]} and {condition}") <= width:
            lines[-1] = longer
        else:
            lines.append(f"and {condition}")
    return [part for line in lines for part in textwrap.wrap(line, width, break_long_words=False)]


def _wording(values: list[Any], are_rates: bool) -> Callable[[Any], str]:
    """One form for a whole column, so that its digits line up."""
    numbers = [abs(value) for value in values if isinstance(value, float)]
    if not numbers:
        return lambda value: escaped(str(value))
    if are_rates:
        return f"{{:.{max(decimals_for(100 * max(numbers), 3), 1)}%}}".format
    if not 1e-5 < max(numbers) < 1e15 and any(numbers):
        return "{:.3g}".format
    decimals = 0 if all(map(float.is_integer, numbers)) else decimals_for(max(numbers), 3)
    return f"{{:,.{decimals}f}}".format
