"""Rows in this process's memory, and the passes that the histogram search makes over them."""

import math

import numpy as np

from flatcart._engine.data import Targets
from flatcart._engine.histogram import probing, routing, summing
from flatcart._engine.histogram.bins import MOST_BINS
from flatcart._engine.histogram.encoding import Binned
from flatcart._engine.histogram.merging import merge_children
from flatcart._engine.histogram.pieces import cut_pieces
from flatcart._engine.histogram.records import (
    Batch,
    Children,
    Findings,
    Rows,
    Split,
    make_children,
)
from flatcart._engine.jit.views import NO_INDICES
from flatcart._engine.memory import aligned_empty, with_room
from flatcart._engine.rulebook import Rulebook
from flatcart._engine.rules.criterion import call_describe
from flatcart._engine.team import Team

_CACHED_FLOATS = 1 << 15  # of a histogram, filled in one pass over the rows
_LEAST_GROUP = 5  # features; for fewer, reading the rows again costs more than the cache saves
# A piece has a histogram of its own, which takes as long to clear and add as a few rows to sum.
_LEAST_PIECE_ROWS, _PIECE_ROWS_A_FLOAT = 1 << 15, 32
_SPARE_BYTES = 16 << 20
_ROUTING_COST, _READING_COST = 4, 8  # nanoseconds a row


class LocalRows:
    """A `RowStore`. Routing changes its `order` and `spans` in place."""

    def __init__(
        self,
        rulebook: Rulebook,
        table: Binned,
        targets: Targets,
        order: np.ndarray,
        team: Team,
        spans: np.ndarray | None = None,
    ) -> None:
        """Without `spans`, all of `order` is the root."""
        if spans is None:
            spans = np.array([[0, len(order)]], np.int64)
        self.rows = Rows(
            rules=rulebook.rules, table=table, targets=targets, order=order, spans=spans
        )
        self.bins, self._rulebook, self._team = table.bins, rulebook, team
        self._parted = np.empty_like(order)
        self._spares = np.empty((0, 0))
        n_floats = len(self.bins.lows) * rulebook.rules.width
        self._piece_rows = max(
            _LEAST_PIECE_ROWS,
            _PIECE_ROWS_A_FLOAT * n_floats // table.X.shape[1],
            len(order) * 8 * n_floats // _SPARE_BYTES,
        )
        self._groups: dict[int, np.ndarray] = {}

    def rows_of(self, node: int) -> np.ndarray:
        begin, end = self.rows.spans[node].tolist()
        return self.rows.order[begin:end]

    def _feature_groups(self, n_shares: int) -> np.ndarray:
        """Where groups of features start: at least `n_shares` of them, each fitting the cache."""
        if n_shares not in self._groups:
            offsets = self.bins.offsets
            n_features = len(offsets) - 1
            n_passes = math.ceil(offsets[-1] * self.rows.rules.width / _CACHED_FLOATS)
            n_groups = n_shares * math.ceil(min(n_passes, n_features / _LEAST_GROUP) / n_shares)
            wide = np.flatnonzero(np.diff(offsets) > MOST_BINS + 1)
            even = np.arange(n_groups + 1, dtype=np.int64) * n_features // n_groups
            self._groups[n_shares] = np.array(sorted({*even, *wide, *(wide + 1)}), np.int64)
        return self._groups[n_shares]

    def histograms(self, batch: Batch) -> np.ndarray:
        rows, plans, team = self.rows, batch.plans, self._team
        n_features, n_floats = rows.table.X.shape[1], len(self.bins.lows) * rows.rules.width
        pieces, n_spares = cut_pieces(rows, plans["summed_node"], self._piece_rows)
        turns, n_rows = (-pieces.sizes).argsort(), int(pieces.sizes.sum())
        # Pieces that are too few for the threads are shared by feature as well.
        n_shares = round(team.size * int(pieces.sizes[turns[0]]) / (n_rows + 1))
        if len(self._spares) < n_spares:
            self._spares = aligned_empty((n_spares, n_floats))
        histograms = aligned_empty((len(plans), len(self.bins.lows), rows.rules.width))
        job = summing.Summing(
            pieces=pieces,
            turns=turns,
            groups=self._feature_groups(max(n_shares, 1)),
            centres=batch.centres,
            histograms=histograms.reshape(len(plans), n_floats),
            spares=self._spares,
        )
        team.share(
            lambda _, claims: summing.sum_pieces(claims, rows, job, np.empty(rows.rules.width)),
            n_items=len(turns) * (len(job.groups) - 1),
            work=n_rows * (_READING_COST + n_features // 2) + histograms.size // 8,
        )
        if n_spares:
            n_slices = -(-n_floats // summing.SLICE)
            team.share(lambda _, c: summing.add_spares(c, job), n_slices, n_spares * n_floats // 2)
        return histograms

    def probe(self, batch: Batch, intervals: np.ndarray) -> Findings:
        rows, (runs, costs) = self.rows, np.empty((2, len(intervals) + 1), np.int64)
        costs = costs[: probing.cut_runs(batch, intervals, self._team.size, runs, costs)]
        found = probing.make_findings(rows.rules, rows.targets, intervals)
        turns = (-costs).argsort()

        def probe_runs(_: int, claims: np.ndarray) -> np.ndarray:
            """Counts the cells on its own, since threads that share a cache line wait for it."""
            own = found._replace(filled=found.filled.copy())
            job = probing.Probe(batch=batch, intervals=intervals, runs=runs, turns=turns, found=own)
            prober = probing.make_prober(len(self.bins.lows), rows.table.X.shape[1])
            probing.probe_runs(claims, rows, job, prober)
            return own.filled

        filled = self._team.share(probe_runs, len(costs), int(costs.sum()))
        return found._replace(filled=np.add.reduce(filled))

    def describe_root(self) -> Children:
        job = self._part(np.zeros(1, np.int64), np.empty(0, Split.dtype), NO_INDICES)
        return merge_children(self._rulebook, job.halves, job.pieces.all["owner"])

    def route(self, splits: np.ndarray, levels: np.ndarray) -> Children:
        spans = with_room(self.rows.spans, splits["left"][-1] + 2)
        self.rows = rows = self.rows._replace(spans=spans)
        job = self._part(splits["node"], splits, levels)
        routing.place_children(rows, job)
        n_pieces = len(job.pieces.all)
        self._team.share(
            lambda _, claims: routing.gather_halves(claims, rows, job),
            n_items=n_pieces,
            work=n_pieces * routing.PIECE_ROWS // 4,
        )
        return merge_children(self._rulebook, job.halves, job.pieces.all["owner"])

    def _part(self, nodes: np.ndarray, splits: np.ndarray, levels: np.ndarray) -> routing.Routing:
        rows = self.rows
        pieces, _ = cut_pieces(rows, nodes, routing.PIECE_ROWS)
        job = routing.Routing(
            splits=splits,
            levels=levels,
            pieces=pieces,
            parted=self._parted,
            halves=make_children(rows.rules, len(pieces.all)),
            destinations=np.empty((len(pieces.all), 2), np.int64),
            describe=call_describe.address_of(self._rulebook.criterion.describe),
        )

        def part_pieces(_: int, claims: np.ndarray) -> None:
            routing.part_pieces(claims, rows, job, routing.make_router(len(self.bins.lows)))

        self._team.share(part_pieces, len(pieces.all), _ROUTING_COST * int(pieces.sizes.sum()))
        return job
