"""Growing a tree below its forced splits, greedily or with lookahead."""

import numpy as np

from flatcart._engine.best_first import keep_best_first
from flatcart._engine.problem import Split
from flatcart._engine.progress import Progress
from flatcart._engine.steering.branch import Branch
from flatcart._engine.steering.judging import judge
from flatcart._engine.steering.lookahead import Task, look_ahead
from flatcart._engine.subtrees import Subtree
from flatcart._engine.table import LocalTrainingSet
from flatcart._engine.team import Team
from flatcart._engine.thresholds import float32_thresholds


def steer(
    rows: LocalTrainingSet, root: np.ndarray, path_gains: np.ndarray, team: Team, progress: Progress
) -> Subtree:
    """In the place of `grow_subtree`, for a table that is reused."""
    rulebook, holder = rows.rulebook, Subtree()  # a parent for the root
    settings, max_leaves = rulebook.settings, rulebook.max_leaves
    rows.prepare(team)
    ends = _follow(Branch(rows, root, holder, 0), settings.forced_splits, team)
    if not settings.lookahead:
        for end in ends:
            end.settle(end.complete(end.depth_left, max_leaves, team, progress))
        return holder.grafts[0]

    shares = [0] * len(ends)
    if max_leaves:  # each end gets the leaves that greedy growth gives it
        for end in ends:
            end.settle(end.complete(end.depth_left, max_leaves, team))
        keep_best_first(holder.grafts[0], max_leaves)
        shares = [judge(end.subtree(), rulebook)["n_leaves"].item(0) for end in ends]
    look_ahead(list(map(Task, ends, shares)), team, progress)
    return holder.grafts.get(0) or ends[0].complete(0, max_leaves, team)  # a lone leaf


def _follow(root: Branch, forced: Split | None, team: Team) -> list[Branch]:
    """Make the forced splits, and return the branches below them."""
    ends, pending = [], [(root, forced)]
    while pending:
        branch, split = pending.pop()
        if split is None:
            ends.append(branch)
            continue
        top, children = _force(branch, split, team)
        branch.settle(top)
        pending += zip(children, (split.left, split.right), strict=True)
    return ends


def _force(branch: Branch, forced: Split, team: Team) -> tuple[Subtree, list[Branch]]:
    """The one split, whatever the limits say."""
    outcomes = filter(None, (branch.part(split, team) for split in _readings(branch, forced, team)))
    best = min(outcomes, key=lambda outcome: outcome.subtree.nodes["loss"][1:].sum(), default=None)
    if best is None:
        fault = "sends them all one way"
        if forced.threshold is None and not forced.levels:
            fault = "finds no legal split in that column, or their targets are all alike"
        raise ValueError(f"{forced.name} is reached by {branch.rows.n_rows:,} rows, and {fault}.")
    top = best.subtree
    if forced.threshold is not None:
        top.nodes["below"][0] = top.nodes["above"][0] = forced.threshold
    if forced.missing_left is not None:
        top.nodes["missing_left"][0] = forced.missing_left
    return top, best.children


def _readings(branch: Branch, forced: Split, team: Team) -> list[Split]:
    """The complete splits that it could mean."""
    splits = [forced]
    if forced.threshold is None and not forced.levels:
        splits = branch.best_splits(np.array([forced.feature]), 1, team)
        if forced.missing_left is None:
            return splits
    elif forced.threshold is not None and branch.rulebook.rules.is_float32:
        splits = [forced._replace(threshold=float32_thresholds(np.array([forced.threshold]))[0])]
    sides = (False, True) if forced.missing_left is None else (forced.missing_left,)
    return [split._replace(missing_left=side) for split in splits for side in sides]
