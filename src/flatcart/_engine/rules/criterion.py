"""What a criterion must provide. Those that exist are in `criteria/`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

import numpy as np

from flatcart._engine.data import Targets
from flatcart._engine.jit.decorators import interface
from flatcart._engine.jit.views import Floats, Indices
from flatcart._engine.problem import Settings
from flatcart._engine.rules.records import OpenNode, Rules
from flatcart._engine.sorting import Sorter

# From (nodes, y) to the loss of predicting each row by its node, for each row and output.
RowLoss = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Sums(Enum):
    """What a bucket holds for each component."""

    CLASS_WEIGHTS = auto()
    MOMENTS = auto()  # the weighted sum and sum of squares of the targets, around a centre
    MOMENTS_AND_POSITIVES = auto()  # and how many targets are positive
    MOMENTS_AND_TOTALS = auto()  # and their weighted sum around 0, which keeps a tiny mean's digits


class Thirds(NamedTuple):
    """A node's rows as three buckets, in the order of a feature."""

    below: Floats
    inside: Floats
    above: Floats


@interface
def call_describe(
    rules: Rules, targets: Targets, rows: Indices, summary: Floats, sorter: Sorter
) -> float:
    """Fill the summary of `rows`, which holds their value as a leaf, and return their loss."""
    raise NotImplementedError


@interface
def call_gain(
    rules: Rules, node: OpenNode, summary: Floats, feature: int, left: Floats, right: Floats
) -> float:
    """The gain of a split into two buckets; -inf if it is illegal or surely below the floor."""
    raise NotImplementedError


@interface
def call_score(rules: Rules, summary: Floats, bucket: Floats) -> float:
    """What these rows add to the gain if they are one part of a partition of the node."""
    raise NotImplementedError


@interface
def call_bound(
    rules: Rules, summary: Floats, thirds: Thirds, magnitude: float, floor: float
) -> float:
    """No cut among the rows inside gains more. Below `floor`, it need not be tight.

    The sums may carry the rounding errors of a number as large as `magnitude`.
    """
    raise NotImplementedError


@interface
def call_merge(rules: Rules, summary: Floats, other: Floats) -> float:
    """Add the rows of `other`, which is spoilt, to `summary`. Returns the loss that this adds."""
    raise NotImplementedError


class SubsetScorer(NamedTuple):
    """A shortcut to the best subset of a few levels. `rules.levels` has the interface."""

    score_all: Any
    make_table: Callable[[], np.ndarray] | None = None  # of numbers that it looks up


class BucketCallbacks(NamedTuple):
    """Of a criterion whose loss follows from sums of rows. Each has the interface of its name."""

    gain: Any
    score: Any
    bound: Any
    merge: Any
    subsets: SubsetScorer | None = None


class Sweeper(NamedTuple):
    """How the presorted search serves a criterion. `presorted.workspace` has the interfaces."""

    sweep: Any
    prepare: Any = None
    best_gains: Any = None
    offer_lanes: Any = None
    order_level: Any = None  # needed without `BucketCallbacks`
    make_scratch: Any = None  # from the rules, the rows in all and those of the largest node
    needs_whole_list: bool = False  # then sweeps go forward only, with the zeros written out
    cost: int = 4  # of an entry, in nanoseconds for each float of a bucket


class Criterion(ABC):
    sums: ClassVar[Sums]
    describe: ClassVar[Any]
    buckets: ClassVar[BucketCallbacks | None]  # without them, there is no histogram search

    parameter = 0.0  # kernels find it in the rules
    degree = 1.0  # multiplying the targets by c multiplies the loss by c to this power
    impurity_per_loss = 1.0

    def __init__(self, settings: Settings) -> None:  # noqa: B027, as most have no parameter
        """Take what is needed from the settings."""

    @classmethod
    def classifies(cls) -> bool:
        return cls.sums is Sums.CLASS_WEIGHTS

    @abstractmethod
    def sweeper(self, rules: Rules) -> Sweeper:
        """The quickest that serves these rules."""

    def check_targets(self, y: np.ndarray) -> None:  # noqa: B027, as most take any target
        """Raise a ValueError for targets that it cannot fit.

        It may look only at each output's least, least positive and greatest value.
        """

    @abstractmethod
    def held_out_loss(self, value: np.ndarray) -> RowLoss:
        """How cross-validation scores the nodes of a tree with this `value` array."""
