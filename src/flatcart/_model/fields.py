"""The attributes through which a `Tree` shows its arrays."""

import sys
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

if TYPE_CHECKING:
    from flatcart._model.tree import Tree


class Field:
    """One of the tree's arrays, as an attribute that can be read but never written."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, tree: "Tree", owner: type | None = None) -> np.ndarray:
        return self if tree is None else tree._sealed(self._name)

    def __set__(self, tree: "Tree", value: Any) -> NoReturn:
        raise AttributeError(
            f"A Tree cannot be changed in place; tree.replace({self._name}=...) makes a new one."
        )


class Thresholds(Field):
    """scikit-learn's `export_graphviz` checks no type, and would draw a subset as `sex <= nan`.

    It calls nothing that its other tools do not, so it can be known only as the reader.
    """

    def __get__(self, tree: "Tree", owner: type | None = None) -> np.ndarray:
        if tree is not None and len(tree._arrays.levels):
            reader = sys._getframe(1).f_globals.get("__name__")
            if reader == "sklearn.tree._export":
                raise TypeError(
                    "scikit-learn cannot draw this tree's splits on categories. Use "
                    "flatcart.export_graphviz, which takes the same arguments."
                )
        return super().__get__(tree, owner)
