"""The names of `sklearn.tree`, where scikit-learn's users look for them, and the fitted `Tree`."""

from typing import TYPE_CHECKING, Any

from flatcart._model.tree import Tree
from flatcart.estimators import (
    BaseDecisionTree,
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
    "Tree",
    "export_graphviz",
    "export_text",
    "plot_tree",
]

if TYPE_CHECKING:
    from flatcart.export import export_graphviz, export_text
    from flatcart.plot import plot_tree
else:

    def __getattr__(name: str) -> Any:
        """The functions are imported on first use, which keeps start-up short."""
        if name not in __all__:
            raise AttributeError(f"module 'flatcart.tree' has no attribute {name!r}")
        import flatcart

        return getattr(flatcart, name)
