"""The estimators: thin classes that check their input, call the engine and keep its result.

`trees` holds the public classes, `base` what they share, and `protocol` what scikit-learn asks of
any estimator.
"""

from flatcart.estimators.base import BaseDecisionTree
from flatcart.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

__all__ = [
    "BaseDecisionTree",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
]
