"""The levels of categorical splits, packed so that a walk finds a code in one step.

Each set has a header, and then its words. A positive header is the *limit* of a bit set, which is
above all its codes; the bit at the limit exists, unset. Where bits would dwarf the list of levels,
the header is minus its length, and the list follows. Word 0 is zero, and belongs to no set.
"""

import numpy as np

from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.views import Indices, Ints
from flatcart._engine.problem import UNLIMITED

_WORD_BITS = 32
_BITS_A_LEVEL, _MOST_BITS = 4 * _WORD_BITS, 2**24  # float32 must hold a limit exactly


def pack_sets(levels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The words, and where each header is. Each set has the next `counts` of the levels."""
    counts = counts.astype(np.int64)
    limits = levels[counts.cumsum() - 1].astype(np.int64) + 1
    has_bits = limits <= np.minimum(_BITS_A_LEVEL * (counts + 2), _MOST_BITS)
    sizes = 1 + np.where(has_bits, limits // _WORD_BITS + 1, counts)
    headers = 1 + sizes.cumsum() - sizes
    if (n_words := 1 + int(sizes.sum())) > UNLIMITED:  # 32 bits must address every word
        raise ValueError(f"The sets of levels take {n_words:,} words; the limit is {UNLIMITED:,}.")
    words = np.zeros(n_words, np.int32)
    words[headers] = np.where(has_bits, limits, -counts)
    _fill_sets(levels.astype(np.int32), counts, headers, words)
    return words, headers


@kernel
def _fill_sets(levels: Indices, counts: Ints, headers: Ints, words: Indices) -> None:
    first = 0
    for number in range(len(counts)):
        has_bits, out = words[headers[number]] > 0, words[headers[number] + 1 :]
        for at in range(counts[number]):
            code = levels[first + at]
            if has_bits:
                out[code >> 5] |= 1 << (code & 31)
            else:
                out[at] = code
        first += counts[number]


@inlined
def has_bit(bits: Indices, limit: float, x: float) -> bool:
    """Whether `x` is a code of the bit set."""
    code = int(abs(x) if abs(x) < limit else limit)  # NaN becomes `limit`
    return ((bits[code >> 5] >> (code & 31)) & 1 != 0) & (x == code)
