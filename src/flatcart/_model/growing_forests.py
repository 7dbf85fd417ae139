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
from flatcart._model.record import Record
from flatcart._model.tree import Tree


def grow_members(problem: Problem, plan: Plan, verbose: bool) -> Fitted:
    data, settings, schema, classes = problem
    n_rows, n_classes = len(data.y), problem.n_classes
    chances = data.weight.copy() if plan.n_draws and data.weight is not None else None
    members = Members(
        plan.seeds,
        Bootstrap(n_rows, chances, plan.n_draws) if plan.n_draws else None,
        partial(_balance, problem) if plan.balances else None,
    )

    def keep(joined: JoinedTrees, place: slice) -> Forest:
        if not plan.ccp_alpha:
            return Forest.of_joined(joined, schema.n_features, n_classes, settings.criterion)
        arrays = map(joined.tree, range(len(joined.roots) - 1))
        trees = (Tree._trusted(each, schema.n_features, n_classes) for each in arrays)
        return Forest.of_trees([prune_tree(t, plan.ccp_alpha) for t in trees], settings.criterion)

    work = partial(grow_forest, data, settings, members, keep)
    forest = Forest.join(problem.run(work, verbose, "Growing the forest"))
    record = Record(plan.seeds, np.full(len(forest), plan.n_draws, np.int64), n_rows, chances)
    return Fitted(forest, schema, classes, settings.max_features, record)


def _balance(problem: Problem, counts: np.ndarray) -> np.ndarray:
    """Weights that make each class of a bootstrap as heavy as any other."""
    drawn = counts.astype(np.float64)
    weight = weigh_classes("balanced", problem.data.y, [], drawn, balance_weight=True)
    assert weight is not None
    return weight
