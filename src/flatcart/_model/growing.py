"""From a checked problem to a `Tree`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from flatcart._engine import (
    Dataset,
    InfiniteValueError,
    Settings,
    Split,
    Tell,
    TrainingSet,
    grow,
    steer,
)
from flatcart._inputs import parameters
from flatcart._model.fitted import Fitted, is_classifier
from flatcart._model.tree import Tree
from flatcart._model.wording import with_wording
from flatcart._optional import needs_extra
from flatcart.schema import Schema

Result = TypeVar("Result")


class Problem(NamedTuple):
    """All that a fit was given, checked and encoded."""

    data: Dataset
    settings: Settings
    schema: Schema
    classes: list[np.ndarray] | None

    @property
    def n_classes(self) -> np.ndarray:
        """Of each output, as a `Tree` counts them: ones for regression."""
        counts = self.data.n_classes
        return np.ones(self.data.y.shape[1], np.int64) if counts is None else counts

    def grow_tree(self, rows: TrainingSet, verbose: bool) -> Tree:
        settings = rows.rulebook.settings
        work = partial(grow, rows, by=steer) if settings.steers else partial(grow, rows)
        arrays = self.run(work, verbose, "Growing the tree")
        forced = _nodes_of(settings.forced_splits, arrays.right, 0)
        return Tree._trusted(arrays, self.schema.n_features, self.n_classes, forced)

    def run(self, work: Callable[[Tell | None], Result], verbose: bool, title: str) -> Result:
        """Do the engine's `work`, with a bar if `verbose`, and name the column in its errors."""
        try:
            return with_bar(work, title) if verbose else work(None)
        except InfiniteValueError as error:
            raise ValueError(
                f"Input X contains infinity in {self.schema.describe(error.feature)}. "
                "Replace it with a large number, or with NaN for a missing value."
            ) from None

    def fitted(self, tree: Tree) -> Fitted:
        """The model of a tree that was grown on this problem."""
        schema = with_wording(self.schema, self.data.X, tree)
        schema = schema.with_twin_cuts(self.settings.twin_cuts)
        return Fitted((tree,), schema, self.classes, self.settings.max_features)


def _nodes_of(split: Split | None, right: np.ndarray, node: int) -> tuple[int, ...]:
    """Those that `split` and the splits below it have become, from `node` down."""
    if split is None:
        return ()
    below = _nodes_of(split.left, right, node + 1) + _nodes_of(split.right, right, right.item(node))
    return (node, *below)


def read_criterion(model: Any) -> str:
    """The engine's name for the estimator's `criterion`."""
    classifies = is_classifier(model)
    known = parameters.CLASSIFIER_CRITERIA if classifies else parameters.REGRESSOR_CRITERIA
    return parameters.one_of("criterion", model.criterion, known)


def with_bar(work: Callable[[Tell], Result], title: str) -> Result:
    with needs_extra("progress"):
        from tqdm.auto import tqdm
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=100, desc=title, bar_format=layout) as bar:
        result = work(lambda done: bar.update(int(100 * done) - bar.n))
        bar.update(100 - bar.n)
    return result
