"""Which partitions make a block.

Each block costs a task and a set of histograms in every round, and each round waits for the worker
with the most rows. So blocks are as few, and workers as even, as memory and threads allow.
"""

import math

import numpy as np


def group_partitions(
    lengths: list[int], homes: list[str], most_rows: int, n_threads: int
) -> list[list[int]]:
    """Groups of partitions that have rows, mostly of one home, with about `most_rows` at most."""
    by_home: dict[str, list[int]] = {}
    for part in np.flatnonzero(lengths).tolist():
        by_home.setdefault(homes[part], []).append(part)
    shares = list(by_home.values())
    _even_out(shares, lengths)
    own_threads, groups = math.ceil(n_threads / len(shares)), []
    for parts in shares:
        sizes = np.array([lengths[part] for part in parts])
        n_blocks = own_threads * math.ceil(sizes.sum() / max(most_rows, 1) / own_threads)
        turns = (sizes.cumsum() - sizes / 2) * n_blocks // sizes.sum()
        groups += [np.compress(turns == turn, parts).tolist() for turn in np.unique(turns)]
    return groups


def _even_out(shares: list[list[int]], lengths: list[int]) -> None:
    """Move partitions from the largest share to the smallest while that clearly helps."""
    loads = np.array([sum(lengths[part] for part in parts) for parts in shares])
    while loads.max() > 1.1 * loads.mean():
        most, least = loads.argmax(), loads.argmin()
        n_rows = lengths[shares[most][-1]]
        if loads[least] + n_rows >= loads[most]:
            return
        shares[least].append(shares[most].pop())
        loads[[most, least]] += -n_rows, n_rows
