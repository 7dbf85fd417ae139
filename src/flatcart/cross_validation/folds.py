"""From the `cv` parameter to training and held-out rows."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from flatcart._engine import Dataset
from flatcart._inputs.factorize import factorize, is_missing
from flatcart._inputs.matrices import as_array
from flatcart._inputs.parameters import invalid

Fold = tuple[np.ndarray, np.ndarray]


def make_folds(cv: Any, X: Any, y: Any, groups: Any, data: Dataset, seed: int) -> Iterator[Fold]:
    """Row numbers to train on and to hold out. A splitter sees X and y as the user gave them."""
    if isinstance(cv, int | np.integer) and cv >= 2:
        return _deal(int(cv), groups, data, seed)
    if isinstance(cv, str | bytes) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise invalid("cv", cv, "an int of at least 2, a splitter or an iterable of folds")
    folds = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    return (_checked(fold, len(data.y)) for fold in folds)


def _deal(n_folds: int, groups: Any, data: Dataset, seed: int) -> Iterator[Fold]:
    """Deal the groups out like cards, sorted by class and size so that the hands are alike."""
    rows = np.arange(len(data.y)) if data.weight is None else np.flatnonzero(data.weight)
    group = np.arange(len(rows)) if groups is None else _group_codes(groups, len(data.y), rows)
    sizes = np.bincount(group)
    if len(sizes) < n_folds:
        unit = "samples" if groups is None else "groups"
        raise ValueError(f"Cannot make cv={n_folds} folds of n_{unit}={len(sizes)}.")
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    if data.n_classes is not None:
        order = order[np.argsort(_rarest_class(data.y[rows, 0], group)[order], kind="stable")]
    hand = np.empty_like(order)
    hand[order] = np.arange(len(order)) % n_folds
    fold_of_row = hand[group]
    return ((rows[fold_of_row != fold], rows[fold_of_row == fold]) for fold in range(n_folds))


def _group_codes(groups: Any, n_rows: int, rows: np.ndarray) -> np.ndarray:
    labels = as_array(groups, "groups")
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {labels.shape}, expected {(n_rows,)}.")
    codes, distinct = factorize(labels.ravel()[rows])
    if any(map(is_missing, distinct.tolist())):
        raise ValueError("groups contains NaN or a missing label.")
    return codes


def _rarest_class(labels: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each group, the rank by frequency of the rarest class in it."""
    rank = np.bincount(labels).argsort(kind="stable").argsort()
    rarest = np.full(group.max() + 1, len(rank))
    np.minimum.at(rarest, group, rank[labels])
    return rarest


def _checked(fold: Any, n_rows: int) -> Fold:
    if not isinstance(fold, Iterable) or len(parts := list(fold)) != 2:
        raise ValueError("Each fold of cv must be a pair: training rows and held-out rows.")
    return _row_numbers(parts[0], n_rows), _row_numbers(parts[1], n_rows)


def _row_numbers(part: Any, n_rows: int) -> np.ndarray:
    rows = np.asarray(part)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (
        rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows)
    ):
        raise ValueError(f"The folds of cv must be masks, or row numbers from 0 to {n_rows - 1}.")
    return rows.astype(np.intp)
