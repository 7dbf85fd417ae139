"""The forests of `sklearn.ensemble`, where scikit-learn's users look for them."""

from flatcart.estimators import (
    BaseForest,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

__all__ = [
    "BaseForest",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
