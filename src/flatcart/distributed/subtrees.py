"""Finishing small nodes: the rows of each go to one worker, which grows it as a local fit would."""

from collections.abc import Iterator
from operator import getitem

import numpy as np

from flatcart._engine import Rulebook, Subtree, blocks
from flatcart.distributed.store import RemoteRows
from flatcart.distributed.workers import aligned, task

_LOADS_A_THREAD = 4  # so that the threads end together


def grow_subtrees(
    store: RemoteRows, nodes: np.ndarray, path_gains: np.ndarray, most_rows: int
) -> Iterator[tuple[int, Subtree]]:
    """Each open node's number and subtree, as they are finished. A task gets about `most_rows`."""
    share = int(nodes["count"].sum()) // (_LOADS_A_THREAD * store.workers.count_threads())
    loads = _cut_loads(nodes, min(most_rows, share))
    packed = store.each(blocks.pack_parcels, loads=loads)
    by_load = [[task(getitem, parcels, turn) for parcels in packed] for turn in range(len(loads))]
    # Kept, so that a local scheduler does not pack them again for each wave of tasks.
    kept = store.workers.keep([parcel for parcels in by_load for parcel in parcels])
    constants = {"rulebook": store.rulebook, "path_gains": path_gains}
    tasks = [
        task(_grow, kept[turn * len(packed) :][: len(packed)], nodes=load, **constants)
        for turn, load in enumerate(loads)
    ]
    for grafts in store.workers.fetch_as_done(tasks):
        yield from ((number, _own(subtree)) for number, subtree in grafts.items())


def _cut_loads(nodes: np.ndarray, most_rows: int) -> list[np.ndarray]:
    largest_first, starts, room = nodes[::-1].copy(), [], 0
    for position, count in enumerate(largest_first["count"].tolist()):
        if count > room:
            starts.append(position)
            room = most_rows
        room -= count
    return np.split(largest_first, starts[1:])


def _grow(
    parcels: list[blocks.Parcel], nodes: np.ndarray, rulebook: Rulebook, path_gains: np.ndarray
) -> dict[int, Subtree]:
    return blocks.grow_parcels(parcels, aligned(nodes), rulebook, path_gains)


def _own(root: Subtree) -> Subtree:
    """Copy the arrays, which may have arrived read-only or unaligned."""
    subtrees = [root]
    for subtree in subtrees:
        subtree.fill(subtree.nodes.copy(), subtree.values.copy(), subtree.levels.copy())
        subtrees.extend(subtree.stubs)
    return root
