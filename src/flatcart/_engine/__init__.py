"""All compiled code. The rest of the package imports from this file alone.

A `PreparedTable` is made once, and gives a `TrainingSet` for each tree, which `grow` turns into
`TreeArrays`; `grow_forest` does so for many. A `Predictor` sends rows down those.
docs/engine.md has the layout and the dialect.

Glossary
--------
component
    One number that a node predicts: an output, or one class of an output.
bucket
    The sums of a set of rows, as floats: their count, their weight, and some for each component.
mass
    In a bucket, what shows that some target is positive: their number, or their sum around 0.
echo
    A bucket's sums once more, with squared weights, for the discount of many levels.
summary
    A node's own bucket, followed by its value for each component.
loss
    A node's impurity times its weight, summed over the outputs.
gain
    The loss that a split removes.
excess
    How far the sum of some rows' targets lies above what the node's mean predicts for them.
cut
    One way to part a node on one feature. The one that wins is the node's *split*.
floor
    The gain below which a cut of this node can no longer win.
path gain
    The least gain of any split above a node. Best-first growth takes nodes in its order.
level
    One value of a categorical feature. The distance from the root is always *depth*.
open node
    A node that may still be split.
subtree
    Nodes that were grown together. A *graft* is one that stands for a node of another.
completion
    The greedy subtree below a *candidate* split, by which lookahead judges it.
member
    One tree of a forest. A *run* is some members that one thread grows together.
"""

from flatcart._engine import blocks
from flatcart._engine.bootstrap import Bootstrap
from flatcart._engine.criteria import CRITERIA, make_criterion
from flatcart._engine.describing import describe_nodes
from flatcart._engine.forest import Members, grow_forest
from flatcart._engine.grow import TrainingSet, grow
from flatcart._engine.histogram.bins import Bins, join_ranges, make_bins, sample_rows
from flatcart._engine.histogram.frontier import Budget
from flatcart._engine.histogram.merging import add_children, add_findings, add_histograms
from flatcart._engine.histogram.records import Batch, Children, Findings
from flatcart._engine.jit.decorators import compile_declared
from flatcart._engine.jit.internals import allowed_threads
from flatcart._engine.predict.faults import broken_rule
from flatcart._engine.predict.forest import figures as node_flags
from flatcart._engine.predict.forest.compact import (
    CompactTrees,
    compact,
    cut_runs,
    expand,
    join_compact,
    locate_trees,
)
from flatcart._engine.predict.forest.links import used_features
from flatcart._engine.predict.forest.predictor import ForestPredictor
from flatcart._engine.predict.paths import paths_to
from flatcart._engine.predict.predictor import Predictor, declare_variants
from flatcart._engine.predict.sparse import RepeatedCellError
from flatcart._engine.problem import (
    LEAF,
    UNDEFINED,
    UNLIMITED,
    Dataset,
    InfiniteValueError,
    JoinedTrees,
    Settings,
    SparseRows,
    Split,
    TreeArrays,
)
from flatcart._engine.progress import Progress, Tell
from flatcart._engine.pruning import collapse_alphas
from flatcart._engine.python_floats import read_floats
from flatcart._engine.rulebook import Extent, Rulebook, counted_targets, join_extents, measure
from flatcart._engine.rules.criterion import RowLoss
from flatcart._engine.shapley.explainer import Explainer
from flatcart._engine.steering.steer import steer
from flatcart._engine.subtrees import Subtree
from flatcart._engine.table import PreparedTable
from flatcart._engine.team import Team
from flatcart._engine.thresholds import as_printed, float32_thresholds

__all__ = [  # noqa: RUF022, as they are grouped by purpose
    # What goes in and what comes out:
    "LEAF",
    "UNDEFINED",
    "UNLIMITED",
    "Dataset",
    "InfiniteValueError",
    "JoinedTrees",
    "Settings",
    "SparseRows",
    "Split",
    "TreeArrays",
    "read_floats",
    # Growing and pruning:
    "CRITERIA",
    "PreparedTable",
    "RowLoss",
    "Tell",
    "TrainingSet",
    "collapse_alphas",
    "counted_targets",
    "describe_nodes",
    "grow",
    "make_criterion",
    "steer",
    # Growing forests:
    "Bootstrap",
    "Members",
    "grow_forest",
    # Holding forests:
    "CompactTrees",
    "compact",
    "cut_runs",
    "expand",
    "join_compact",
    "locate_trees",
    "node_flags",
    "used_features",
    # Predicting:
    "Explainer",
    "ForestPredictor",
    "Predictor",
    "RepeatedCellError",
    "as_printed",
    "broken_rule",
    "float32_thresholds",
    "paths_to",
    # The process:
    "allowed_threads",
    "compile_declared",
    "declare_variants",
    # For a `TrainingSet` whose rows lie in several places:
    "Batch",
    "Bins",
    "Budget",
    "Children",
    "Extent",
    "Findings",
    "Progress",
    "Rulebook",
    "Subtree",
    "Team",
    "add_children",
    "add_findings",
    "add_histograms",
    "blocks",
    "join_extents",
    "join_ranges",
    "make_bins",
    "measure",
    "sample_rows",
]
