"""From scikit-learn."""

from typing import Any

import numpy as np

from flatcart._model.fitted import Fitted, is_classifier, restore
from flatcart._model.forest import Forest
from flatcart._model.record import Record
from flatcart.estimators.base_forest import BaseForest
from flatcart.interop.columns import read_schema
from flatcart.interop.counterparts import our_counterpart
from flatcart.interop.nodes import read_tree


def from_sklearn(tree: Any) -> Any:
    """Turn a fitted scikit-learn tree or forest into a flatcart model that predicts as it does.

    scikit-learn rounds X to float32 before it compares. Each threshold is therefore moved to the
    last float64 that rounds to its left. Nodes are renumbered in preorder, which changes the
    numbers only of a tree grown with `max_leaf_nodes`.

    Parameters
    ----------
    tree : scikit-learn decision tree, extra tree, random forest or extra trees
        A fitted classifier or regressor. It is not changed, and shares nothing with the result.

    Returns
    -------
    flatcart estimator
        Of the same name. A forest keeps its out-of-bag results, but not `estimators_samples_`.
    """
    model = our_counterpart(tree)
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(tree)
    schema = read_schema(tree)
    model.set_params(
        categorical_features=sorted(schema.encoded) or None, discount_levels_above=None
    )
    classes = None
    if is_classifier(model):
        classes = [np.array(c) for c in (tree.classes_ if tree.n_outputs_ > 1 else [tree.classes_])]
    members = tree.estimators_ if isinstance(model, BaseForest) else [tree]
    max_features = min(int(members[0].max_features_), schema.n_features)
    trees = (read_tree(member.tree_, schema) for member in members)
    if not isinstance(model, BaseForest):
        return restore(model, Fitted((next(trees),), schema, classes, max_features))
    forest = Forest.of_trees(trees, tree.criterion)
    return restore(model, Fitted(forest, schema, classes, max_features, _read_record(tree)))


def _read_record(forest: Any) -> Record:
    record = Record.unknown(len(forest.estimators_))
    if not hasattr(forest, "oob_score_"):
        return record
    values = getattr(forest, "oob_decision_function_", None)
    if values is None:
        values = forest.oob_prediction_
    by_output = np.reshape(values, (len(values), -1, forest.n_outputs_)).transpose(0, 2, 1)
    return record._replace(
        n_rows=len(values),
        oob_score=float(forest.oob_score_),
        oob_values=np.array(by_output, np.float64, order="C"),
    )
