"""Place a tree's boxes side by side, as close as they go without touching."""

import numpy as np


def spread(parents: list[int], widths: list[float], gap: float) -> np.ndarray:
    """The centre of each box across the tree. Boxes are in preorder, and the root's parent is -1.

    Each subtree has an outline: its least and greatest reach at each level, from its own root.
    Two siblings are pushed apart until their outlines clear, and their parent sits midway.
    """
    children: list[list[int]] = [[] for _ in parents]
    for box, parent in enumerate(parents[1:], start=1):
        children[parent].append(box)

    offsets = np.zeros(len(parents))
    outlines: dict[int, np.ndarray] = {}
    for box in reversed(range(len(parents))):
        own = np.array([[-widths[box] / 2, widths[box] / 2]])
        if not children[box]:
            outlines[box] = own
            continue
        first, second = children[box]
        left, right = outlines.pop(first), outlines.pop(second)
        shared = min(len(left), len(right))
        half = ((left[:shared, 1] - right[:shared, 0]).max() + gap) / 2
        offsets[first], offsets[second] = -half, half
        left, right = left - half, right + half
        both = np.column_stack([left[:shared, 0], right[:shared, 1]])
        outlines[box] = np.vstack([own, both, left[shared:], right[shared:]])

    for box, parent in enumerate(parents[1:], start=1):
        offsets[box] += offsets[parent]
    return offsets
