"""From a checked problem and a plan to a fitted forest."""

from functools import partial

import numpy as np

from flatcart._engine import Bootstrap, JoinedTrees, Members, grow_forest
from flatcart._inputs.weights import weigh_classes
from flatcart._model.fitted import Fitted
from flatcart._model.forest import Forest
from flatcart._model.growing import Problem
from flatcart._model.planning import Plan
from flatcart._model.pruning import prune_tree
from flatcart._model.quantiles import TargetPicker, have_mixed_leaves, with_targets
from flatcart._model.tree import Tree


def grow_members(problem: Problem, plan: Plan, verbose: bool, first: int = 0) -> Fitted:
    """The planned trees, which are to follow `first` others."""
    data, settings, schema, classes = problem
    record, picker = plan.record(data), TargetPicker(problem)
    members = Members(
        plan.seeds,
        Bootstrap(record.n_rows, record.chances, plan.n_draws) if plan.n_draws else None,
        partial(_balance, problem) if plan.balances else None,
    )

    def keep(joined: JoinedTrees, place: slice) -> tuple[Forest, list[np.ndarray | None]]:
        forest, are_mixed = _compact(joined, problem, plan.ccp_alpha)
        return forest, picker.pick(forest, first + place.start, are_mixed)

    work = partial(grow_forest, data, settings, members, keep)
    runs = problem.run(work, verbose, "Growing the forest")
    forest = Forest.join([part for part, _ in runs])
    record = with_targets(record, [each for _, targets in runs for each in targets])
    return Fitted(forest, schema, classes, settings.max_features, record)


def _compact(joined: JoinedTrees, problem: Problem, ccp_alpha: float) -> tuple[Forest, np.ndarray]:
    """The pruned trees, and a mask of those that must keep targets for quantiles."""
    shape, criterion = (problem.schema.n_features, problem.n_classes), problem.settings.criterion
    if ccp_alpha:
        grown = (Tree._trusted(joined.tree(k), *shape) for k in range(len(joined.roots) - 1))
        forest = Forest.of_trees([prune_tree(tree, ccp_alpha) for tree in grown], criterion)
    else:
        forest = Forest.of_joined(joined, *shape, criterion)
    if problem.classes is not None:
        return forest, np.zeros(len(forest), bool)
    if ccp_alpha or problem.settings.monotonic is not None:  # which moves even a pure leaf's value
        return forest, np.ones(len(forest), bool)
    return forest, have_mixed_leaves(joined.arrays, joined.roots[:-1])


def _balance(problem: Problem, counts: np.ndarray) -> np.ndarray:
    """Weights that make each class of a bootstrap as heavy as any other."""
    drawn = counts.astype(np.float64)
    weight = weigh_classes("balanced", problem.data.y, [], drawn, balance_weight=True)
    assert weight is not None
    return weight
