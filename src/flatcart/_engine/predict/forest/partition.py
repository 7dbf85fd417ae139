"""Takes many rows down the top of a tree as a fit does: each split parts all that reach it.

A split is then read once and not once for each row, so a step costs half as much as a lane's.
"""

from typing import NamedTuple

from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import copy, rarely
from flatcart._engine.jit.views import Ints
from flatcart._engine.predict.forest.job import Job, Lanes
from flatcart._engine.predict.forest.links import LEFT, MISSING_RIGHT, RIGHT, SPLIT_WORDS
from flatcart._engine.predict.forest.sides import (
    ANYTHING,
    GAPS,
    NUMBERS,
    Question,
    answer,
    question_at,
)

_FEWEST_ROWS = 24  # to leave a loop over fewer costs more than it saves
_NOT_PARTED = -1


class NodeRows(NamedTuple):
    """The rows that reach one split. Their cells lie at `origin + row * stride`."""

    rows: Ints
    spare: Ints
    origin: int
    stride: int


@inlined
def _part(question: Question, node: NodeRows, expected: int) -> int:
    """Move the rows that go left to the front and count them, unless one is unsure."""
    rows, spare, origin, stride = node
    n_left = n_right = 0
    for at in range(len(rows)):
        row = rows[at]
        goes_right, is_unsure = answer(question, origin + row * stride, expected)
        if rarely(is_unsure):
            break
        rows[n_left] = spare[n_right] = row
        n_left += not goes_right
        n_right = at + 1 - n_left
    copy(rows[n_left:], spare[:n_right])
    return n_left if n_left + n_right == len(rows) else _NOT_PARTED


@inlined
def _part_by_kind(question: Question, node: NodeRows, has_gaps: bool) -> int:
    """Three calls, so that each is compiled for its constant."""
    if question.kind & ~MISSING_RIGHT:
        return _part(question, node, ANYTHING)
    return _part(question, node, GAPS) if has_gaps else _part(question, node, NUMBERS)


@helper
def partition_lanes(job: Job, lanes: Lanes, origin: int, stride: int, has_gaps: bool) -> None:
    """Reorder the rows of lanes that are all at one split, and move their links down.

    Their `cells` are overwritten. Until a node's lanes are done, only the first has its link, and
    an entry in `ends`.
    """
    links, ends, begin = lanes.links, lanes.active, 0
    ends[0] = len(links)
    while begin < len(links):
        link, end, n_left = links[begin], ends[begin], _NOT_PARTED
        if link >= 0 and end - begin >= _FEWEST_ROWS:
            node = NodeRows(
                rows=lanes.rows[begin:end], spare=lanes.cells, origin=origin, stride=stride
            )
            n_left = _part_by_kind(question_at(job, link), node, has_gaps)
        if n_left == _NOT_PARTED:
            for lane in range(begin, end):
                links[lane] = link
            begin = end
            continue
        words, middle = job.splits.words[link * SPLIT_WORDS :], begin + n_left
        links[begin], ends[begin] = words[LEFT], middle
        if middle < end:  # the right child replaces a left one that is empty
            links[middle], ends[middle] = words[RIGHT], end
