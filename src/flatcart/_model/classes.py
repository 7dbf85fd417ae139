"""Class labels on their way back to the user."""

from typing import Any

import numpy as np


def with_one_dtype(classes: list[np.ndarray]) -> list[np.ndarray]:
    """Each output's labels in a form that one array can hold without changing their values."""
    kinds = {labels.dtype.kind for labels in classes}
    if len(kinds) == 1:
        return classes
    if kinds <= set("iuf") and all(abs(labels.astype(float)).max() < 2**53 for labels in classes):
        return classes
    return [np.fromiter(python_values(labels), object) for labels in classes]


def python_values(array: np.ndarray) -> list[Any]:
    """As `tolist`, which would turn dates in nanoseconds into integers."""
    return list(array) if array.dtype.kind in "mM" else array.tolist()
