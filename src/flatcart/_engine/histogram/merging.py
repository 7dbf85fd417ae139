"""Adding up what separate rows gave. A sum has the form of its parts, and can be added to again."""

import numpy as np

from flatcart._engine.data import join_targets
from flatcart._engine.histogram.records import Children, Findings, make_children
from flatcart._engine.jit.decorators import kernel
from flatcart._engine.jit.intrinsics import larger, smaller
from flatcart._engine.jit.views import Ints
from flatcart._engine.rulebook import Rulebook
from flatcart._engine.rules.criterion import call_merge
from flatcart._engine.rules.records import Rules


@kernel
def _merge(rules: Rules, merge: int, parts: Children, owners: Ints, total: Children) -> None:
    for part in range(len(owners)):
        owner = owners[part]
        for side in range(2):
            summary, other = total.summaries[owner, side], parts.summaries[part, side]
            added = call_merge(merge, rules, summary, other)
            total.losses[owner, side] += parts.losses[part, side] + added
        total.nearest[owner, 0] = larger(total.nearest[owner, 0], parts.nearest[part, 0])
        total.nearest[owner, 1] = smaller(total.nearest[owner, 1], parts.nearest[part, 1])


def merge_children(rulebook: Rulebook, parts: Children, owners: np.ndarray) -> Children:
    """Add each of `parts`, which are spoilt, to its owner's. The highest owner must come last."""
    total = make_children(rulebook.rules, int(owners[-1]) + 1)
    merge = call_merge.address_of(rulebook.bucket_callbacks().merge)
    _merge(rulebook.rules, merge, parts, np.ascontiguousarray(owners), total)
    return total


def add_children(parts: list[Children], rulebook: Rulebook) -> Children:
    owners = np.tile(np.arange(len(parts[0].losses), dtype=np.int64), len(parts))
    return merge_children(
        rulebook, Children(*map(np.concatenate, zip(*parts, strict=True))), owners
    )


def add_histograms(parts: list[np.ndarray]) -> np.ndarray:
    total = parts[0] + parts[1]
    for part in parts[2:]:
        total += part
    return total


def _runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The positions in all of these runs, one run after the other."""
    positions = np.repeat(starts - lengths.cumsum() + lengths, lengths)
    positions += np.arange(len(positions))
    return positions


def close_gaps(found: Findings, intervals: np.ndarray) -> Findings:
    """Drop the room that was left for the cells of other rows."""
    cells = _runs(intervals["slot"], found.filled)
    return found._replace(values=found.values.take(cells), targets=found.targets.take(cells))


def add_findings(parts: list[Findings]) -> Findings:
    """The parts have no gaps. Each interval's cells come together, in the order of the parts."""
    filled = np.stack([part.filled for part in parts])
    starts = filled.cumsum().reshape(filled.shape) - filled
    cells = _runs(starts.T.ravel(), filled.T.ravel())
    return Findings(
        filled=filled.sum(axis=0),
        values=np.concatenate([part.values for part in parts]).take(cells),
        targets=join_targets([part.targets for part in parts]).take(cells),
        buckets=add_histograms([part.buckets for part in parts]),
        lows=np.minimum.reduce([part.lows for part in parts]),
        highs=np.maximum.reduce([part.highs for part in parts]),
    )
