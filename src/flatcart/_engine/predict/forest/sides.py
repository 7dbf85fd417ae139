"""Which way a row of the block goes at a split."""

from typing import NamedTuple

import numpy as np

from flatcart._engine.data import dense_cell
from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import load, smaller, view_as
from flatcart._engine.jit.structs import Byte, Float32, Int32
from flatcart._engine.jit.views import Indices
from flatcart._engine.predict.forest.job import Job
from flatcart._engine.predict.forest.links import (
    BOUND,
    COLUMN,
    HAS_LIST,
    HAS_SET,
    HAS_WIDE_SET,
    MISSING_RIGHT,
    SET_SIZE,
    SPLIT_WORDS,
)
from flatcart._engine.predict.level_sets import has_bit
from flatcart._engine.predict.picks import SIGN_BIT
from flatcart._engine.predict.plain import is_listed
from flatcart._engine.thresholds import printed

_MAGNITUDE = SIGN_BIT - 1
# What a walk must allow for. Each is the bits of a split's kind that then matter.
NUMBERS, GAPS, ANYTHING = 0, MISSING_RIGHT, MISSING_RIGHT | HAS_SET | HAS_WIDE_SET | HAS_LIST


class Question(NamedTuple):
    """What a split asks of a row."""

    kind: Byte
    column: Int32
    bound: Float32
    word: Int32  # the bits of the bound, or what stands for the levels
    sets: Indices


@inlined
def question_at(job: Job, split: int) -> Question:
    words = job.splits.words[split * SPLIT_WORDS :]
    return Question(
        kind=job.splits.kinds[split],
        column=words[COLUMN],
        bound=view_as(words, np.float32)[BOUND],
        word=words[BOUND],
        sets=job.splits.sets,
    )


@inlined
def cell(row_address: int, column: int) -> Float32:
    return load(row_address + 4 * column, np.float32)


@inlined
def answer(question: Question, row_address: int, expected: int) -> tuple[bool, bool]:
    """Whether the row goes right, and whether that is unsure. `expected` must be a constant."""
    x, bound, kind = cell(row_address, question.column), question.bound, question.kind & expected
    if expected == NUMBERS:
        return not x < bound, not ((x < bound) | (x > bound))  # one comparison serves both
    missing_right, has_set = kind & MISSING_RIGHT != 0, kind & HAS_SET != 0
    if kind & HAS_WIDE_SET:
        wide_set = question.sets[question.word :]
        return has_bit(wide_set[1:], wide_set[0], x) != missing_right, False
    code = int(smaller(abs(x), SET_SIZE))  # NaN too gets the bit that is never set
    is_in_set = ((question.word >> code) & 1 != 0) & (x == code)
    is_above = (not x <= bound) if missing_right else x > bound
    goes_right = (has_set & (is_in_set != missing_right)) | ((not has_set) & is_above)
    # `x == bound` would branch on NaN. To be unsure of `-bound` too does no harm.
    may_tie = (load(row_address + 4 * question.column, np.int32) ^ question.word) & _MAGNITUDE == 0
    return goes_right, (may_tie & (not has_set)) | (kind & HAS_LIST != 0)


@helper
def goes_right_exactly(job: Job, split: int, row: int) -> bool:
    """From X itself, for a value that equals the bound or a split that has a list."""
    splits, sparse, x = job.splits, job.sparse, 0.0
    feature = splits.features[splits.words[split * SPLIT_WORDS + COLUMN]]
    if len(sparse.starts):
        for at in range(sparse.starts[row], sparse.starts[row + 1]):
            if sparse.indices[at] == feature:
                x = sparse.values[at]
    else:
        x = dense_cell(job.X, row, feature)
    if splits.kinds[split] & HAS_LIST:
        header = splits.words[split * SPLIT_WORDS + BOUND]
        levels = splits.sets[header + 1 : header + 1 - splits.sets[header]]
        return is_listed(x, levels) != (splits.kinds[split] & MISSING_RIGHT != 0)
    return (printed(x) if job.as_printed else x) > splits.threshold[split]
