"""An open node with its rows, which can be split as one likes, or completed greedily."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from flatcart._engine.grow import grow_subtree
from flatcart._engine.jit.views import NO_FLOATS, NO_INDICES, NO_INTS
from flatcart._engine.memory import with_room
from flatcart._engine.presorted.grower import Grower
from flatcart._engine.presorted.listing import SORTING_COST
from flatcart._engine.presorted.schedule import grow_alone
from flatcart._engine.presorted.source import Source
from flatcart._engine.problem import UNLIMITED, Split
from flatcart._engine.progress import Progress
from flatcart._engine.rules.growth import make_path_gains
from flatcart._engine.rules.records import UNLISTED, Node
from flatcart._engine.steering import given
from flatcart._engine.subtrees import Subtree
from flatcart._engine.table import LocalTrainingSet
from flatcart._engine.team import Team

_MOST_LISTED_CELLS = 1 << 20  # above it, histograms complete a node sooner than its lists do
_UNWATCHED = Progress(None, 0, 0)


class Outcome(NamedTuple):
    """Of a split that sends rows both ways."""

    subtree: Subtree  # nodes 1 and 2 are the children
    is_legal: bool  # whether a search could have made it
    children: list["Branch"]  # that are still to grow


def split_of(node: np.void, levels: np.ndarray) -> Split:
    """The question that a `Node` asks, to be put to other rows."""
    feature, below, above = int(node["feature"]), float(node["below"]), float(node["above"])
    if node["n_levels"]:
        listed = levels[node["first_level"] :][: node["n_levels"]]
        return Split(feature, levels=tuple(listed.tolist()), missing_left=False)
    middle = below / 2 + above / 2
    threshold = middle if middle < above or above == math.inf else below
    return Split(
        feature, threshold, missing_left=bool(node["missing_seen"] and node["missing_left"])
    )


class Branch:
    """Stands for the leaf `number` of its `parent`. Several threads may use it at once.

    A `max_leaves` of 0 is no limit. With another, a completion has at least the splits that
    best-first growth would keep.
    """

    _lists = NO_INTS

    def __init__(
        self, rows: LocalTrainingSet, node: np.ndarray, parent: Subtree, number: int
    ) -> None:
        self.rows, self.node, self.parent, self.number = rows, node, parent, number
        self.rulebook, self.n_cells = rows.rulebook, rows.count_cells()
        self.depth_left = self.rulebook.rules.max_depth - node["depth"].item()
        self._idle: list[Grower] = []

    def settle(self, subtree: Subtree) -> None:
        """Let `subtree` take its place."""
        self.parent.graft(self.number, subtree)

    def subtree(self) -> Subtree:
        """That which has taken its place."""
        return self.parent.grafts[self.number]

    def for_many_completions(self, team: Team) -> "Branch":
        source = self.rows.prepare(team)
        is_binned = self.n_cells > _MOST_LISTED_CELLS and self.rows.suits_histograms()
        if is_binned or self.rows.n_rows > source.most_listed_rows:
            return self
        return _ListedBranch(self, source, team)

    def best_splits(self, features: np.ndarray, most: int, team: Team) -> list[Split]:
        """The best legal split of each feature, for the `most` features that gain most."""
        features, nodes = features.astype(np.int32), np.empty(len(features), Node.dtype)
        n_levels = np.minimum(self.rulebook.rules.n_levels[features], self.rows.n_rows).sum()
        with self._grower(n_levels, team) as grower:
            search = partial(given.find_best_splits, grower.work, self._lists, features, nodes)
            team.share(lambda *_: search(), 1, SORTING_COST * self.n_cells)  # which hears Ctrl-C
            gains, levels = nodes["gain"], grower.work.listed_levels
            ranked = np.argsort(-gains, kind="stable")[:most]
            return [split_of(nodes[i], levels) for i in ranked[gains[ranked] > -math.inf]]

    def part(self, split: Split, team: Team) -> Outcome | None:
        """None if the split sends all rows one way."""
        with self._grower(len(split.levels), team) as grower:
            status = self._split(grower, split, team, goes_on=False)
            if status == given.ONE_SIDED:
                return None
            top, work = grower.copy_subtree(), grower.work
            rows, nodes = work.lister.table_rows.take(work.rows), work.stack[1:3].copy()
        nodes["number"], nodes["lists_begin"], nodes["lists_end"] = 0, 0, UNLISTED
        n_left = nodes["count"][0]
        left = Branch(self.rows.part(rows[:n_left]), nodes[:1], top, 1)
        right = Branch(self.rows.part(rows[n_left:]), nodes[1:], top, 2)
        return Outcome(top, status == given.LEGAL, [left, right])

    def complete(
        self, depth: int, max_leaves: int, team: Team, progress: Progress = _UNWATCHED
    ) -> Subtree:
        """The greedy subtree of this `depth`, which may exceed the tree's limit."""
        rows, path_gains = self.rows.part(self.rows.rows.copy()), make_path_gains(max_leaves)
        return grow_subtree(rows, self._with_depth_left(depth), path_gains, team, progress)

    def complete_below(self, split: Split, max_leaves: int, team: Team) -> Outcome | None:
        """`part`, and then complete the children."""
        outcome = self.part(split, team)
        while outcome and outcome.children:
            child = outcome.children.pop()
            child.settle(child.complete(child.depth_left, max_leaves, team))
        return outcome

    def _with_depth_left(self, depth: int) -> np.ndarray:
        node = self.node.copy()
        node["depth"] = self.rulebook.rules.max_depth - depth
        return node

    def _split(self, grower: Grower, split: Split, team: Team, goes_on: bool) -> int:
        levels = np.array(split.levels, np.int32) if split.levels else NO_INDICES
        question = split.feature, split.threshold or 0.0, levels, bool(split.missing_left)
        status = given.split_root(grower.work, self._lists, *question, goes_on)
        team.check()
        return status

    @contextmanager
    def _grower(self, n_levels: int, team: Team) -> Iterator[Grower]:
        """One that no other thread has, with room to list so many levels."""
        try:
            grower = self._idle.pop()
        except IndexError:
            grower = self._make_grower(team)
        if n_levels > len(grower.work.listed_levels):
            room = with_room(grower.work.listed_levels, n_levels)
            grower.work = grower.work._replace(listed_levels=room)
        yield grower
        self._idle.append(grower)

    def _make_grower(self, team: Team) -> Grower:
        """It lists one feature at a time, and takes each cut at its true gain."""
        source = self.rows.prepare(team)
        rules = source.rules._replace(random_splits=False, discount_levels_above=UNLIMITED)
        source = source._replace(
            rules=rules,
            sweeper=source.criterion.sweeper(rules),
            is_unsorted=False,
            least_listed_rows=0,
            most_listed_rows=0,
        )
        return Grower.of_roots(source, self.node, [self.rows.rows], NO_FLOATS, team.stop)


