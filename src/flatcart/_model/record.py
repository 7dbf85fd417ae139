"""What a forest remembers of its fit, beside the trees."""

from typing import Any, NamedTuple, Self

import numpy as np

from flatcart._engine import UNLIMITED, Bootstrap
from flatcart._model.forest import Forest

ALL_ROWS, UNKNOWN = 0, -1  # in place of a number of draws
LEVELS = np.linspace(0, 1, 201)


class Record(NamedTuple):
    """Each field is a plain array, a number or None, so a file can hold it as it is."""

    seeds: np.ndarray  # int64, one a tree: its `random_state`
    n_draws: np.ndarray  # int64, one a tree: the size of its bootstrap, `ALL_ROWS` or `UNKNOWN`
    n_rows: int = 0  # of the table that those were drawn from
    chances: np.ndarray | None = None  # float64, the weight of each row in a draw
    oob_score: float | None = None
    oob_values: np.ndarray | None = None  # float64 (rows, outputs, most classes or 1)
    oob_importances: np.ndarray | None = None  # float64, one a feature
    # For quantiles, from `calibration`. All are float64.
    errors: np.ndarray | None = None  # (outputs, `LEVELS`): quantiles of held-out errors in spreads
    scales: np.ndarray | None = None  # (4, outputs): least and greatest target, unit and floor
    variance_powers: np.ndarray | None = None  # (2,): see `node_variances`

    @classmethod
    def unknown(cls, n_trees: int) -> Self:
        """For trees that were grown elsewhere."""
        return cls(np.arange(n_trees, dtype=np.int64), np.full(n_trees, UNKNOWN, np.int64))

    def bootstraps(self) -> dict[int, Bootstrap]:
        """By their number of draws."""
        sizes = set(self.n_draws.tolist()) - {ALL_ROWS, UNKNOWN}
        return {size: Bootstrap(self.n_rows, self.chances, size) for size in sizes}

    def samples(self) -> list[np.ndarray]:
        """The rows that each tree grew on, with repeats."""
        if UNKNOWN in self.n_draws:
            raise AttributeError(
                "estimators_samples_ is absent: some trees were converted, assigned from another "
                "model, or grown on Dask or on other rows than those of the last fit."
            )
        bootstraps = self.bootstraps()
        return [
            bootstraps[size].rows(seed) if size else np.arange(self.n_rows, dtype=np.int32)
            for seed, size in zip(self.seeds.tolist(), self.n_draws.tolist(), strict=True)
        ]

    def fits(self, forest: Forest, classifies: bool) -> bool:
        """Whether this can be the record of `forest`. Kernels rely on what is checked here."""
        values_shape = self.n_rows, forest.n_outputs, max(forest.n_classes)
        return (
            _is_array(self.seeds, np.int64, (len(forest),))
            and _is_array(self.n_draws, np.int64, (len(forest),))
            and isinstance(self.n_rows, int)
            and self.seeds.min() >= 0
            and UNKNOWN <= self.n_draws.min() <= self.n_draws.max() <= UNLIMITED
            and (self.n_rows > 0 or self.n_draws.max() == UNKNOWN)
            and (self.chances is None or _are_chances(self.chances, self.n_rows))
            and (self.oob_values is None or _is_array(self.oob_values, np.float64, values_shape))
            and (
                self.oob_importances is None
                or _is_array(self.oob_importances, np.float64, (forest.n_features,))
            )
            and (self.errors is None or (not classifies and self._is_calibrated(forest.n_outputs)))
        )

    def _is_calibrated(self, n_outputs: int) -> bool:
        return (
            _is_array(self.errors, np.float64, (n_outputs, len(LEVELS)))
            and _is_array(self.scales, np.float64, (4, n_outputs))
            and _is_array(self.variance_powers, np.float64, (2,))
        )


def _is_array(array: Any, dtype: type, shape: tuple[int, ...]) -> bool:
    return (
        isinstance(array, np.ndarray) and np.issubdtype(array.dtype, dtype) and array.shape == shape
    )


def _are_chances(chances: np.ndarray, n_rows: int) -> bool:
    if not (n_rows > 0 and _is_array(chances, np.float64, (n_rows,))):
        return False
    return bool(chances.min() >= 0 and 0 < chances.max() < np.inf)
