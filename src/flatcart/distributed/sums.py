"""Adding up what the blocks found. A sum has the form of its parts, and can be added to again."""

import numpy as np

from flatcart._engine.bounded.records import Findings
from flatcart._engine.bounded.routing import Children, make_children, merge_children
from flatcart._engine.data import Targets
from flatcart._engine.rules.records import Rules


def add_histograms(parts: list[np.ndarray]) -> np.ndarray:
    total = parts[0] + parts[1]
    for part in parts[2:]:
        total += part
    return total


def add_children(parts: list[Children], rules: Rules) -> Children:
    n_splits = len(parts[0].losses)
    total, owners = make_children(rules, n_splits), np.tile(np.arange(n_splits), len(parts))
    merge_children(rules, Children(*map(np.concatenate, zip(*parts, strict=True))), owners, total)
    return total


def runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The positions in all of these runs, one run after the other."""
    positions = np.repeat(starts - lengths.cumsum() + lengths, lengths)
    positions += np.arange(len(positions))
    return positions


def close_gaps(found: Findings, windows: np.ndarray) -> Findings:
    """Drop the room that was left for the cells of other blocks."""
    cells = runs(windows["slot"], found.filled)
    return found._replace(values=found.values.take(cells), targets=found.targets.take(cells))


def add_findings(parts: list[Findings]) -> Findings:
    """The parts have no gaps. Each window's cells come together, in the order of the parts."""
    filled = np.stack([part.filled for part in parts])
    starts = filled.cumsum().reshape(filled.shape) - filled
    cells = runs(starts.T.ravel(), filled.T.ravel())
    return Findings(
        filled.sum(axis=0),
        np.concatenate([part.values for part in parts]).take(cells),
        join_targets([part.targets for part in parts]).take(cells),
        add_histograms([part.buckets for part in parts]),
        np.minimum.reduce([part.lows for part in parts]),
        np.maximum.reduce([part.highs for part in parts]),
    )


def join_targets(parts: list[Targets]) -> Targets:
    return Targets(*map(np.concatenate, zip(*parts, strict=True)))
