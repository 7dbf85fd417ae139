"""The measures behind `score`."""

import math

import numpy as np

from flatcart._inputs.weights import check_some_weight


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
    scores = [_explained(a, b, weight) for a, b in zip(truth.T, predicted.T, strict=True)]
    return sum(scores) / len(scores)


def _explained(truth: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None) -> float:
    errors = truth - predicted
    deviations = truth - truth[0 if weight is None else weight.argmax()]  # zeros, if constant
    deviations -= np.average(deviations, weights=weight)
    if weight is not None:
        root = np.sqrt(weight)
        errors *= root
        deviations *= root
    scale = max(deviations.max(), -deviations.min())  # keeps the squares in range
    if scale == 0:
        return 0.0 if errors.any() else 1.0
    errors /= scale
    deviations /= scale
    with np.errstate(over="ignore"):
        return float(1 - np.square(errors).sum() / np.square(deviations).sum())


def _relative_weights(weight: np.ndarray | None, n_rows: int) -> np.ndarray | None:
    if n_rows == 0:
        raise ValueError("X is empty: a score needs at least one row.")
    check_some_weight(weight)
    return None if weight is None else weight / weight.max()
