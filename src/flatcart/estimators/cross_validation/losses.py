"""The losses of predicting a row by a node."""

from collections.abc import Callable

import numpy as np

# From a tree's `value`, to a function of (nodes, y) that gives a loss for each row and output.
RowLoss = Callable[[np.ndarray, np.ndarray], np.ndarray]
Loss = Callable[[np.ndarray], RowLoss]

_LEAST = np.finfo(np.float64).eps  # a pure leaf predicts 0, whose logarithm would decide alone


def _fraction(value: np.ndarray, nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
    return value[nodes[:, None], np.arange(y.shape[1]), y]


def brier(value: np.ndarray) -> RowLoss:
    squares = np.einsum("noc,noc->no", value, value)
    return lambda nodes, y: squares[nodes] - 2 * _fraction(value, nodes, y) + 1


def log_loss(value: np.ndarray) -> RowLoss:
    return lambda nodes, y: -np.log(np.maximum(_fraction(value, nodes, y), _LEAST))


def error_rate(value: np.ndarray) -> RowLoss:
    winners = value.argmax(axis=2)
    return lambda nodes, y: winners[nodes] != y


def squared_error(value: np.ndarray) -> RowLoss:
    return lambda nodes, y: np.square(value[nodes, :, 0] - y)


def absolute_error(value: np.ndarray) -> RowLoss:
    return lambda nodes, y: np.abs(value[nodes, :, 0] - y)


def poisson(value: np.ndarray) -> RowLoss:
    means = np.maximum(value[:, :, 0], _LEAST * value[0, :, 0] + np.finfo(np.float64).tiny)

    def deviance(nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
        mean = means[nodes]
        return 2 * (y * (np.log(np.where(y > 0, y, mean)) - np.log(mean)) - y + mean)

    return deviance


# scikit-learn's names for the matching scores are accepted too.
CLASSIFIER_LOSSES: dict[str, Loss] = {
    "brier": brier,
    "log_loss": log_loss,
    "error_rate": error_rate,
    "neg_brier_score": brier,
    "neg_log_loss": log_loss,
    "accuracy": error_rate,
}
REGRESSOR_LOSSES: dict[str, Loss] = {
    "squared_error": squared_error,
    "absolute_error": absolute_error,
    "poisson": poisson,
    "neg_mean_squared_error": squared_error,
    "neg_mean_absolute_error": absolute_error,
    "neg_mean_poisson_deviance": poisson,
}
