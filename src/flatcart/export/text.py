"""The tree as indented text."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from flatcart.export.arguments import check_count, converted
from flatcart.export.numerals import rounded
from flatcart.export.outputs import Output, model_outputs
from flatcart.export.variables import Variables, Wording
from flatcart.export.walk import count_leaves, walk

# Control characters in a name would break the layout, so they are shown as escapes.
_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(32), 0x7F, 0x85, 0x2028, 0x2029)}


def export_text(
    decision_tree: Any,
    *,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    show_missing: bool | None = None,
) -> str:
    """Write the tree as indented text, in scikit-learn's layout.

    Parameters
    ----------
    decision_tree : fitted flatcart estimator or scikit-learn tree
    feature_names : list of str, optional
        By default the training frame's column names, or `feature_0`, `feature_1`...
    class_names : list of str, optional
        In the order of `classes_`; a list of lists for several outputs.
    max_depth : int or None, default=10
        Splits below this depth are marked as truncated. None writes them all.
    spacing : int, default=3
        The width of an indent.
    decimals : int, optional
        Round to this many decimals, or more where small or close numbers need them. By default
        thresholds are written in full, and values to two decimals.
    show_weights : bool, default=False
        Add each class's weight to a classifier's leaves.
    show_missing : bool, optional
        Whether to say which side missing values take. By default this is said for the columns
        that had gaps in training.

    Returns
    -------
    str
    """
    check_count("max_depth", max_depth)
    check_count("spacing", spacing, least=1)
    check_count("decimals", decimals)
    decision_tree = converted(decision_tree)
    wording = Wording(decimals, two_decimals=True, show_missing=show_missing)
    variables = Variables(decision_tree, feature_names, wording, unnamed="feature_{}")
    tree, outputs = variables.tree, model_outputs(decision_tree, class_names)

    indent, branch = "|" + " " * spacing, "|" + "-" * spacing + " "
    last_depth = None if max_depth is None else max_depth + 1
    # A deep tree's text is mostly margins, so they are shared until the one join at the end.
    margins = ["\n" + branch]
    parts: list[str] = []
    leaves, slots = [], []
    depths = tree.compute_node_depths()
    for node, depth, condition, split in walk(variables, last_depth):
        if condition is not None:
            text = condition.worded(condition[0].subject, ">  ")
            parts += margins[depth - 1], text if text.isprintable() else escaped(text)
            if depth == len(margins):
                margins.append("\n" + indent * depth + branch)
        if split is None:
            leaves.append(node)
            slots.append(len(parts) + 1)
            parts += margins[depth], ""
        elif depth == last_depth:
            levels = _levels(tree.right, depths, node)
            parts += margins[depth], f"truncated branch of depth {levels}"

    weights = tree.weighted_n_node_samples[leaves] if show_weights else None
    texts = _leaf_texts(outputs, leaves, weights, 2 if decimals is None else decimals)
    for slot, text in zip(slots, texts, strict=True):
        parts[slot] = text
    parts[0] = branch
    parts.append("\n")
    return "".join(parts)


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def _levels(right: np.ndarray, depths: np.ndarray, node: int) -> int:
    """How many levels of nodes the subtree has."""
    return depths[node : node + 2 * count_leaves(right, node) - 1].max() - depths[node] + 1


def _leaf_texts(
    outputs: list[Output], leaves: list[int], weights: np.ndarray | None, decimals: int
) -> list[str]:
    columns = []
    for output in outputs:
        values = output.values[leaves]
        title = f"{escaped(output.name)}: " if len(outputs) > 1 else ""
        if output.classes is None:
            texts = [rounded(value, decimals) for value in values[:, 0].tolist()]
            columns.append([title + text if title else f"value: [{text}]" for text in texts])
            continue
        names = [(title or "class: ") + escaped(name) for name in output.class_texts()]
        texts = [names[code] for code in values.argmax(axis=1).tolist()]
        if weights is not None:
            form = "weights: [" + ", ".join([f"%.{decimals}f"] * len(names)) + "] %s"
            rows = (values * weights[:, None]).tolist()
            texts = [form % (*row, text) for row, text in zip(rows, texts, strict=True)]
        columns.append(texts)
    return columns[0] if len(columns) == 1 else list(map(", ".join, zip(*columns, strict=True)))
