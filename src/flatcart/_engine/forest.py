"""Growing many trees on one table, each thread its own."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from flatcart._engine.bootstrap import Bootstrap
from flatcart._engine.grow import grow
from flatcart._engine.jit.views import NO_FLOATS
from flatcart._engine.presorted.grower import Grower
from flatcart._engine.presorted.schedule import grow_alone
from flatcart._engine.presorted.source import make_source
from flatcart._engine.problem import Dataset, JoinedTrees, Settings
from flatcart._engine.progress import Tell
from flatcart._engine.rules.records import OpenNode
from flatcart._engine.subtrees import lay_out
from flatcart._engine.table import LocalTrainingSet, PreparedTable
from flatcart._engine.team import Team

Kept = TypeVar("Kept")

_RUN_CELLS = 1 << 19  # small trees are grown together up to this, since Python's share is per run
_VALUES_A_CELL = 2  # floats of the nodes' values that take as much memory as a cell's lists
_CELL_COST = 30  # nanoseconds of a whole tree's growth, about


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
    progress: Tell | None = None,
) -> list[Kept]:
    """What `keep` makes of each run of members, in their order.

    It is called on any thread, with the trees and their place among the seeds. The runs may depend
    on the number of threads; the trees do not.
    """
    n_members, finished = len(members.seeds), []
    with Team(settings.n_threads) as team:
        grower = _MemberGrower(data, settings, members, team)

        def grow_and_keep(run: slice) -> Any:
            with suppress(CancelledError):  # the thread that has the reason will raise it
                kept = keep(grower.grow(members.seeds[run]), run)
                if progress:
                    finished.append(run.stop - run.start)
                    progress(sum(finished) / n_members)
                return kept

        return team.map(grow_and_keep, grower.runs(), _CELL_COST * grower.n_cells * n_members)


class _MemberGrower:
    """A table that is ready for any member to grow on, on any thread."""

    def __init__(self, data: Dataset, settings: Settings, members: Members, team: Team) -> None:
        self._members, self._team = members, team
        self._settings = settings._replace(n_threads=max(team.size // len(members.seeds), 1))
        self._memory: dict[tuple[int, str], np.ndarray] = {}  # by thread and field
        self._table = PreparedTable(data, settings, reused=True)
        # One fixed member stands for all, so that no tree depends on which others there are.
        self._typical = self._training_set(seed=0)
        self._source = self._typical.prepare(team)
        self.n_cells = self._source.count_cells(self._typical.n_rows)
        self._shares_rules = not (
            members.reweigh
            or settings.max_leaf_nodes < len(data.y)
            or self._settings.n_threads > 1
            or self._typical.suits_histograms()
        )

    def runs(self) -> list[slice]:
        n_members = n_runs = len(self._members.seeds)
        if self._shares_rules and isinstance(self._source.X, np.ndarray):
            n_values = self._typical.n_rows * self._source.rules.n_components // _VALUES_A_CELL
            n_rounds = math.ceil(
                n_members * max(self.n_cells, n_values) / (_RUN_CELLS * self._team.size)
            )
            n_runs = min(n_rounds * self._team.size, n_members)
        edges = [run * n_members // n_runs for run in range(n_runs + 1)]
        return list(map(slice, edges, edges[1:]))

    def grow(self, seeds: np.ndarray) -> JoinedTrees:
        if self._shares_rules:
            return self._grow_together(seeds)
        tree = grow(self._training_set(seeds.item()), within=self._team)
        return JoinedTrees(tree, np.array([0, len(tree.feature)]))

    def _training_set(self, seed: int) -> LocalTrainingSet:
        _, bootstrap, reweigh = self._members
        settings = self._settings._replace(seed=seed)
        if bootstrap is None:
            return self._table.training_set(settings)
        if reweigh:
            return self._table.training_set(settings, reweigh(bootstrap.counts(seed)))
        return self._table.training_set(settings, bootstrap.counts(seed).astype(np.float64))

    def _grow_together(self, seeds: np.ndarray) -> JoinedTrees:
        """As roots of one grower, each with its own copy of its rows' targets."""
        rulebook, source, bootstrap = self._typical.rulebook, self._source, self._members.bootstrap
        if bootstrap is None:
            rows = np.tile(self._typical.rows, len(seeds))
            sizes = np.full(len(seeds), self._typical.n_rows)
            targets = source.targets.take(rows)
        else:
            rows, counts, sizes = bootstrap.samples(seeds)
            rulebook = self._table.rulebook(self._settings, bootstrap.extent(counts))
            own = make_source(source.X, source.targets, rulebook)
            source = own._replace(ranks=source.ranks, is_constant=source.is_constant)
            targets = source.targets._replace(weight=NO_FLOATS).take(rows)._replace(weight=counts)
        roots = OpenNode.make().repeat(len(seeds))
        roots["key"], roots["count"] = seeds, sizes
        with Team(1, within=self._team) as team:
            grower = Grower.of_rows(source, roots, rows, targets, NO_FLOATS, team.stop)
            self._reuse_memory(grower)
            grow_alone(grower, team)
            arrays, starts = lay_out(grower.subtree, rulebook, team, len(seeds))
        return JoinedTrees(rulebook.restore_units(arrays), starts)

    def _reuse_memory(self, grower: Grower) -> None:
        """Memory that this thread has used before is much quicker to write to than fresh."""
        thread = threading.get_ident()
        used: dict[str, Any] = {}
        for field in "lists", "nodes", "values":
            fresh = getattr(grower.work, field)
            if len(self._memory.get((thread, field), ())) < len(fresh):
                self._memory[thread, field] = fresh
            used[field] = self._memory[thread, field]
        grower.work = grower.work._replace(**used)
