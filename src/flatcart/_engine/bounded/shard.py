"""Rows in this process's memory, and the passes that the bounded search makes over them."""

import math

import numpy as np

from flatcart._engine.bounded.bins import MOST_BINS, TILE, Bins, encode, join_ranges
from flatcart._engine.bounded.histograms import sum_histograms
from flatcart._engine.bounded.probing import CHUNK, probe, share_windows
from flatcart._engine.bounded.records import FINER, Batch, Findings, Rows
from flatcart._engine.bounded.routing import (
    PIECE,
    Children,
    cut_pieces,
    make_children,
    merge_children,
    route,
    stitch,
)
from flatcart._engine.data import Targets, as_matrix
from flatcart._engine.jit.kernels import address_of
from flatcart._engine.memory import aligned_empty, with_room
from flatcart._engine.rules.records import Rules
from flatcart._engine.rules.summaries import describer
from flatcart._engine.sorting import make_sorter
from flatcart._engine.team import Team

_CACHED_FLOATS = 1 << 15  # of a histogram, filled in one pass over the rows
_NO_SORTER = make_sorter(0)


def make_findings(rules: Rules, targets: Targets, windows: np.ndarray) -> Findings:
    refines = windows["refines"]
    n_cells, n_refined = int(windows["count"][~refines].sum()), np.count_nonzero(refines)
    return Findings(
        np.zeros(len(windows), np.int64),
        np.empty(n_cells),
        targets.blank(n_cells),
        np.zeros((n_refined, FINER, rules.width)),
        np.full((n_refined, FINER), np.inf),
        np.full((n_refined, FINER), -np.inf),
    )


def encode_rows(
    rules: Rules,
    X: np.ndarray,
    targets: Targets,
    order: np.ndarray,
    bins: Bins,
    team: Team,
    transposes: bool = False,
) -> Rows:
    """The rows in `order` as one node. The ranges of their bins are those of this X alone."""
    matrix, codes = as_matrix(X), np.empty(X.shape, np.uint8)
    columns = np.empty((X.shape[1] * transposes, len(X)), np.uint8)

    def encode_some(_: int, claims: np.ndarray) -> Bins:
        own = bins._replace(lows=bins.lows.copy(), highs=bins.highs.copy())
        encode(claims, matrix, own, codes, columns, np.empty(TILE), np.empty(TILE, np.int64))
        return own

    bins = join_ranges(team.share(encode_some, 2 * X.size))
    return Rows(rules, bins, matrix, targets, codes, order, np.array([[0, len(order)]]), columns)


class Shard:
    """`rows` are those of `X`. Routing changes their `order` and `spans` in place."""

    def __init__(self, X: np.ndarray, rows: Rows, team: Team) -> None:
        self.X, self.rows, self.team = X, rows, team
        self._spare = np.empty_like(rows.order)
        self._groups: dict[int, np.ndarray] = {}

    def rows_of(self, node: int) -> np.ndarray:
        begin, end = self.rows.spans[node]
        return self.rows.order[begin:end]

    def _feature_groups(self, n_shares: int) -> np.ndarray:
        """Where groups of features start: at least `n_shares` of them, each fitting the cache."""
        if n_shares not in self._groups:
            offsets = self.rows.bins.offsets
            n_features = len(offsets) - 1
            n_passes = math.ceil(offsets[-1] * self.rows.rules.width / _CACHED_FLOATS)
            n_groups = n_shares * math.ceil(min(n_passes, n_features / 5) / n_shares)
            wide = np.flatnonzero(np.diff(offsets) > MOST_BINS + 1)
            even = np.arange(n_groups + 1) * n_features // n_groups
            self._groups[n_shares] = np.array(sorted({*even, *wide, *(wide + 1)}))
        return self._groups[n_shares]

    def histograms(self, batch: Batch) -> np.ndarray:
        """For each site, the histogram of the rows that its plan says to sum."""
        rows, plans, size = self.rows, batch.plans, self.team.size
        counts = plans["summed_count"] * (plans["summed_node"] >= 0)
        turns = np.argsort(-counts)[: np.count_nonzero(counts)]
        total = int(counts.sum())
        groups = self._feature_groups(min(size, math.ceil(size * counts[turns[0]] / total)))
        histograms = aligned_empty((len(plans), len(rows.bins.lows), rows.rules.width))
        flat = histograms.reshape(len(plans), -1)
        self.team.share(
            lambda _, claims: sum_histograms(
                claims,
                self.rows,
                plans,
                turns,
                batch.frames,
                groups,
                flat,
                np.empty(rows.rules.width),
            ),
            total * self.X.shape[1] // 2 + histograms.size // 8,
        )
        return histograms

    def probe(self, batch: Batch, windows: np.ndarray) -> Findings:
        rows, starts = self.rows, np.empty(len(windows) + 1, np.int64)
        starts = starts[: 1 + share_windows(windows, self.team.size, starts)]
        found, nodes = make_findings(rows.rules, rows.targets, windows), batch.sites["node"].copy()

        def probe_some(_: int, claims: np.ndarray) -> None:
            window_in = np.full(len(rows.bins.lows), -1, np.int32)
            hits = np.empty(2 * CHUNK + self.X.shape[1], np.int64)
            probe(claims, self.rows, nodes, batch.frames, starts, windows, found, window_in, hits)

        work = 4 * int(batch.sites["count"].sum()) + 20 * int(windows["count"].sum())
        self.team.share(probe_some, work, len(starts) - 1)
        return found

    def route(self, splits: np.ndarray, levels: np.ndarray) -> Children:
        self.rows = rows = self.rows._replace(
            spans=with_room(self.rows.spans, splits["left"][-1] + 2)
        )
        starts = np.empty(len(splits) + 1, np.int64)
        pieces = np.empty((len(splits) + len(rows.order) // PIECE, 3), np.int64)
        n_rows = cut_pieces(rows, splits, starts, pieces)
        pieces = pieces[: starts[-1]]
        parts, describe = make_children(rows.rules, len(pieces)), address_of(describer(rows.rules))

        def route_some(_: int, claims: np.ndarray) -> None:
            scratch = np.empty(len(rows.bins.lows), np.uint8), np.empty((3, PIECE), np.int32)
            route(claims, self.rows, splits, levels, pieces, parts, describe, _NO_SORTER, *scratch)

        self.team.share(route_some, 4 * n_rows)
        self.team.share(
            lambda _, claims: stitch(claims, rows, splits, starts, pieces, parts, self._spare),
            n_rows // 8,
        )
        children = make_children(rows.rules, len(splits))
        merge_children(rows.rules, parts, pieces[:, 0].copy(), children)
        return children
