"""Random numbers. Each is a hash of a node's key, so the order in which nodes grow is free."""

from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import shift_right
from flatcart._engine.jit.views import Indices
from flatcart._engine.rules.records import OpenNode

CHILD, PRIORITY, FEATURE, THRESHOLD, SIDE, ROW = range(6)  # what a draw is for
_MOST_PURPOSES = 8
DRAW_LIMIT = 2.0**63

# The constants of SplitMix64, as signed integers.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
_FIRST_MIXER, _SECOND_MIXER = 0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64


@inlined
def draw(key: int, purpose: int, index: int) -> int:
    """An integer from 0 up to `DRAW_LIMIT`."""
    bits = key + (_MOST_PURPOSES * index + purpose + 1) * _INCREMENT
    bits = (bits ^ shift_right(bits, 30)) * _FIRST_MIXER
    bits = (bits ^ shift_right(bits, 27)) * _SECOND_MIXER
    return shift_right(bits ^ shift_right(bits, 31), 1)


@helper
def draw_feature(node: OpenNode, features: Indices, n_drawn: int) -> int:
    """One step of a shuffle: move the node's next feature to `features[n_drawn]`.

    `features` must start as 0, 1, 2 and so on.
    """
    place = n_drawn + draw(node.key, FEATURE, n_drawn) % (len(features) - n_drawn)
    features[n_drawn], features[place] = features[place], features[n_drawn]
    return features[n_drawn]


@helper
def undo_draws(features: Indices, n_drawn: int) -> None:
    """Any place further on that the draws changed is the home of a feature that they took."""
    for turn in range(n_drawn):
        feature, features[turn] = features[turn], turn
        if feature >= n_drawn:
            features[feature] = feature
