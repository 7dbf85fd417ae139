"""The estimators: thin classes that check their input, call the engine and keep its result.

`trees` and `forests` hold the public classes, over `base` and `base_forest`. Both kinds read their
input through `tabular`, and `protocol` is what scikit-learn asks of any estimator.
`members` is a forest's list of trees.
"""

from flatcart.estimators.base import BaseDecisionTree
from flatcart.estimators.base_forest import BaseForest
from flatcart.estimators.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from flatcart.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

# scikit-learn has a class of each name. Subclasses come before their bases.
TREES = (ExtraTreeClassifier, ExtraTreeRegressor, DecisionTreeClassifier, DecisionTreeRegressor)
FORESTS = (ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor)

__all__ = [
    "FORESTS",
    "TREES",
    "BaseDecisionTree",
    "BaseForest",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
