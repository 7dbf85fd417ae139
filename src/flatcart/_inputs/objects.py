"""Python objects that are all plain numbers, or all text for them, converted together."""

import struct
from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from flatcart._engine import read_floats

_CACHED_OBJECTS = 2**13  # so many stay in the cache from one pass over them to the next


def is_number(cell: Any) -> bool:
    """Whether it makes a column one of numbers, even if all the other cells are booleans."""
    return type(cell) in (float, int) and cell == cell


def joined(rows: Any) -> list[Any]:
    """The cells of all the rows, which are lists or tuples. `itertools.chain` is slower."""
    return reduce(iadd, rows, [])


def read_objects(
    cells_of: Callable[[slice], list[Any]], n_rows: int, n_columns: int
) -> np.ndarray | None:
    """The float64 matrix of the `cells_of` all rows, or None if any cell needs a closer look.

    `cells_of` must make a new list each time.
    """
    matrix, step = np.empty((n_rows, n_columns)), _CACHED_OBJECTS // n_columns + 1
    convert = None
    try:
        with np.errstate(all="ignore"):
            for start in range(0, n_rows, step):
                rows = slice(start, start + step)
                cells = cells_of(rows)
                convert = convert or (_from_text if type(cells[0]) is str else _from_numbers)
                if (numbers := convert(cells)) is None:
                    return None
                matrix[rows] = numbers.reshape(-1, n_columns)
    except (TypeError, ValueError, ArithmeticError):
        return None
    return matrix


def _from_numbers(cells: list[Any]) -> np.ndarray | None:
    """Python's own floats, integers and booleans."""
    is_long = len(cells) >= _CACHED_OBJECTS  # a small job should not wait for the compiler
    if is_long and type(cells[0]) is float and (floats := read_floats(cells)) is not None:
        return floats
    # Any other cell spoils the sum or changes its type. To ask for their types is far slower.
    if type(cells[0]) not in (float, int, bool) or type(sum(cells, 0.0)) is not float:
        return None
    return np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))


def _from_text(cells: list[Any]) -> np.ndarray | None:
    """`float` reads as `values.parse` does, but for 1_2, other scripts and too many digits."""
    text = "".join(cells)
    if not text.isascii() or "_" in text:
        return None
    numbers = np.fromiter(map(float, cells), np.float64, len(cells))
    return None if np.isinf(numbers).any() else numbers