class _ListedBranch(Branch):
    """Its features are sorted once, and each completion starts from a copy of the lists."""

    def __init__(self, branch: Branch, source: Source, team: Team) -> None:
        first = Grower.of_roots(source, branch.node, [branch.rows.rows], NO_FLOATS, team.stop)
        first.list_root(team)
        super().__init__(branch.rows, first.work.roots, branch.parent, branch.number)
        self._lists = first.work.lists[: self.node["lists_end"].item() + 1].copy()
        self._first, self._idle = first, [first]

    def complete(
        self, depth: int, max_leaves: int, team: Team, progress: Progress = _UNWATCHED
    ) -> Subtree:
        roots, path_gains = self._with_depth_left(depth), make_path_gains(max_leaves)
        with self._grower(0, team) as lent:
            work = lent.work._replace(roots=roots, path_gains=path_gains)
            grower = Grower(lent.source, work, Subtree())
            given.restart(work, self._lists)
            grow_alone(grower, team)
            return grower.copy_subtree()

    def complete_below(self, split: Split, max_leaves: int, team: Team) -> Outcome | None:
        with self._grower(len(split.levels), team) as grower:
            if max_leaves:
                grower.work = grower.work._replace(path_gains=make_path_gains(max_leaves))
            status = self._split(grower, split, team, goes_on=True)
            if status == given.ONE_SIDED:
                return None
            grow_alone(grower, team)
            return Outcome(grower.copy_subtree(), status == given.LEGAL, [])

    def _make_grower(self, team: Team) -> Grower:
        return self._first.empty_copy()
