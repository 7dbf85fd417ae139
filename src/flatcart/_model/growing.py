"""From a checked problem to a `Tree`."""

from typing import Any, NamedTuple

import numpy as np

from flatcart._engine import Dataset, InfiniteValueError, Settings, TrainingSet, TreeArrays, grow
from flatcart._inputs import parameters
from flatcart._model.fitted import Fitted, is_classifier
from flatcart._model.tree import Tree
from flatcart._optional import needs_extra
from flatcart.schema import Schema


class Problem(NamedTuple):
    """All that a fit was given, checked and encoded."""

    data: Dataset
    settings: Settings
    schema: Schema
    classes: list[np.ndarray] | None

    def grow_tree(self, rows: TrainingSet, verbose: bool) -> Tree:
        try:
            arrays = _grow_with_bar(rows) if verbose else grow(rows)
        except InfiniteValueError as error:
            raise ValueError(
                f"Input X contains infinity in {self.schema.describe(error.feature)}. "
                "Replace it with a large number, or with NaN for a missing value."
            ) from None
        n_classes = self.data.n_classes
        if n_classes is None:
            n_classes = np.ones(self.data.y.shape[1], np.int64)
        return Tree._trusted(arrays, self.schema.n_features, n_classes)

    def fitted(self, *trees: Tree) -> Fitted:
        """The model that is made of `trees`, which were grown on this problem."""
        return Fitted(trees, self.schema, self.classes, self.settings.max_features)


def read_criterion(model: Any) -> str:
    """The engine's name for the estimator's `criterion`."""
    classifies = is_classifier(model)
    known = parameters.CLASSIFIER_CRITERIA if classifies else parameters.REGRESSOR_CRITERIA
    return parameters.one_of("criterion", model.criterion, known)


def _grow_with_bar(rows: TrainingSet) -> TreeArrays:
    with needs_extra("progress"):
        from tqdm.auto import tqdm
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=100, desc="Growing the tree", bar_format=layout) as bar:
        arrays = grow(rows, lambda done: bar.update(int(100 * done) - bar.n))
        bar.update(100 - bar.n)
    return arrays
