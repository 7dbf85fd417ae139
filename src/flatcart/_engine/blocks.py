"""Rows that lie in several places, one *block* in each, and what the searches ask of a block.

No function here changes its arguments, so each can be repeated, anywhere. All run on one thread.
"""

from typing import NamedTuple

import numpy as np

from flatcart._engine.data import Targets, join_targets
from flatcart._engine.features import Features, counted_rows
from flatcart._engine.grow import grow_subtree
from flatcart._engine.histogram.bins import Bins
from flatcart._engine.histogram.encoding import Binned, encode
from flatcart._engine.histogram.local_rows import LocalRows
from flatcart._engine.histogram.merging import close_gaps
from flatcart._engine.histogram.records import NO_NODE, Batch, Children, Findings
from flatcart._engine.memory import aligned_empty
from flatcart._engine.problem import Dataset
from flatcart._engine.progress import Progress
from flatcart._engine.rulebook import Extent, Rulebook, measure_weights
from flatcart._engine.subtrees import Subtree
from flatcart._engine.table import LocalTrainingSet
from flatcart._engine.team import Team


class Block(NamedTuple):
    """What is the same of a block's rows for every tree."""

    table: Binned  # with the ranges of this block alone
    y: np.ndarray
    weight: np.ndarray | None
    sizes: tuple[int, int]  # all its rows, and those that have weight


class Placement(NamedTuple):
    """Where a block's rows are in one tree. Each routing makes a new one."""

    rulebook: Rulebook
    weight: np.ndarray | None  # this tree's own, in place of the block's
    bins: Bins  # with the ranges of all blocks
    sizes: tuple[int, int]  # of the block that it was made for
    order: np.ndarray
    spans: np.ndarray
    children: Children  # those that the rows last went to; at first, the root as a left child


class Parcel(NamedTuple):
    """The rows that one block has of some nodes."""

    X: np.ndarray
    targets: Targets
    ends: np.ndarray  # by node


def encode_block(data: Dataset, bins: Bins) -> Block:
    with Team(1) as team:
        table = encode(np.asarray(data.X), bins, team, transposes=False)
    n_counted = len(data.y) if data.weight is None else int(np.count_nonzero(data.weight))
    return Block(table=table, y=data.y, weight=data.weight, sizes=(len(data.y), n_counted))


def measure_drawn(weight: np.ndarray) -> Extent:
    """Of the weights that one tree gives a block's rows."""
    return measure_weights(weight, len(weight))


def place_at_root(
    block: Block, weight: np.ndarray | None = None, *, rulebook: Rulebook, bins: Bins
) -> Placement:
    """`weight` replaces the block's own, and must be zero wherever that is."""
    _require_same(weight is None or len(weight) == len(block.y))
    in_force = block.weight if weight is None else weight
    targets, order = rulebook.targets(block.y, in_force), counted_rows(in_force, len(block.y))
    with Team(1) as team:
        store = LocalRows(rulebook, block.table, targets, order, team)
        root = store.describe_root()
    return Placement(
        rulebook=rulebook,
        weight=weight,
        bins=bins,
        sizes=block.sizes,
        order=store.rows.order,
        spans=store.rows.spans,
        children=root,
    )


def _require_same(is_same: bool) -> None:
    if not is_same:
        raise RuntimeError("A partition of X was computed again, and came out different.")


def _open(block: Block, placement: Placement, team: Team) -> LocalRows:
    _require_same(block.sizes == placement.sizes)
    rulebook, table = placement.rulebook, block.table._replace(bins=placement.bins)
    weight = block.weight if placement.weight is None else placement.weight
    targets = rulebook.targets(block.y, weight)
    return LocalRows(rulebook, table, targets, placement.order, team, placement.spans)


def _summed(batch: Batch) -> np.ndarray:
    """The nodes that need rows. The others' histograms are differences."""
    return np.flatnonzero(batch.plans["summed_node"] != NO_NODE)


def sum_block(block: Block, placement: Placement, batch: Batch) -> np.ndarray:
    """Only the histograms that are summed from rows."""
    with Team(1) as team:
        return _open(block, placement, team).histograms(batch.select(_summed(batch)))


def spread_histograms(summed: np.ndarray, batch: Batch) -> np.ndarray:
    """From the total of `sum_block` to one histogram for each node of the batch."""
    histograms = aligned_empty((len(batch.plans), *summed.shape[1:]))
    histograms[_summed(batch)] = summed
    return histograms


def probe_block(
    block: Block, placement: Placement, batch: Batch, intervals: np.ndarray
) -> Findings:
    with Team(1) as team:
        return close_gaps(_open(block, placement, team).probe(batch, intervals), intervals)


def route_block(
    block: Block, placement: Placement, splits: np.ndarray, levels: np.ndarray
) -> Placement:
    copied = placement._replace(order=placement.order.copy(), spans=placement.spans.copy())
    with Team(1) as team:
        store = _open(block, copied, team)
        children = store.route(splits, levels)
    return placement._replace(order=store.rows.order, spans=store.rows.spans, children=children)


def pack_parcels(block: Block, placement: Placement, loads: list[np.ndarray]) -> list[Parcel]:
    """One for each load of open nodes."""
    store, parcels = _open(block, placement, Team(1)), []
    for nodes in loads:
        by_node = list(map(store.rows_of, nodes["number"].tolist()))
        rows, ends = np.concatenate(by_node), np.cumsum(list(map(len, by_node)))
        targets = store.rows.targets.take(rows)
        parcels.append(Parcel(X=block.table.X[rows], targets=targets, ends=ends))
    return parcels


def grow_parcels(
    parcels: list[Parcel], nodes: np.ndarray, rulebook: Rulebook, path_gains: np.ndarray
) -> dict[int, Subtree]:
    """Grow each node of a load, from every block's parcel of it, as a fit in memory would."""
    grafts = {}
    for turn, number in enumerate(nodes["number"].tolist()):
        Xs, targets = [], []
        for parcel in parcels:
            span = slice(parcel.ends[turn - 1] if turn else 0, parcel.ends[turn])
            Xs.append(parcel.X[span])
            targets.append(Targets(*(part[span] for part in parcel.targets)))
        X = np.concatenate(Xs)
        rows = LocalTrainingSet(
            Features(X), rulebook, join_targets(targets), counted_rows(None, len(X))
        )
        root, silent = nodes[turn : turn + 1], Progress(None, len(X), rulebook.rules.max_depth)
        with Team(1) as team:
            grafts[number] = grow_subtree(rows, root, path_gains.copy(), team, silent)
    return grafts
