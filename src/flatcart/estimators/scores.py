"""The measures behind `score`."""

import math
from functools import partial

import numpy as np

from flatcart._inputs.weights import check_some_weight

_MANY_OUTPUTS = 16
_CACHED_VALUES = 2**15
_SAFE_SUM = 1e100  # beyond it, or below its inverse, some squares may be out of range


def accuracy(truth: np.ndarray, predicted: list[np.ndarray], weight: np.ndarray | None) -> float:
    """`truth` has a column of class codes for each output, and `predicted` an array."""
    weight = _relative_weights(weight, len(truth))
    right = np.logical_and.reduce([a == b for a, b in zip(truth.T, predicted, strict=True)])
    if weight is None:
        return int(np.count_nonzero(right)) / len(right)
    return float(np.average(right, weights=weight))


def r_squared(truth: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None) -> float:
    weight = _relative_weights(weight, len(truth))
    if truth.shape != predicted.shape:
        raise ValueError(f"y has {truth.shape[1]} outputs, but the model has {predicted.shape[1]}.")
    if len(truth) < 2:
        return math.nan
    with np.errstate(all="ignore"):
        errors, spread = _sum_squares(truth, predicted, weight)
        if spread.min() > 1 / _SAFE_SUM and spread.max() < _SAFE_SUM:
            return float((1 - errors / spread).sum() / len(spread))
        if weight is not None:
            truth, predicted, weight = (rows[weight > 0] for rows in (truth, predicted, weight))
        # A power of two brings the squares into range, and changes no digit.
        shift = -np.frexp(np.ptp(truth, axis=0))[1]
        errors, spread = _sum_squares(np.ldexp(truth, shift), np.ldexp(predicted, shift), weight)
        is_constant, is_right = (truth == truth[0]).all(axis=0), (truth == predicted).all(axis=0)
        return float(np.where(is_constant, is_right, 1 - errors / spread).mean())


def _sum_squares(
    truth: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """For each output, those of the errors and those of the deviations from the mean."""
    # NumPy is slow along a short axis, and slow to transpose a long one.
    subtract = partial(np.subtract, order="F" if truth.shape[1] < _MANY_OUTPUTS else "C")
    origin = truth[0 if weight is None else int(weight.argmax())]  # leaves zeros, if constant
    step = _CACHED_VALUES // truth.shape[1] + 1
    blocks = [slice(start, start + step) for start in range(0, len(truth), step)]
    mean, errors, spread = np.zeros((3, truth.shape[1]))
    for rows in blocks:
        offsets = subtract(truth[rows], origin)
        mean += (offsets if weight is None else offsets * weight[rows, None]).sum(axis=0)
    mean /= len(truth) if weight is None else weight.sum()
    for rows in blocks:
        deviations = subtract(truth[rows], origin)
        deviations -= mean
        for total, gaps in (errors, subtract(truth[rows], predicted[rows])), (spread, deviations):
            if weight is not None:
                gaps *= np.sqrt(weight[rows, None])
            total += np.einsum("ij,ij->j", gaps, gaps)
    return errors, spread


def _relative_weights(weight: np.ndarray | None, n_rows: int) -> np.ndarray | None:
    if n_rows == 0:
        raise ValueError("X is empty: a score needs at least one row.")
    check_some_weight(weight)
    return None if weight is None else weight / weight.max()
