"""The rows that were explained, as people and as shap's plots read them."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from flatcart._inputs.features import given_cells
from flatcart._inputs.matrices import Matrix, as_float64
from flatcart._inputs.values import as_text, plain_labels
from flatcart.schema import Column, Schema

_DAY = 86_400e6  # microseconds
_YEAR = 365.2425 * _DAY
# The origin and unit of a plot's axis.
_TIME_SCALES = {"date": (1970, _YEAR), "datetime": (1970, _YEAR), "duration": (0, _DAY)}
_MOST_MICROSECONDS = 2.0**62


class Rows(NamedTuple):
    given: Any
    matrix: Matrix  # as the trees read them
    schema: Schema

    @property
    def _encoded(self) -> dict[int, Column]:
        return {at: column for at, column in self.schema.encoded.items() if column.kind != "number"}

    def readable(self) -> np.ndarray:
        """In the order of training. A gap is NaN among numbers, and otherwise None."""
        numbers = _dense(self.matrix)
        if not self._encoded:
            return numbers
        cells = as_float64(numbers, self.schema.widens_float32).astype(object)
        given = given_cells(self.given, self.schema)
        for feature, column in self._encoded.items():
            is_gap = np.isnan(numbers[:, feature])
            cells[~is_gap, feature] = _decode(numbers[~is_gap, feature], column)
            cells[is_gap, feature] = None
            if column.has_levels and is_gap.any():  # some may be levels that training never saw
                codes, labels = given(feature).labels
                by_code = np.array([*plain_labels(labels), None], object)
                cells[is_gap, feature] = by_code[codes[is_gap]]
        return cells

    def for_plots(self, readable: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """What places and colours each cell, and what labels it.

        A category stays text in both, or a plot would colour it as if its levels had an order.
        """
        if not self._encoded:
            return readable, None
        numbers = as_float64(_dense(self.matrix), self.schema.widens_float32)
        has_categories = any(column.kind == "category" for column in self._encoded.values())
        positions, labels = numbers.astype(object if has_categories else float), readable.copy()
        for feature, column in self._encoded.items():
            texts = ["missing" if cell is None else as_text(cell) for cell in readable[:, feature]]
            if column.kind == "category":
                positions[:, feature] = texts
            if column.kind in _TIME_SCALES:
                origin, unit = _TIME_SCALES[column.kind]
                positions[:, feature] = times = origin + numbers[:, feature] / unit
                labels[:, feature] = np.fromiter(map(_Time.of, times, texts), object)
            else:
                labels[:, feature] = texts
        return positions, labels


class _Time(float):
    """Years or days that print as the time itself. Text would get a tick for each value."""

    text: str

    @classmethod
    def of(cls, number: float, text: str) -> "_Time":
        time = cls(number)
        time.text = text.removesuffix(" 00:00:00")
        return time

    def __str__(self) -> str:
        return self.text


def _dense(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return matrix
    numbers = np.zeros(matrix.shape)
    rows = np.arange(len(numbers)).repeat(np.diff(matrix.indptr))
    numbers[rows, matrix.indices] = matrix.data
    return numbers


def _decode(numbers: np.ndarray, column: Column) -> Any:
    """The values for which the trees read these numbers, of which none is NaN."""
    if column.has_levels:
        return np.array(column.levels, object)[numbers.astype(np.int64)]
    if column.kind == "boolean":
        return numbers != 0
    microseconds = numbers.clip(-_MOST_MICROSECONDS, _MOST_MICROSECONDS).astype(np.int64)
    times = microseconds.view("m8[us]" if column.kind == "duration" else "M8[us]")
    cells = (times.astype("M8[D]") if column.kind == "date" else times).tolist()
    if column.time_zone:  # a time beyond Python's years is an integer
        return [cell.replace(tzinfo=UTC) if isinstance(cell, datetime) else cell for cell in cells]
    return cells
