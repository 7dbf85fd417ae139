"""Bootstraps that are drawn on the workers.

The rows are cut by position into *stretches* of a fixed length. The client shares a tree's draws
among those by one multinomial, and a task draws each as a fit in memory would. That is an exact
bootstrap whatever the partitions are, and for one stretch it is the very one of a local fit.
"""

from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from flatcart._engine import Bootstrap, blocks
from flatcart.distributed.reading import join_rows
from flatcart.distributed.store import OnBlock, RemoteTable
from flatcart.distributed.workers import aligned, task

STRETCH_ROWS = 10_000_000  # drawing takes a worker some tens of bytes for each


class _Overlap(NamedTuple):
    """The rows that a block and a stretch have in common."""

    block: int
    stretch: int
    in_block: slice
    in_stretch: list[slice]


class RemoteBootstrap:
    def __init__(
        self, table: RemoteTable, spans: list[np.ndarray], n_rows: int, weighted: bool
    ) -> None:
        """`spans` are those of `Loaded`."""
        self._workers, self._n_blocks = table.workers, len(spans)
        starts = range(0, n_rows, STRETCH_ROWS)
        self._lengths = [min(STRETCH_ROWS, n_rows - start) for start in starts]
        self._overlaps = _find_overlaps(spans, starts)
        self._weights: list[Any] = [None] * len(starts)
        totals = self._lengths
        if weighted:
            gathered = [self._gather(table, stretch) for stretch in range(len(starts))]
            self._weights = self._workers.keep(gathered)
            totals = self._workers.fetch([task(np.sum, weight) for weight in self._weights])
        self.total_weight = float(sum(totals))
        self._shares = np.divide(totals, self.total_weight)

    def _gather(self, table: RemoteTable, stretch: int) -> Delayed:
        own = [overlap for overlap in self._overlaps if overlap.stretch == stretch]
        parts = [
            task(OnBlock(_weigh), table.blocks[each.block], rows=each.in_block) for each in own
        ]
        places = [overlap.in_stretch for overlap in own]
        return task(_line_up, parts, places=places, n_rows=self._lengths[stretch])

    def is_as_local(self) -> bool:
        return len(self._lengths) == 1

    def fetch_chances(self) -> np.ndarray | None:
        """The weights of the first stretch."""
        weight = self._weights[0]
        return None if weight is None else np.array(self._workers.fetch([weight])[0])

    def counts(self, seed: int, n_draws: int) -> list[Delayed]:
        """For each block, how often each of its rows is drawn, as floats."""
        random, possible = np.random.default_rng(seed), np.flatnonzero(self._shares)
        sizes = np.zeros(len(self._shares), np.int64)
        sizes[possible] = random.multinomial(n_draws, self._shares[possible])
        seeds = [seed, *random.integers(2**63, size=len(sizes) - 1).tolist()]
        stretches = zip(self._weights, self._lengths, sizes.tolist(), seeds, strict=True)
        drawn = [
            task(_draw, weight, n_rows=n_rows, n_draws=size, seed=own_seed)
            for weight, n_rows, size, own_seed in stretches
        ]
        parts: list[list[Delayed]] = [[] for _ in range(self._n_blocks)]
        for overlap in self._overlaps:
            picked = task(_pick, drawn[overlap.stretch], places=overlap.in_stretch)
            parts[overlap.block].append(picked)
        return self._workers.keep([task(_as_weights, pieces) for pieces in parts])


def _find_overlaps(spans: list[np.ndarray], starts: range) -> list[_Overlap]:
    overlaps = []
    for block, own in enumerate(spans):
        first = 0
        for stretch, start in enumerate(starts):
            clipped = np.clip(own - start, 0, starts.step).tolist()
            places = [slice(begin, end) for begin, end in clipped if begin < end]
            n_rows = sum(place.stop - place.start for place in places)
            if n_rows:
                overlaps.append(_Overlap(block, stretch, slice(first, first + n_rows), places))
            first += n_rows
    return overlaps


def _weigh(block: blocks.Block, rows: slice) -> np.ndarray:
    assert block.weight is not None
    return block.weight[rows].copy()


def _line_up(parts: list[np.ndarray], places: list[list[slice]], n_rows: int) -> np.ndarray:
    weight = np.zeros(n_rows)
    for part, slices in zip(parts, places, strict=True):
        weight[np.r_[tuple(slices)]] = part
    return weight


def _draw(weight: np.ndarray | None, n_rows: int, n_draws: int, seed: int) -> np.ndarray:
    if not n_draws:
        return np.zeros(n_rows, np.uint8)
    counts = Bootstrap(n_rows, aligned(weight), n_draws).counts(seed)
    return counts.astype(np.min_scalar_type(int(counts.max())))


def _pick(counts: np.ndarray, places: list[slice]) -> np.ndarray:
    return np.concatenate([counts[place] for place in places])


def _as_weights(counts: list[np.ndarray]) -> np.ndarray:
    return join_rows(counts).astype(np.float64)
