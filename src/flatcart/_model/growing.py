"""From a checked problem to a `Tree`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from flatcart._engine.problem import Dataset, InfiniteValueError, Settings, TreeArrays
from flatcart._inputs import parameters
from flatcart._model.fitted import Fitted, is_classifier
from flatcart._model.tree import Tree
from flatcart._optional import needs_extra
from flatcart.schema import Schema


class Prepared(NamedTuple):
    data: Dataset
    settings: Settings
    schema: Schema
    classes: list[np.ndarray] | None

    def fitted(self, *trees: Tree) -> Fitted:
        """The model that is made of `trees`, which were grown on this problem."""
        return Fitted(trees, self.schema, self.classes, self.settings.max_features)


def read_criterion(model: Any) -> str:
    """The engine's name for the estimator's `criterion`."""
    classifies = is_classifier(model)
    known = parameters.CLASSIFIER_CRITERIA if classifies else parameters.REGRESSOR_CRITERIA
    return parameters.one_of("criterion", model.criterion, known)


def grow_tree(
    prepared: Prepared, verbose: bool = False, grow: Callable[..., TreeArrays] | None = None
) -> Tree:
    """`grow` stands in for the engine's function where the rows are not in `prepared`."""
    from flatcart._engine.grow import grow as grow_in_memory  # predicting never needs it

    grow = grow or grow_in_memory
    data, settings, schema, _ = prepared
    try:
        if verbose:
            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            with needs_extra("progress"):
                from tqdm.auto import tqdm
            with tqdm(total=100, desc="Growing the tree", bar_format=layout) as bar:
                arrays = grow(data, settings, lambda done: bar.update(int(100 * done) - bar.n))
                bar.update(100 - bar.n)
        else:
            arrays = grow(data, settings)
    except InfiniteValueError as error:
        raise ValueError(
            f"Input X contains infinity in {schema.describe(error.feature)}. "
            "Replace it with a large number, or with NaN for a missing value."
        ) from None
    n_classes = np.ones(data.y.shape[1], np.int64) if data.n_classes is None else data.n_classes
    return Tree._trusted(arrays, schema.n_features, n_classes)
