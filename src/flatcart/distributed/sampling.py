"""A random sample of the rows, brought to the client."""

import numpy as np

from flatcart._engine import Dataset, blocks
from flatcart.distributed.store import OnBlock, RemoteTable
from flatcart.distributed.workers import task


def fetch_sample(
    table: RemoteTable, spans: list[np.ndarray], hollow: Dataset, size: int
) -> Dataset:
    """At most `size` rows, in the order of the table. `spans` and `hollow` come from `read`."""
    runs = np.concatenate(spans)
    run_ends = np.cumsum(runs[:, 1] - runs[:, 0])  # as the blocks lie end to end
    n_rows = int(run_ends[-1])
    chosen = np.sort(np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False))
    run = run_ends.searchsorted(chosen, "right")
    order = np.argsort(runs[run, 1] - (run_ends[run] - chosen))

    starts = np.cumsum([0, *(np.diff(own).sum() for own in spans[:-1])])
    shares = np.split(chosen, chosen.searchsorted(starts[1:]))
    tasks = [
        task(OnBlock(_take), block, rows=share - start)
        for block, share, start in zip(table.blocks, shares, starts, strict=True)
    ]
    Xs, ys, weights = zip(*table.workers.fetch(tasks), strict=True)
    weight = None if weights[0] is None else np.concatenate(weights)[order]
    return hollow._replace(X=np.concatenate(Xs)[order], y=np.concatenate(ys)[order], weight=weight)


def _take(
    block: blocks.Block, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    return block.table.X[rows], block.y[rows], None if block.weight is None else block.weight[rows]
