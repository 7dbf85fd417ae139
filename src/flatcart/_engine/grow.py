"""The one driver: large nodes go to the histogram search, and the rest to the presorted one."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from flatcart._engine.best_first import keep_best_first
from flatcart._engine.histogram.frontier import Budget, Frontier, RowStore
from flatcart._engine.problem import TreeArrays
from flatcart._engine.progress import Progress, Tell
from flatcart._engine.rulebook import Rulebook
from flatcart._engine.rules.records import OpenNode
from flatcart._engine.subtrees import Subtree, lay_out
from flatcart._engine.team import Team


class TrainingSet(Protocol):
    """The rows and weights that one tree grows on, wherever they are. It serves once."""

    rulebook: Rulebook
    n_rows: int

    def open_store(self, team: Team) -> tuple[RowStore, Budget] | None:
        """The rows for the histogram search, or None if that does not suit them."""

    def presort(
        self, nodes: np.ndarray, path_gains: np.ndarray, team: Team, progress: Progress
    ) -> dict[int, Subtree]:
        """Grow each of these open nodes, which come smallest first. Returns their grafts.

        They are those that the histogram search left, or else the root alone.
        """


def grow_subtree(
    rows: TrainingSet, root: np.ndarray, path_gains: np.ndarray, team: Team, progress: Progress
) -> Subtree:
    """Everything from one open node down, as a part of a larger tree."""
    if (opened := rows.open_store(team)) is None:
        [subtree] = rows.presort(root, path_gains, team, progress).values()
        return subtree
    subtree, still_open = Frontier(rows.rulebook, *opened, path_gains, team).grow(root, progress)
    del opened  # so that `presort` can free the codes
    if len(still_open):
        for node, graft in rows.presort(still_open, path_gains, team, progress).items():
            subtree.graft(node, graft)
    return subtree


def grow(
    rows: TrainingSet,
    progress: Tell | None = None,
    within: Team | None = None,
    by: Callable[[Any, np.ndarray, np.ndarray, Team, Progress], Subtree] = grow_subtree,
) -> TreeArrays:
    """The exact tree. `progress` is told the finished share.

    A thread of a team says `within` which it works. Settings that steer are grown `by=steer`.
    """
    rulebook = rows.rulebook
    root = OpenNode.make(key=rulebook.settings.seed, count=rows.n_rows)
    with Team(rulebook.settings.n_threads, within) as team:
        tracker = Progress(progress, rows.n_rows, rulebook.rules.max_depth)
        subtree = by(rows, root, rulebook.path_gains(), team, tracker)
        if rulebook.max_leaves:
            keep_best_first(subtree, rulebook.max_leaves)
        tree, _ = lay_out(subtree, rulebook, team)
    return rulebook.restore_units(tree)
