"""Pictures of a fitted tree, drawn with matplotlib, which is imported on use."""

from flatcart.plot.boundary import plot_decision_boundary
from flatcart.plot.importances import plot_importances
from flatcart.plot.pruning import plot_pruning
from flatcart.plot.tree import plot_tree

__all__ = ["plot_decision_boundary", "plot_importances", "plot_pruning", "plot_tree"]
