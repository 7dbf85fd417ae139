"""Extremely randomised trees: the same estimators with other defaults."""

from functools import partialmethod
from typing import TYPE_CHECKING

from flatcart.estimators import DecisionTreeClassifier, DecisionTreeRegressor


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that takes the best of a few random splits at each node.

    It has the same parameters, with the defaults `splitter="random"` and `max_features="sqrt"`.
    """

    if not TYPE_CHECKING:  # type checkers read the inherited signature
        __init__ = partialmethod(
            DecisionTreeClassifier.__init__, splitter="random", max_features="sqrt"
        )


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that takes the best of one random split a feature at each node.

    It has the same parameters, with the defaults `splitter="random"` and `max_features=1.0`.
    """

    if not TYPE_CHECKING:
        __init__ = partialmethod(
            DecisionTreeRegressor.__init__, splitter="random", max_features=1.0
        )
