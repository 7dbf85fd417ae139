"""The held-out loss at every candidate alpha, from one tree a fold."""

import math

import numpy as np

from flatcart._model.checks import LEAST_LOSS
from flatcart._model.pruning import ROUNDING, PruningSequence
from flatcart._model.topology import parents
from flatcart._model.tree import Tree
from flatcart.cross_validation.losses import Loss

RESULT_NAMES = ("ccp_alpha", "n_leaves", "mean_loss", "std_error")


class Curve:
    """Sums over the held-out rows of all folds, for each alpha that suits the full tree."""

    def __init__(self, full_tree: Tree, loss: Loss, y: np.ndarray, weight: np.ndarray) -> None:
        sequence = PruningSequence(full_tree)
        # Each subtree is best between two alphas. No split can gain more than the root's impurity.
        lows = sequence.distinct_alphas()
        highs = np.append(lows[1:], full_tree.impurity[0])
        self._alphas = np.maximum(np.sqrt(lows) * np.sqrt(highs), lows)
        self._n_leaves = sequence.n_leaves(self._alphas)
        self._loss, self._y, self._weight = loss, y, weight / weight.max()
        self._unit = _loss_unit(full_tree, loss, y[weight > 0])
        self._times_held_out = np.zeros(len(y))
        self._sums = np.zeros((3, len(lows)))  # of w * loss, w**2 * loss and (w * loss)**2

    def add_fold(self, tree: Tree, rows: np.ndarray, leaves: np.ndarray) -> None:
        """Score `rows`, which reach `leaves` of the fold's tree, by each node on their paths."""
        np.add.at(self._times_held_out, rows, 1)
        row_loss, parent = self._loss(tree.value), parents(tree.right)
        by_node = np.zeros((3, tree.node_count))
        counts = self._weight[rows] > 0
        rows, nodes = rows[counts], leaves[counts]
        while len(rows):
            weight = self._weight[rows]
            weighted = weight * (row_loss(nodes, self._y[rows]).mean(axis=1) / self._unit)
            for sums, term in zip(by_node, (weighted, weight * weighted, weighted**2), strict=True):
                np.add.at(sums, nodes, term)
            rows, nodes = rows[nodes > 0], parent[nodes[nodes > 0]]
        self._sums += PruningSequence(tree).sum_over_leaves(by_node, self._alphas)

    def results(self) -> dict[str, np.ndarray]:
        times, weight = self._times_held_out, self._weight
        total = (times * weight).sum()
        if not total > 0:
            raise ValueError("cv held out no rows of any weight. A generator of folds serves once.")
        first, cross, second = self._sums
        mean = np.maximum(first / total, 0)
        scatter = second - 2 * mean * cross + mean**2 * (times * weight**2).sum()
        # Holding a row out again tells nothing new about the population.
        repeats = times.sum() / np.count_nonzero(times)
        error = np.sqrt(np.maximum(scatter, 0) * repeats) / total
        columns = self._alphas, self._n_leaves, mean * self._unit, error * self._unit
        return dict(zip(RESULT_NAMES, columns, strict=True))


def _loss_unit(tree: Tree, loss: Loss, y: np.ndarray) -> float:
    """A power of two near the worst loss at the root, in which the squares of losses fit."""
    with np.errstate(over="ignore"):
        worst = float(loss(tree.value[:1])(np.zeros(len(y), np.intp), y).max())
    if not math.isfinite(worst):
        raise ValueError("y is so large that its held-out loss overflows: scale y down.")
    if worst < LEAST_LOSS and tree.node_count > 1:
        raise ValueError("y is so small that its held-out loss underflows: scale y up.")
    return math.ldexp(0.5, math.frexp(worst)[1])


def choose_alpha(results: dict[str, np.ndarray], one_error: bool) -> float:
    """The largest alpha whose loss is the least, or within one standard error of it."""
    loss = results["mean_loss"]
    best = loss.argmin()
    allowed = loss[best] * (1 + ROUNDING) + (results["std_error"][best] if one_error else 0)
    if not np.isfinite(allowed):
        raise ValueError("y is so large that its held-out loss overflows: scale y down.")
    return float(results["ccp_alpha"][loss <= allowed][-1])
