"""The rows on the workers, as the bounded search sees them. Each pass is one round of tasks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from flatcart._engine.bounded.bins import Bins, join_ranges
from flatcart._engine.bounded.records import Batch, Findings, Rows
from flatcart._engine.bounded.routing import Children, make_children
from flatcart._engine.bounded.shard import Shard, encode_rows
from flatcart._engine.data import Matrix, as_matrix
from flatcart._engine.memory import aligned_empty
from flatcart._engine.problem import Dataset
from flatcart._engine.rules.summaries import describer
from flatcart._engine.sorting import make_sorter
from flatcart._engine.team import Team
from flatcart._engine.units import Units, measure, weighted_rows
from flatcart.distributed import sums
from flatcart.distributed.reading import Loaded
from flatcart.distributed.shelf import Shelved
from flatcart.distributed.workers import Workers, aligned, task


class Block(NamedTuple):
    """What never changes of a block's rows."""

    X: np.ndarray
    rows: Rows  # at the root, with the ranges of this block alone, and without the address of X


class Placement(NamedTuple):
    """Where a block's rows are in the tree. Each routing makes a new one."""

    bins: Bins  # with the ranges of all blocks
    n_rows: int  # of the block, whether they count or not
    order: np.ndarray
    spans: np.ndarray
    children: Children  # those that the rows last went to; at first, the root as a left child


class RemoteRows:
    """A `RowStore` over encoded blocks."""

    def __init__(self, rows: Loaded, units: Units, bins: Bins, workers: Workers) -> None:
        self.rules, self.workers = units.rules, workers
        shelves = not workers.can_hold(rows.extent.n_rows * (rows.row_bytes + rows.sample.shape[1]))
        self.blocks = workers.keep(
            [task(_encode, data, units=units, bins=bins, shelves=shelves) for data in rows.datasets]
        )
        rows.datasets.clear()  # or the workers would hold X twice
        ranges = [task(_get_bins, block) for block in self.blocks]
        self.bins = aligned(workers.add_up(join_ranges, ranges))
        self.placements = workers.keep(
            [task(_place, block, bins=self.bins) for block in self.blocks]
        )
        self.homes = workers.homes(self.placements)

    def each(self, function: Callable[..., Any], **constants: Any) -> list[Delayed]:
        """A task `function(block, placement, **constants)` for each block."""
        pairs = zip(self.blocks, self.placements, strict=True)
        return [task(function, *pair, **constants) for pair in pairs]

    def histograms(self, batch: Batch) -> np.ndarray:
        histograms = aligned_empty((len(batch.plans), len(self.bins.lows), self.rules.width))
        tasks = self.each(_sum, batch=batch)
        histograms[_summed(batch)] = self.workers.add_up(sums.add_histograms, tasks, self.homes)
        return histograms

    def probe(self, batch: Batch, windows: np.ndarray) -> Findings:
        tasks = self.each(_probe, batch=batch, windows=windows)
        return aligned(self.workers.add_up(sums.add_findings, tasks, self.homes))

    def route(self, splits: np.ndarray, levels: np.ndarray) -> Children:
        # Dask keeps these tasks in case they must be repeated, so they get no earlier levels.
        first = splits["first_level"][0]
        splits, levels = splits.copy(), levels[first:].copy()
        splits["first_level"] -= first
        self.placements = self.workers.keep(self.each(_route, splits=splits, levels=levels))
        return self.children()

    def children(self) -> Children:
        tasks = [task(_get_children, placement) for placement in self.placements]
        return aligned(self.workers.add_up(sums.add_children, tasks, self.homes, rules=self.rules))


def _open(block: Block | Shelved) -> Block:
    return aligned(block.open() if isinstance(block, Shelved) else block)


def open_shard(block: Block, placement: Placement) -> Shard:
    """On one thread, since Dask runs a task on each."""
    (X, rows), placement = _open(block), aligned(placement)
    if len(rows.order) != len(placement.order) or len(X) != placement.n_rows:
        raise RuntimeError("A partition of X was computed again, and came out different.")
    bins, _, order, spans, _ = placement
    rows = rows._replace(X=as_matrix(X), bins=bins, order=order, spans=spans)
    return Shard(X, rows, Team(1))


def _encode(data: Dataset, units: Units, bins: Bins, shelves: bool) -> Block | Shelved:
    data = aligned(data)
    X, order = np.asarray(data.X), weighted_rows(data, measure(data))
    with Team(1) as team:
        rows = encode_rows(units.rules, X, units.targets(data), order, aligned(bins), team)
    block = Block(X, rows._replace(X=Matrix()))
    if not shelves:
        return block
    (shelved := Shelved(block)).open()
    return shelved


def _get_bins(block: Block) -> Bins:
    return Bins(*map(np.array, _open(block).rows.bins))


def _place(block: Block, bins: Bins) -> Placement:
    X, rows = _open(block)
    root = make_children(rows.rules, 1)
    root.losses[0, 0] = describer(rows.rules)(
        rows.rules, rows.targets, rows.order, root.summaries[0, 0], make_sorter(0)
    )
    return Placement(bins, len(X), rows.order.copy(), rows.spans.copy(), root)


def _summed(batch: Batch) -> np.ndarray:
    """The sites that need rows. The others' histograms are differences, and are not sent."""
    return np.flatnonzero(batch.plans["summed_node"] >= 0)


def _sum(block: Block, placement: Placement, batch: Batch) -> np.ndarray:
    summed = _summed(batch)
    return open_shard(block, placement).histograms(Batch(*(part[summed] for part in batch)))


def _probe(block: Block, placement: Placement, batch: Batch, windows: np.ndarray) -> Findings:
    found = open_shard(block, placement).probe(aligned(batch), aligned(windows))
    return sums.close_gaps(found, windows)


def _route(block: Block, placement: Placement, splits: np.ndarray, levels: np.ndarray) -> Placement:
    copied = placement._replace(order=placement.order.copy(), spans=placement.spans.copy())
    shard = open_shard(block, copied)
    children = shard.route(aligned(splits), aligned(levels))
    return placement._replace(order=shard.rows.order, spans=shard.rows.spans, children=children)


def _get_children(placement: Placement) -> Children:
    return placement.children
