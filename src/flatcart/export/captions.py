"""The lines of text in the boxes of a drawn tree, under scikit-learn's options."""

from typing import Any, NamedTuple

import numpy as np

from flatcart._model.fitted import fitted_of
from flatcart._model.tree import Tree
from flatcart.export.arguments import check_count
from flatcart.export.numerals import compact, decimals_for
from flatcart.export.outputs import Output


class Captions(NamedTuple):
    """Each method gives one text for each of `nodes`."""

    model: Any
    outputs: list[Output]
    nodes: np.ndarray
    decimals: int | None  # None: enough for four digits of the numbers' range

    @property
    def tree(self) -> Tree:
        return fitted_of(self.model).tree

    def predictions(self, output: Output) -> list[str]:
        if output.classes is None:
            return self._numbers(output.values[self.nodes, 0])
        names = output.class_texts()
        return [names[code] for code in output.values[self.nodes].argmax(axis=1).tolist()]

    def impurities(self) -> list[str]:
        return self._numbers(self.tree.impurity[self.nodes])

    def samples(self, proportion: bool) -> list[str]:
        counts = self.tree.n_node_samples
        if proportion:
            return [f"{share:.1%}" for share in (counts[self.nodes] / counts[0]).tolist()]
        return [f"{count:,}" for count in counts[self.nodes].tolist()]

    def class_weights(self, output: Output, proportion: bool) -> list[str]:
        values = output.values[self.nodes]
        if not proportion:
            values = values * self.tree.weighted_n_node_samples[self.nodes, None]
        texts = self._numbers(values.ravel())
        count = values.shape[1]
        return [f"[{', '.join(texts[at : at + count])}]" for at in range(0, len(texts), count)]

    def _numbers(self, values: np.ndarray) -> list[str]:
        # Counts and impurities repeat a great deal, so each is formatted once.
        distinct, positions = np.unique(values, return_inverse=True)
        decimals = self.decimals
        if decimals is None:
            decimals = decimals_for(float(distinct[-1]) - float(distinct[0]) or abs(distinct[0]), 4)
        texts = [compact(value, decimals) for value in distinct.tolist()]
        return np.array(texts, dtype=object)[positions].tolist()


def check_drawing(max_depth: int | None, label: str, precision: int | None) -> None:
    """Check the arguments that DOT and plots share."""
    check_count("max_depth", max_depth)
    check_count("precision", precision)
    if label not in ("all", "root", "none"):
        raise ValueError(f"label must be 'all', 'root' or 'none', got {label!r}.")
