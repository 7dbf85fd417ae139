"""What the four forests share: fitting, the fitted state, and the trees as a sequence."""

from typing import Any, Self

import numpy as np

from flatcart._inputs import features
from flatcart._lazy import is_lazy, on_dask
from flatcart._model.fitted import Fitted, reads_as_printed
from flatcart._model.forest import Forest
from flatcart._model.growing_forests import grow_members
from flatcart._model.planning import check_forest_parameters, plan_members
from flatcart._model.record import Record
from flatcart.estimators.tabular import TabularEstimator


class BaseForest(TabularEstimator):
    """The state of a fitted model is `forest_`, its record, and what a tree has beside `tree_`."""

    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: Any
    oob_importances: bool
    warm_start: bool

    forest_: Forest
    _record: Record

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. A fit that fails leaves the model as it was."""
        check_forest_parameters(self)
        if is_lazy(X):
            with on_dask().no_second_run(X, y, sample_weight):
                self._set_fitted(on_dask().fit_forest(self, X, y, sample_weight))
            return self
        problem = self._read_problem(X, y, sample_weight)
        n_rows, weight = len(problem.data.y), problem.data.weight
        total_weight = n_rows if weight is None else float(weight.sum())
        plan = plan_members(self, problem.settings.seed, n_rows, total_weight)
        self._set_fitted(grow_members(problem, plan, self.verbose))
        return self

    def apply(self, X: Any) -> np.ndarray:
        """Return the leaf that each row reaches in each tree, of shape (n_samples, n_trees)."""
        if is_lazy(X):
            return on_dask().predict(self, "apply", X)
        X = self._encode(X, used_only=True)
        return self.forest_.apply(X, reads_as_printed(X, self.schema_), self._n_threads())

    def __len__(self) -> int:
        return len(self._grown())

    def __bool__(self) -> bool:
        """Or `if model:` would ask for the length, which fails before a fit."""
        return True

    def _average(self, X: features.Matrix) -> np.ndarray:
        return self.forest_.average(X, reads_as_printed(X, self.schema_), self._n_threads())

    def _grown(self) -> Forest:
        self._require_fitted()
        return self.forest_

    def _fitted(self) -> Fitted:
        forest = self._grown()
        return Fitted(forest, self.schema_, self._class_lists(), self.max_features_, self._record)

    def _set_fitted(self, fitted: Fitted) -> None:
        if not isinstance(fitted.trees, Forest):
            raise ValueError("The model is damaged: it is a forest, but holds a lone tree.")
        record = fitted.record or Record.unknown(len(fitted.trees))
        self._commit(fitted, forest_=fitted.trees, _record=record)
