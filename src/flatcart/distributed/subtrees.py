"""Finishing small nodes: the rows of each go to one worker, which grows it as a local fit would."""

from collections.abc import Iterator
from operator import getitem
from typing import NamedTuple

import numpy as np

from flatcart._engine.branches import Branch
from flatcart._engine.data import Targets
from flatcart._engine.grow import grow_branch
from flatcart._engine.presorted.grove import Source
from flatcart._engine.progress import Progress
from flatcart._engine.rules.records import Seed
from flatcart._engine.team import Team
from flatcart._engine.units import Units
from flatcart.distributed.store import Block, Placement, RemoteRows, open_shard
from flatcart.distributed.sums import join_targets
from flatcart.distributed.workers import aligned, task


class _Parcel(NamedTuple):
    """The rows that one block has of some nodes."""

    X: np.ndarray
    targets: Targets
    ends: np.ndarray  # by node


def grow_subtrees(
    store: RemoteRows, sites: list[Seed], units: Units, leaders: np.ndarray, most_rows: int
) -> Iterator[tuple[int, Branch]]:
    """Each site's node and branch, as they are finished. A task gets about `most_rows`."""
    if not sites:
        return
    share = sum(site.count for site in sites) // (4 * store.workers.count_threads())
    loads = _pack(sites, min(most_rows, share))
    packed = store.each(_pack_parcels, loads=[[site.node for site in load] for load in loads])
    by_load = [[task(getitem, parcels, turn) for parcels in packed] for turn in range(len(loads))]
    # Kept, so that a local scheduler does not pack them again for each wave of tasks.
    kept = store.workers.keep([parcel for parcels in by_load for parcel in parcels])
    tasks = [
        task(
            _grow,
            kept[turn * len(packed) :][: len(packed)],
            sites=load,
            units=units,
            leaders=leaders,
        )
        for turn, load in enumerate(loads)
    ]
    for grown in store.workers.fetch_as_done(tasks):
        yield from ((node, _own(branch)) for node, branch in grown)


def _pack(sites: list[Seed], most_rows: int) -> list[list[Seed]]:
    loads: list[list[Seed]] = []
    room = 0
    for site in reversed(sites):  # the largest first
        if site.count > room:
            loads.append([])
            room = most_rows
        loads[-1].append(site)
        room -= site.count
    return loads


def _pack_parcels(block: Block, placement: Placement, loads: list[list[int]]) -> list[_Parcel]:
    shard, parcels = open_shard(block, placement), []
    for nodes in loads:
        by_node = [shard.rows_of(node) for node in nodes]
        rows, ends = np.concatenate(by_node), np.cumsum(list(map(len, by_node)))
        parcels.append(_Parcel(shard.X[rows], shard.rows.targets.take(rows), ends))
    return parcels


def _grow(
    parcels: list[_Parcel], sites: list[Seed], units: Units, leaders: np.ndarray
) -> list[tuple[int, Branch]]:
    rules, grown = aligned(units.rules), []
    for turn, site in enumerate(sites):
        spans = [slice(p.ends[turn - 1] if turn else 0, p.ends[turn]) for p in parcels]
        pairs = list(zip(parcels, spans, strict=True))
        X = np.concatenate([parcel.X[span] for parcel, span in pairs])
        targets = join_targets([Targets(*(a[span] for a in p.targets)) for p, span in pairs])
        source = Source(rules, X, targets, int(rules.n_levels.max()))
        rows, silent = np.arange(len(X), dtype=np.int32), Progress(None, len(X), rules.max_depth)
        with Team(1) as team:
            branch = grow_branch(
                source, rows, site, leaders.copy(), units.even_weights, team, silent
            )
        grown.append((site.node, branch))
    return grown


def _own(root: Branch) -> Branch:
    """Copy the arrays, which may have arrived read-only or unaligned."""
    branches = [root]
    for branch in branches:
        branch.fill(branch.nodes.copy(), branch.values.copy(), branch.levels.copy())
        branches.extend(branch.stubs())
    return root
