"""The state that kernels share. The package's docstring has the glossary."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from flatcart._engine.jit.structs import Int32, Record, struct
from flatcart._engine.jit.views import Ints

SQUARED_ERROR, POISSON, ABSOLUTE_ERROR, GINI, ENTROPY = range(5)
COUNT, WEIGHT, SUMS = range(3)


@struct
class Rules(NamedTuple):
    criterion: int
    classifies: bool
    n_outputs: int
    n_classes: int  # the most of any output; 1 for regression
    n_columns: int
    width: int  # floats in a bucket, padded to a multiple of four
    weighted: bool
    least_weight: float  # of any one row
    max_depth: int
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_weight: float
    min_gain: float
    min_mean_loss: float
    max_features: int
    random_splits: bool
    monotonic: Ints  # empty without constraints
    n_levels: Ints
    is_float32: bool  # whether X is


class Site(Record):
    node: int
    depth: int
    key: int  # a hash of the seed and the path from the root
    count: int
    weight: float
    loss: float
    lower: float  # monotonic constraints keep the value between these
    upper: float
    reach: float  # the least gain on the path from the root
    floor: float  # cuts that gain less can no longer win


class Seed(NamedTuple):
    """A site's fields, as Python holds them."""

    node: int
    depth: int
    key: int
    count: int  # type: ignore[assignment]
    weight: float = 0.0
    loss: float = 0.0
    lower: float = -math.inf
    upper: float = math.inf
    reach: float = math.inf
    floor: float = 0.0


class Cut(Record):
    top: float  # the feature's highest gain; -inf until a legal cut is seen
    gain: float  # of the cut that is kept, which ties with `top`
    position: float  # orders the cuts of a feature as their thresholds would
    missing_left: bool
    below: float  # the values on either side, or bounds on them
    above: float


class Node(Record):
    weight: float
    loss: float
    gain: float
    threshold: float
    count: int
    left: Int32  # -1 at a leaf; the right child is the next node
    feature: Int32
    first_level: Int32
    n_levels: Int32
    missing_left: bool
    missing_seen: bool


Sites = Annotated[np.ndarray, Site.view()]
Cuts = Annotated[np.ndarray, Cut.view()]
Cuts2 = Annotated[np.ndarray, Cut.view(2)]
Nodes = Annotated[np.ndarray, Node.view()]
