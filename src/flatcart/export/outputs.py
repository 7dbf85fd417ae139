"""What the nodes predict, under the real names of the outputs and classes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from flatcart._model.fitted import Fitted, fitted_of
from flatcart.export.arguments import listed


class Output(NamedTuple):
    """One target of the model."""

    name: str
    values: np.ndarray  # (nodes, classes) of fractions, or (nodes, 1) for regression
    classes: np.ndarray | None

    def predictions(self, nodes: Any = slice(None)) -> np.ndarray:
        values = self.values[nodes]
        return values[:, 0] if self.classes is None else self.classes[values.argmax(axis=1)]

    def class_texts(self) -> list[str]:
        return [] if self.classes is None else [str(label) for label in self.classes]


def model_outputs(model: Any, class_names: Iterable[Any] | bool | None = None) -> list[Output]:
    """The model's outputs. For several, `class_names` is a list of lists."""
    fitted = fitted_of(model)
    return name_outputs(fitted, fitted.tree.value, class_names)


def name_outputs(
    fitted: Fitted, value: np.ndarray, class_names: Iterable[Any] | bool | None = None
) -> list[Output]:
    """The outputs in any array that is shaped as a tree's `value`, such as a forest's means."""
    count = value.shape[1]
    names = fitted.schema.output_names or (
        ["y"] if count == 1 else [f"y[{index}]" for index in range(count)]
    )
    if (classes := fitted.classes) is None:
        return [Output(name, value[:, index], None) for index, name in enumerate(names)]

    if class_names is not None and not isinstance(class_names, bool | np.bool_):
        given = (
            [class_names] if count == 1 else listed("class_names", class_names, count, "outputs")
        )
        classes = [
            np.fromiter(listed("class_names", new, len(old), "classes"), dtype=object)
            for new, old in zip(given, classes, strict=True)
        ]
    return [
        Output(name, value[:, index, : len(labels)], labels)
        for index, (name, labels) in enumerate(zip(names, classes, strict=True))
    ]


def share_basis(model: Any) -> str:
    """What to say after a class's share where it is not a share of the rows, or else nothing."""
    fitted = fitted_of(model)
    tree = fitted.tree
    if fitted.classes is None:
        return ""
    if model.monotonic_cst is not None:
        return "as constrained"
    # Weights may average 1 in every node, as balanced ones do in a tree of one leaf.
    counts = tree.value[0] * tree.n_node_samples[0]
    weighted = (
        model.class_weight is not None
        or not np.array_equal(tree.weighted_n_node_samples, tree.n_node_samples)
        or not np.allclose(counts, counts.round(), rtol=1e-12, atol=0)
    )
    return "by weight" if weighted else ""


def choose_output(outputs: list[Output], output: int | str | None) -> Output:
    """The output with that name or position."""
    names = [candidate.name for candidate in outputs]
    if output is None and len(outputs) == 1:
        return outputs[0]
    if isinstance(output, str) and output in names:
        return outputs[names.index(output)]
    if isinstance(output, int | np.integer) and 0 <= output < len(outputs):
        return outputs[output]
    raise ValueError(f"output must be one of {names} or its position, got {output!r}.")


def by_output(outputs: list[Output], columns: list[list[Any]]) -> list[Any]:
    """One entry a node: the only output's, or a dict of each output's by name."""
    if len(outputs) == 1:
        return columns[0]
    names = [output.name for output in outputs]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
