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
from flatcart._model.tree import Tree


def grow_members(problem: Problem, plan: Plan, verbose: bool) -> Fitted:
    data, settings, schema, classes = problem
    record = plan.record(data)
    members = Members(
        plan.seeds,
        Bootstrap(record.n_rows, record.chances, plan.n_draws) if plan.n_draws else None,
        partial(_balance, problem) if plan.balances else None,
    )

    def keep(joined: JoinedTrees, _: slice) -> Forest:
        return compact_run(joined, problem, plan.ccp_alpha)

    work = partial(grow_forest, data, settings, members, keep)
    forest = Forest.join(problem.run(work, verbose, "Growing the forest"))
    schema = schema.with_twin_cuts(settings.twin_cuts)
    return Fitted(forest, schema, classes, settings.max_features, record)


def compact_run(joined: JoinedTrees, problem: Problem, ccp_alpha: float) -> Forest:
    """Trees fresh from the engine, pruned and made small."""
    shape, criterion = (problem.schema.n_features, problem.n_classes), problem.settings.criterion
    if not ccp_alpha:
        return Forest.of_joined(joined, *shape, criterion)
    grown = (Tree._trusted(joined.tree(k), *shape) for k in range(len(joined.roots) - 1))
    return Forest.of_trees((prune_tree(tree, ccp_alpha) for tree in grown), criterion)


def _balance(problem: Problem, counts: np.ndarray) -> np.ndarray:
    """Weights that make each class of a bootstrap as heavy as any other."""
    drawn = counts.astype(np.float64)
    weight = weigh_classes("balanced", problem.data.y, [], drawn, by_weight=True)
    assert weight is not None
    return weight
