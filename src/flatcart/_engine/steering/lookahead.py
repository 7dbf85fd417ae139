"""Each node tries several candidate splits, and keeps the one whose greedy completion is best.

The greedy split is always a candidate, and the winner is no worse than it. So by induction the
whole tree is no worse than the greedy one.
"""

from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from flatcart._engine.best_first import first_splits, keep_best_first
from flatcart._engine.problem import Split
from flatcart._engine.progress import Progress
from flatcart._engine.rules.choice import TIE
from flatcart._engine.steering.branch import Branch, split_of
from flatcart._engine.steering.judging import judge
from flatcart._engine.subtrees import Subtree
from flatcart._engine.team import Team

_BATCH_CELLS = 1 << 23  # of the branches that are in hand together, which bounds their memory
_CELL_COST = 2  # nanoseconds to take a cell down one depth


class Task(NamedTuple):
    branch: Branch
    max_leaves: int  # 0 for any number


class _Trial(NamedTuple):
    split: Split
    completion: Subtree
    cost: float
    errors: float
    n_leaves: int
    n_left_leaves: int


def look_ahead(tasks: list[Task], team: Team, progress: Progress) -> None:
    """Settle each branch with the best subtree that is found. One without a split stays a leaf."""
    pending = list(tasks)
    with Team(1, within=team) as alone:
        while pending:
            pending += _split_batch(_take_batch(pending), team, alone, progress)


def _split_batch(batch: list[Task], team: Team, alone: Team, progress: Progress) -> list[Task]:
    """Returns the next tasks. A thread of the `team` does its own items `alone`."""
    work = _CELL_COST * sum(task.branch.n_cells * task.branch.depth_left for task in batch)
    if len(batch) == 1:
        proposals = [_propose(team, batch[0])]
    else:
        proposals = team.map(partial(_propose, alone), batch, work)
    items = [(task, split, split is splits[0]) for task, splits in proposals for split in splits]
    trials = iter(team.map(lambda item: _try(alone, *item), items, work * len(items)))
    children = []
    for task, splits in proposals:
        if legal := [trial for trial in islice(trials, len(splits)) if trial]:
            children += _keep(task, _best(legal), team, progress)
    return children


def _take_batch(pending: list[Task]) -> list[Task]:
    """The largest first, so that the threads end together."""
    batch = [pending.pop()]
    n_cells = batch[0].branch.n_cells
    while pending and (n_cells := n_cells + pending[-1].branch.n_cells) <= _BATCH_CELLS:
        batch.append(pending.pop())
    return sorted(batch, key=lambda task: -task.branch.n_cells)


def _propose(team: Team, task: Task) -> tuple[Task, list[Split]]:
    """The task, ready for trials, and its candidates, of which the greedy one is the first.

    Half are the splits of the node's best-first tree, which show what will be asked further down.
    The others are each the best of a feature, which greed may never come to.
    """
    if task.branch.depth_left < 1 or task.max_leaves == 1:
        return task, []
    branch, rules = task.branch.for_many_completions(team), task.branch.rulebook.rules
    has_choice = branch.depth_left > 1 and task.max_leaves != 2
    n_wanted = min(branch.rulebook.settings.lookahead, branch.n_cells) if has_choice else 1
    # A completion would count the whole gain of a feature whose levels fit noise.
    is_trusted = rules.n_levels <= rules.discount_levels_above
    of_features = branch.best_splits(np.flatnonzero(is_trusted), n_wanted, team)

    n_asked = max(n_wanted // 2 + 1, n_wanted - len(of_features[1:]))
    tree = branch.complete(n_asked, n_asked + 1, team)
    asked = [split_of(part.nodes[at], part.levels) for part, at in first_splits(tree, n_asked)]
    others = [split for split in asked[1:] + of_features if is_trusted[split.feature]]
    candidates = list(dict.fromkeys(asked[:1] + others))[:n_wanted] if asked else []
    return task._replace(branch=branch), candidates


def _try(team: Team, task: Task, split: Split, is_greedy: bool) -> _Trial | None:
    outcome = task.branch.complete_below(split, task.max_leaves, team)
    if outcome is None or not (outcome.is_legal or is_greedy):
        return None
    if task.max_leaves:
        keep_best_first(outcome.subtree, task.max_leaves)
    whole, left = judge(outcome.subtree, task.branch.rulebook)[:2].tolist()
    (cost, errors, n_leaves), (_, _, n_left_leaves) = whole, left
    return _Trial(split, outcome.subtree, cost, errors, n_leaves, n_left_leaves)


def _best(trials: list[_Trial]) -> _Trial:
    """Of those no worse than the first in cost and in errors, the least in their sum.

    Ties go to the fewest leaves, and then to the earliest.
    """
    greedy = trials[0]
    slack = TIE * float(greedy.completion.nodes["loss"][0])
    no_worse = [
        trial
        for trial in trials
        if trial.cost <= greedy.cost + slack and trial.errors <= greedy.errors + slack
    ]
    least = min(trial.cost + trial.errors for trial in no_worse)
    tied = [trial for trial in no_worse if trial.cost + trial.errors <= least + slack]
    return min(tied, key=lambda trial: trial.n_leaves)


def _keep(task: Task, trial: _Trial, team: Team, progress: Progress) -> list[Task]:
    """Settle the branch. Returns the children that still have a choice."""
    branch = task.branch
    outcome = branch.part(trial.split, team) if branch.depth_left > 2 else None
    if outcome is None:
        branch.settle(trial.completion)
        progress.add_finished(branch.rows.n_rows)
        return []
    branch.settle(outcome.subtree)
    progress.add_searched(branch.rows.n_rows)
    shares = [trial.n_left_leaves, trial.n_leaves - trial.n_left_leaves]
    return list(map(Task, outcome.children, shares if task.max_leaves else [0, 0]))
