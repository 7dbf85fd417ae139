"""What a plotted tree says: a card of text for each node, and a label for the edge into it."""

import re
import textwrap
from typing import Any, NamedTuple

import numpy as np

from flatcart.export.captions import Captions
from flatcart.export.conditions import Condition
from flatcart.export.numerals import compact, percent
from flatcart.export.outputs import Output, share_basis
from flatcart.export.variables import Variables
from flatcart.export.walk import count_leaves, walk
from flatcart.plot.canvas import shortened

_MOST_ENDS = 32  # what fits on a page: a full tree of depth 5
_MOST_DEPTH = 10
_MOST_OUTPUTS = 4
_LINE_LENGTH = 18
_MOST_DIGITS = 9  # of a threshold; more would crowd out the rest of the picture


class Card(NamedTuple):
    node: int
    parent: int  # its position among the cards, or -1
    depth: int
    edge: str
    title: str
    details: str
    is_split: bool
    is_cut_off: bool

    def flattened(self) -> "Card":
        """The same on fewer lines, for a tree that grows sideways."""
        edge = (
            self.edge.replace("\nor missing", " or missing") if len(self.edge) < 24 else self.edge
        )
        return self._replace(edge=edge, details=self.details.replace("\n", " · "))


class Content(NamedTuple):
    """scikit-learn's options for what a box says."""

    label: str
    impurity: bool
    node_ids: bool
    proportion: bool
    decimals: int | None


def fitting_depth(variables: Variables) -> int:
    """The greatest depth at which the picture is still legible on a page."""
    boxes = np.bincount([depth for _, depth, _, _ in walk(variables, _MOST_DEPTH)])
    ends = (np.cumsum(boxes) + 1) // 2
    return int(np.flatnonzero(ends <= _MOST_ENDS)[-1])


def make_cards(
    model: Any, variables: Variables, outputs: list[Output], max_depth: int, content: Content
) -> list[Card]:
    steps = list(walk(variables, max_depth))
    captions = Captions(model, outputs, np.array([step[0] for step in steps]), content.decimals)
    shown = outputs[:_MOST_OUTPUTS]
    predictions = zip(*map(captions.predictions, shown), strict=True)
    figures = zip(captions.samples(content.proportion), captions.impurities(), strict=True)

    basis = share_basis(model)
    cards: list[Card] = []
    path: list[int] = []
    for step, predicted, (samples, impurity) in zip(steps, predictions, figures, strict=True):
        node, depth, condition, split = step
        named = content.label == "all" or (content.label == "root" and depth == 0)
        is_cut_off = split is not None and depth == max_depth
        is_split = split is not None and not is_cut_off

        details = []
        if len(outputs) > 1:
            lines = [
                f"{shortened(output.name, _LINE_LENGTH)}: {shortened(text, _LINE_LENGTH)}"
                for output, text in zip(shown, predicted, strict=True)
            ]
            title = "\n".join(lines + ["…"] * (len(shown) < len(outputs)))
        else:
            title = _wrapped(predicted[0])
            if outputs[0].classes is None and is_split:
                details.append(title)
            elif outputs[0].classes is not None and not is_split:
                details.append(percent(outputs[0].values[node].max(), basis))
        if split is not None and is_split:
            title = _wrapped(split.name)
        if named:
            samples += " of rows" if content.proportion else " row" if samples == "1" else " rows"
        details.append(samples)
        if content.impurity:
            details.append(f"{model.criterion} {impurity}" if named else impurity)
        if content.node_ids:
            details.append(f"node {node}" if named else f"#{node}")
        if is_cut_off:
            details.append(f"+{count_leaves(variables.tree.right, node):,} leaves")

        parent = path[depth - 1] if depth else -1
        path[depth:] = [len(cards)]
        edge = "" if condition is None else _edge_label(condition)
        cards.append(
            Card(node, parent, depth, edge, title, "\n".join(details), is_split, is_cut_off)
        )
    return cards


def _edge_label(condition: Condition) -> str:
    text = condition.worded()
    if condition.codes is None and text.startswith("<="):
        text = "≤" + text.removeprefix("<=")
    if condition.variable.column.has_levels:
        # Lines break between levels, not inside them.
        parts = re.split(r"(?<=,) | (?=and [\d,]+ more|or missing$)|(?<=^all but) ", text)
        words = [shortened(part, 2 * _LINE_LENGTH).replace(" ", "\xa0") for part in parts]
        lines = textwrap.wrap(
            " ".join(words), _LINE_LENGTH, break_long_words=False, break_on_hyphens=False
        )
        return "\n".join(lines).replace("\xa0", " ")
    text = text.replace(" or missing", "\nor missing")
    if condition.variable.kind == "number" and condition.variable.decimals is None:
        text = re.sub(r"([≤>]) (\S+)", _approximate, text)
    if condition.variable.kind == "datetime":
        sign, _, instant = text.partition(" ")
        text = f"{sign} {instant.replace(' ', chr(10), 1)}" if instant != "missing" else text
    return text


def _approximate(match: re.Match[str]) -> str:
    """A comparison with a long threshold, rounded under a sign that says so."""
    sign, number = match.groups()
    mantissa, e, exponent = number.partition("e")
    digits = mantissa.lstrip("-0.").replace(".", "")
    if len(digits) <= _MOST_DIGITS or len(mantissa.partition(".")[2]) <= 3:
        return match[0]
    value = float(mantissa)
    short = f"{value:.4g}" if abs(value) < 10 else compact(value, 3)
    return f"{'≲' if sign == '≤' else '≳'} {short}{e}{exponent}"


def _wrapped(text: str) -> str:
    """At most about three lines. A name like `flipper_length_mm` breaks only if it is very long."""
    width = _LINE_LENGTH if " " in text else _LINE_LENGTH + 8
    return textwrap.fill(shortened(text, 3 * _LINE_LENGTH), width) or " "
