"""Scores. Each partition is reduced to two weighted rows that add to the score as it would."""

from typing import Any

import numpy as np

from flatcart._model.fitted import Fitted, Model, fitted_of
from flatcart.distributed.partitions import hold, line_up
from flatcart.distributed.predicting import snapshot
from flatcart.distributed.reading import join_rows, join_weights, with_weights
from flatcart.distributed.shuffles import no_second_run
from flatcart.distributed.workers import Workers, constant, task
from flatcart.estimators.scores import accuracy, r_squared

_Pair = tuple[np.ndarray, np.ndarray, np.ndarray]  # the truth, prediction and weight of two rows


def score(model: Model, X: Any, y: Any, sample_weight: Any) -> float:
    with no_second_run(X, y, sample_weight):
        return _score(model, X, y, sample_weight)


def _score(model: Model, X: Any, y: Any, sample_weight: Any) -> float:
    fitted, workers = fitted_of(model), Workers()
    parts = hold(X, y, sample_weight, workers)
    lengths, y_lengths, weight_lengths = (
        workers.fetch([task(_count_rows, part) for part in kind]) for kind in parts
    )
    if not sum(lengths):
        raise ValueError("X is empty: a score needs at least one row.")
    ys = line_up(parts.y, y_lengths, lengths, "y")
    ws = line_up(parts.weight, weight_lengths, lengths, "sample_weight")
    shared = constant((snapshot(_with_codes(fitted)), fitted._replace(record=None)))
    row_weight = None if parts.weight else sample_weight
    pairs = workers.fetch(
        [
            task(_reduce, shared, *inputs, row_weight=row_weight)
            for *inputs, n_rows in zip(parts.X, ys, ws, lengths, strict=True)
            if n_rows
        ]
    )
    truth, predicted, weight = map(np.concatenate, zip(*pairs, strict=True))
    if fitted.classes is not None:
        return accuracy(truth, [predicted[:, 0]], weight)
    return r_squared(truth, predicted, weight) if sum(lengths) > 1 else np.nan


def _count_rows(part: Any) -> int:
    return part.shape[0]


def _with_codes(fitted: Fitted) -> Fitted:
    """The same fit, predicting the position of each class, in which form the truth is read."""
    if fitted.classes is None:
        return fitted
    return fitted._replace(classes=[np.arange(len(labels)) for labels in fitted.classes])


def _reduce(
    shared: tuple[Any, Fitted], X: Any, ys: list[Any], ws: list[Any], row_weight: float | None
) -> _Pair:
    estimator, fitted = shared
    weight = join_weights(ws, row_weight, X.shape[0])
    truth = join_rows([fitted.read_truth(y, len(y), w) for y, w in with_weights(ys, weight)])
    weight = np.ones(X.shape[0]) if weight is None else weight
    predicted = estimator.predict(X).reshape(len(truth), -1)
    if fitted.classes is not None:
        right = (truth == predicted).all(axis=1)
        return np.ones((2, 1)), np.array([[0], [1]]), np.bincount(right, weight, 2)
    if truth.shape != predicted.shape:
        raise ValueError(f"y has {truth.shape[1]} outputs, but the model has {predicted.shape[1]}.")
    shares = weight / weight.sum() if weight.any() else weight
    start = truth[weight.argmax()]  # around which equal targets sum to exactly zero
    mean = start + shares @ (truth - start)
    pair = mean + np.outer([-1, 1], _root_mean_square(truth - mean, shares))
    return pair, pair + _root_mean_square(truth - predicted, shares), np.full(2, weight.sum() / 2)


def _root_mean_square(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    scale = np.maximum(abs(values).max(axis=0), 1e-300)  # keeps the squares in range
    return scale * np.sqrt(shares @ np.square(values / scale))
