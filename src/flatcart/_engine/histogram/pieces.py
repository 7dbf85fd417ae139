"""Cutting nodes into pieces of rows for threads to claim.

Where the cuts fall never depends on the number of threads, and the pieces' sums are added in order.
So neither do the results.
"""

from typing import Annotated, NamedTuple

import numpy as np

from flatcart._engine.histogram.records import BEGIN, END, NO_NODE, Rows
from flatcart._engine.jit.decorators import kernel
from flatcart._engine.jit.intrinsics import larger, smaller
from flatcart._engine.jit.structs import Record, struct
from flatcart._engine.jit.views import Ints, Ints2

FIRST = -1


class Piece(Record):
    owner: int  # the node's position in the list that was cut
    begin: int  # in the order of the rows
    end: int
    spare: int  # counts the pieces that are not their owner's first; `FIRST` for those


@struct
class Pieces(NamedTuple):
    all: Annotated[np.ndarray, Piece.view()]
    starts: Ints  # where each owner's begin, and the last one's end
    sizes: Ints


@kernel
def _cut(spans: Ints2, nodes: Ints, size: int, pieces: Pieces) -> int:
    n_pieces = n_spares = pieces.starts[0] = 0
    for owner in range(len(nodes)):
        if nodes[owner] != NO_NODE:
            begin, end = spans[nodes[owner], BEGIN], spans[nodes[owner], END]
            for first in range(begin, larger(end, begin + 1), size):
                piece = pieces.all[n_pieces]
                piece.owner, piece.begin, piece.end = owner, first, smaller(first + size, end)
                piece.spare = FIRST if first == begin else n_spares
                pieces.sizes[n_pieces] = piece.end - first
                n_spares += first != begin
                n_pieces += 1
        pieces.starts[owner + 1] = n_pieces
    return n_spares


def cut_pieces(rows: Rows, nodes: np.ndarray, size: int) -> tuple[Pieces, int]:
    """At least one piece of each node but `NO_NODE`, and the number of spares."""
    most = len(nodes) + len(rows.order) * 2 // size  # a node may be listed twice
    every, sizes = np.empty(most, Piece.dtype), np.empty(most, np.int64)
    starts = np.empty(len(nodes) + 1, np.int64)
    n_spares = _cut(rows.spans, nodes.copy(), size, Pieces(all=every, starts=starts, sizes=sizes))
    return Pieces(all=every[: starts[-1]], starts=starts, sizes=sizes[: starts[-1]]), n_spares
