"""Growing many trees on one table, each thread its own."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from flatcart._engine.bootstrap import Bootstrap
from flatcart._engine.grow import grow
from flatcart._engine.problem import Dataset, JoinedTrees, Settings
from flatcart._engine.table import PreparedTable

Kept = TypeVar("Kept")


class Members(NamedTuple):
    """How the trees of a forest differ."""

    seeds: np.ndarray  # int64, not negative; one a tree, for its rows and its features
    bootstrap: Bootstrap | None = None  # its counts replace the table's weights
    reweigh: Callable[[np.ndarray], np.ndarray] | None = None  # from those counts to weights


def grow_forest(
    data: Dataset,
    settings: Settings,
    members: Members,
    keep: Callable[[JoinedTrees, slice], Kept],
    progress: Callable[[float], None] | None = None,
) -> list[Kept]:
    """What `keep` makes of each run of members, in their order.

    It is called on any thread, with the trees and their place among the seeds. The runs may depend
    on the number of threads; the trees do not.
    """
    table, kept = PreparedTable(data, settings, reused=True), []
    for number, seed in enumerate(members.seeds.tolist()):
        weight = None
        if members.bootstrap is not None:
            counts = members.bootstrap.counts(seed)
            weight = members.reweigh(counts) if members.reweigh else counts.astype(np.float64)
        tree = grow(table.training_set(settings._replace(seed=seed), weight))
        joined = JoinedTrees(tree, np.array([0, len(tree.feature)]))
        kept.append(keep(joined, slice(number, number + 1)))
        if progress:
            progress((number + 1) / len(members.seeds))
    return kept
