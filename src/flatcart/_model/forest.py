"""The trees of a forest."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from flatcart._engine import JoinedTrees, TreeArrays
from flatcart._model.tree import Rows, Tree


class Forest(Sequence[Tree]):
    """Trees that read the same columns and predict the same outputs. It never changes."""

    def __init__(self, trees: Iterable[Tree]) -> None:
        self._trees = tuple(trees)

    @classmethod
    def of_joined(
        cls, joined: JoinedTrees, n_features: int, n_classes: ArrayLike, criterion: str | None
    ) -> Self:
        """From the engine's output, unchecked. `n_classes` is ones for regression."""
        numbers, n_classes = range(len(joined.roots) - 1), np.asarray(n_classes)
        return cls(Tree._trusted(joined.tree(k), n_features, n_classes) for k in numbers)

    @classmethod
    def of_trees(cls, trees: Iterable[Tree], criterion: str | None) -> Self:
        return cls(trees)

    @classmethod
    def join(cls, forests: Iterable["Forest"]) -> Self:
        return cls(tree for forest in forests for tree in forest)

    def __len__(self) -> int:
        return len(self._trees)

    def __getitem__(self, number: Any) -> Any:
        """A `Tree`, which is made anew each time; a list of them for a slice."""
        return list(self._trees[number]) if isinstance(number, slice) else self._trees[number]

    @property
    def n_features(self) -> int:
        return self._trees[0].n_features

    @property
    def n_classes(self) -> np.ndarray:
        return self._trees[0].n_classes

    @property
    def n_outputs(self) -> int:
        return self._trees[0].n_outputs

    @property
    def used_features(self) -> frozenset[int]:
        return frozenset().union(*(tree.used_features for tree in self._trees))

    @property
    def node_counts(self) -> np.ndarray:
        return np.array([tree.node_count for tree in self._trees])

    def thresholds_of(self, feature: int) -> np.ndarray:
        """The thresholds of all splits on `feature`."""
        return np.concatenate([tree.threshold[tree.feature == feature] for tree in self._trees])

    def highest_levels(self) -> np.ndarray:
        """For each feature, the highest code that a categorical split lists, or -1."""
        highest = np.full(self.n_features, -1)
        for tree in self._trees:
            features = np.repeat(tree.feature, np.diff(tree.level_offsets))
            np.maximum.at(highest, features, tree.levels)
        return highest

    def compute_feature_importances(self) -> np.ndarray:
        """The mean of the trees' importances, as shares of 1."""
        sums = np.sum([tree.compute_feature_importances() for tree in self._trees], axis=0)
        return sums / sums.sum() if sums.any() else sums

    def average(
        self, X: Rows, as_printed: bool, n_threads: int | None, counted: np.ndarray | None = None
    ) -> np.ndarray:
        """The mean of the trees' values, of shape (rows, outputs, most classes)."""
        total: Any = 0.0
        for number, tree in enumerate(self._trees):
            values = (tree.for_float32() if as_printed else tree).fractions(X, n_threads)
            total = total + (values if counted is None else values * counted[number, :, None, None])
        if counted is None:
            return total / len(self)
        return total / np.maximum(counted.sum(axis=0), 1)[:, None, None]

    def apply(self, X: Rows, as_printed: bool, n_threads: int | None) -> np.ndarray:
        """The leaf that each row reaches in each tree, of shape (rows, trees)."""
        trees = (tree.for_float32() if as_printed else tree for tree in self._trees)
        return np.column_stack([tree.apply(X, n_threads) for tree in trees])

    def state(self) -> dict[str, np.ndarray]:
        state = {"n_features": np.array([self.n_features]), "n_classes": self.n_classes}
        for number, tree in enumerate(self._trees):
            state |= {f"{name}_{number}": array for name, array in tree.arrays._asdict().items()}
        return state

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray]) -> Self:
        """Raises a `ValueError` for a state that is damaged."""
        trees = []
        try:
            for number in range(max(len(state) // len(TreeArrays._fields), 1)):
                arrays = TreeArrays(*(state[f"{name}_{number}"] for name in TreeArrays._fields))
                trees.append(Tree(arrays, state["n_features"][0], state["n_classes"]))
        except KeyError as error:
            raise ValueError(f"Invalid forest: it lacks {error}.") from None
        return cls(trees)
