"""The rows on the workers, as the histogram search sees them. Each pass is one round of tasks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from dask.delayed import Delayed

from flatcart._engine import (
    Batch,
    Bins,
    Children,
    Dataset,
    Findings,
    Rulebook,
    add_children,
    add_findings,
    add_histograms,
    blocks,
    join_ranges,
)
from flatcart.distributed.on_disk import OnDisk
from flatcart.distributed.reading import Loaded
from flatcart.distributed.workers import Workers, aligned, task


class RemoteTable:
    """The blocks with the codes of their bins, made once for any number of trees."""

    def __init__(self, rows: Loaded, bins: Bins, workers: Workers) -> None:
        n_bytes = rows.extent.n_rows * (rows.row_bytes + rows.sample.shape[1])  # with the codes
        constants = {"bins": bins, "to_disk": not workers.can_hold(n_bytes)}
        self.workers = workers
        self.blocks = workers.keep([task(_encode, data, **constants) for data in rows.datasets])
        rows.datasets.clear()  # or the workers would hold X twice
        ranges = [task(_get_bins, block) for block in self.blocks]
        self.bins = aligned(workers.add_up(join_ranges, ranges))


class RemoteRows:
    """The engine's `RowStore` for one tree."""

    def __init__(
        self, table: RemoteTable, rulebook: Rulebook, weights: dict[int, Delayed] | None = None
    ) -> None:
        """`weights` are the tree's own, by the number of each block in which it has rows."""
        self.rulebook, self.workers, self.bins = rulebook, table.workers, table.bins
        workers, place = table.workers, OnBlock(blocks.place_at_root)
        chosen = dict.fromkeys(range(len(table.blocks))) if weights is None else weights
        self.blocks = [table.blocks[number] for number in chosen]
        self.placements = workers.keep(
            [
                task(place, block, weight, rulebook=rulebook, bins=self.bins)
                for block, weight in zip(self.blocks, chosen.values(), strict=True)
            ]
        )
        self.homes = workers.homes(self.placements)

    def each(self, function: Callable[..., Any], **constants: Any) -> list[Delayed]:
        """A task `function(block, placement, **constants)` for each block."""
        pairs = zip(self.blocks, self.placements, strict=True)
        return [task(OnBlock(function), *pair, **constants) for pair in pairs]

    def describe_root(self) -> Children:
        return self._last_children()

    def histograms(self, batch: Batch) -> np.ndarray:
        tasks = self.each(blocks.sum_block, batch=batch)
        return blocks.spread_histograms(
            self.workers.add_up(add_histograms, tasks, self.homes), batch
        )

    def probe(self, batch: Batch, intervals: np.ndarray) -> Findings:
        tasks = self.each(blocks.probe_block, batch=batch, intervals=intervals)
        return aligned(self.workers.add_up(add_findings, tasks, self.homes))

    def route(self, splits: np.ndarray, levels: np.ndarray) -> Children:
        # Dask keeps these tasks in case they must be repeated, so they get no earlier levels.
        first = splits["first_level"][0]
        splits, levels = splits.copy(), levels[first:].copy()
        splits["first_level"] -= first
        tasks = self.each(blocks.route_block, splits=splits, levels=levels)
        self.placements = self.workers.keep(tasks)
        return self._last_children()

    def _last_children(self) -> Children:
        tasks = [task(_get_children, placement) for placement in self.placements]
        total = self.workers.add_up(add_children, tasks, self.homes, rulebook=self.rulebook)
        return aligned(total)


class OnBlock:
    """A function of the engine, on a block that may lie on disk and arrays off the network."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__name__ = function, function.__name__

    def __call__(self, block: blocks.Block | OnDisk, *inputs: Any, **constants: Any) -> Any:
        constants = {name: aligned(value) for name, value in constants.items()}
        return self.function(_open(block), *map(aligned, inputs), **constants)


def _open(block: blocks.Block | OnDisk) -> blocks.Block:
    return aligned(block.open() if isinstance(block, OnDisk) else block)


def _encode(data: Dataset, bins: Bins, to_disk: bool) -> blocks.Block | OnDisk:
    block = blocks.encode_block(aligned(data), aligned(bins))
    if not to_disk:
        return block
    (on_disk := OnDisk(block)).open()
    return on_disk


def _get_bins(block: blocks.Block | OnDisk) -> Bins:
    return Bins(*map(np.array, _open(block).table.bins))


def _get_children(placement: blocks.Placement) -> Children:
    return placement.children
