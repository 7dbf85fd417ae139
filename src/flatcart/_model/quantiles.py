"""Quantiles from a forest of regression trees.

The trees give each row a *centre*, their mean, and a *spread* on either side of it, from how far
they disagree and how mixed their leaves are. A quantile lies some number of spreads from the
centre, and `calibration` measures that number on held-out rows.
"""

from typing import Any, NamedTuple

import numpy as np

from flatcart._engine import SparseRows, TreeArrays
from flatcart._model.forest import Forest
from flatcart._model.record import LEVELS, Record
from flatcart._model.tree import Rows

_BLOCK_CELLS = 1 << 18  # rows times trees


class Estimate(NamedTuple):
    """For each row and output. The spreads are in standard deviations of the output."""

    centre: np.ndarray
    spread_below: np.ndarray
    spread_above: np.ndarray


def node_variances(arrays: TreeArrays, powers: np.ndarray) -> np.ndarray:
    """Of each node and output, as a share of that at the root.

    Variance is taken to go with one power of the impurity and another of the value.
    """
    impurity, value = arrays.impurity[:, None], arrays.value[:, :, 0]
    with np.errstate(all="ignore"):
        variances = (impurity / impurity[0]) ** powers[0] * (value / value[0]) ** powers[1]
        return np.nan_to_num(variances.astype(np.float32), posinf=0)


def tabulate(forest: Forest, powers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values and the variances of all nodes, and the roots among them."""
    roots = np.append(0, forest.node_counts.cumsum())
    values = np.empty((roots[-1], forest.n_outputs))
    variances = np.empty(values.shape, np.float32)
    for tree, start, stop in zip(forest, roots[:-1], roots[1:], strict=True):
        values[start:stop] = tree._arrays.value[:, :, 0]
        variances[start:stop] = node_variances(tree._arrays, powers)
    return values, variances, roots


def estimate(values: np.ndarray, variances: np.ndarray, unit: np.ndarray) -> Estimate:
    """From those of the leaves that each row reaches, of shape (rows, trees, outputs)."""
    centre, n_free = values.mean(axis=1), max(values.shape[1] - 1, 1)
    deviations = (values - centre[:, None]) / unit
    within = variances.mean(axis=1, dtype=np.float64)
    sides = np.minimum(deviations, 0), np.maximum(deviations, 0)
    return Estimate(
        centre, *(np.sqrt(2 * (side**2).sum(axis=1) / n_free + within) for side in sides)
    )


def read_levels(quantiles: Any) -> np.ndarray:
    levels = np.atleast_1d(quantiles)
    is_real = levels.ndim == 1 and levels.dtype.kind in "iuf"
    if not (is_real and len(levels) and ((levels >= 0) & (levels <= 1)).all()):
        raise ValueError(
            f"quantiles must be numbers from 0 to 1, such as [0.05, 0.95]. Got {quantiles!r}."
        )
    return levels.astype(np.float64)


class QuantileReader:
    """Holds a table of every node, so it is made only when quantiles are asked for."""

    def __init__(self, forest: Forest, record: Record | None) -> None:
        if (
            record is None
            or record.errors is None
            or record.scales is None
            or record.variance_powers is None
        ):
            raise ValueError(
                "predict_quantiles needs the held-out errors that fit measures. This forest has "
                "none: it was converted, or fitted on too few rows."
            )
        self._forest, self._errors, self._scales = forest, record.errors, record.scales
        self._values, self._variances, self._roots = tabulate(forest, record.variance_powers)

    def predict(
        self, X: Rows, levels: np.ndarray, as_printed: bool, n_threads: int | None
    ) -> np.ndarray:
        """Of shape (rows, outputs, levels)."""
        least, greatest, unit, floor = self._scales[:, :, None]
        n_spreads = np.array([np.interp(levels, LEVELS, errors) for errors in self._errors])
        result = np.empty((X.shape[0], *n_spreads.shape))
        step = max(_BLOCK_CELLS // len(self._forest), 1)
        for start in range(0, X.shape[0], step):
            rows = slice(start, start + step)
            nodes = self._forest.apply(take_rows(X, rows), as_printed, n_threads) + self._roots[:-1]
            values, variances = self._values.take(nodes, 0), self._variances.take(nodes, 0)
            centre, below, above = (a[:, :, None] for a in estimate(values, variances, unit[:, 0]))
            spread = np.where(n_spreads < 0, below, above) + floor
            result[rows] = np.clip(centre + n_spreads * spread * unit, least, greatest)
        return result


def take_rows(X: Rows, rows: np.ndarray | slice) -> Rows:
    if not isinstance(X, SparseRows):
        return X[rows]
    starts, stops = X.indptr[:-1][rows], X.indptr[1:][rows]
    indptr = np.append(0, (stops - starts).cumsum())
    cells = np.arange(indptr[-1]) + (starts - indptr[:-1]).repeat(stops - starts)
    return SparseRows(X.data[cells], X.indices[cells], indptr, (len(starts), X.shape[1]))
