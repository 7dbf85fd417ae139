"""Sample weights and class weights."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from flatcart._inputs.cells import Cells
from flatcart._inputs.columns import real_numbers
from flatcart._inputs.factorize import translate
from flatcart._inputs.matrices import as_array
from flatcart._inputs.parameters import invalid

Weight = np.ndarray | None


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Checked float64 weights of any rows, or of one partition: they may all be zero."""
    if sample_weight is None:
        return None
    given = as_array(sample_weight, "sample_weight")
    if given.ndim == 0:
        given = np.full(n_rows, given)
    if given.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {given.shape}, expected {(n_rows,)}.")
    weight = np.ascontiguousarray(real_numbers(Cells(given), "sample_weight"), np.float64)
    # Both find a NaN before anything else.
    for row in (weight.argmin(), weight.argmax()) if n_rows else ():
        if not 0 <= weight[row] < math.inf:
            what = "NaN" if np.isnan(weight[row]) else "negative" if weight[row] < 0 else "infinite"
            raise ValueError(
                f"sample_weight is {what} in row {row}: weights must be finite and not negative."
            )
    return weight


def check_some_weight(weight: np.ndarray | None, name: str = "sample_weight") -> None:
    if weight is None:
        return
    heaviest = weight[weight.argmax()]
    if heaviest == 0:
        raise ValueError(f"{name} is zero for all rows: at least one weight must be above zero.")
    if not heaviest < math.inf:
        raise ValueError(f"{name} overflows: scale the weights down.")


def weigh_classes(
    class_weight: Any, codes: np.ndarray, classes: list, weight: Weight, by_weight: bool = False
) -> Weight:
    """`weight` times that of each row's classes. "balanced" evens out rows, or goes `by_weight`."""
    counted = weight if by_weight else None
    counts = count_classes(codes, counted) if isinstance(class_weight, str) else []
    weight = apply_class_tables(class_tables(class_weight, classes, counts), codes, weight)
    check_some_weight(weight, "class_weight times sample_weight")
    return weight


def count_classes(codes: np.ndarray, weight: np.ndarray | None = None) -> list[np.ndarray]:
    """For each output, the rows or the weight of each class. A code of -1 is of none."""
    return [np.bincount(column + 1, weight)[1:] for column in codes.T]


def apply_class_tables(
    tables: list[np.ndarray], codes: np.ndarray, weight: np.ndarray | None
) -> np.ndarray | None:
    for column, table in zip(codes.T, tables, strict=True):
        factor = translate(column, table)
        with np.errstate(over="ignore", invalid="ignore"):
            weight = factor if weight is None else np.multiply(factor, weight, out=factor)
    return weight


def class_tables(
    class_weight: Any, classes: list[np.ndarray], counts: list[np.ndarray]
) -> list[np.ndarray]:
    """For each output, the weight of each class. Only "balanced" needs their row `counts`."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return [n.sum() / (np.count_nonzero(n) * np.where(n, n, np.inf)) for n in counts]
    mappings = class_weight if isinstance(class_weight, (list, tuple)) else [class_weight]
    if len(mappings) != len(classes) or not all(isinstance(m, Mapping) for m in mappings):
        expected = f"None, 'balanced', or a dict for each of the {len(classes)} output(s)"
        raise invalid("class_weight", class_weight, expected)
    return list(map(_class_table, mappings, classes))


def _class_table(weights: Mapping[Any, Any], classes: np.ndarray) -> np.ndarray:
    if not all(isinstance(w, Real) and 0 <= float(w) < math.inf for w in weights.values()):
        raise invalid("class_weight", weights, "a dict of finite weights that are not negative")
    unweighted = [label for label in classes if label not in weights]
    # A fold may lack a class, so a spare key is an error only beside a class without a key.
    if unweighted and len(classes) - len(unweighted) < len(weights):
        known = set(classes)
        raise ValueError(
            f"class_weight has keys that are not classes, {[k for k in weights if k not in known]}"
            f", and none for the classes {np.array(unweighted, classes.dtype).tolist()}."
        )
    return np.array([weights.get(label, 1.0) for label in classes], np.float64)
