"""Convert fitted trees from and to scikit-learn, from version 1.6."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from flatcart._engine import LEAF, TreeArrays
from flatcart._inputs.values import plain_labels
from flatcart._model.fitted import Fitted, fitted_of, restore
from flatcart._model.float32 import check_float32, is_short, last_float64_left_of
from flatcart._model.tree import Tree
from flatcart._optional import needs_extra
from flatcart.estimators import (
    BaseDecisionTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from flatcart.schema import Column, Schema

# scikit-learn's `split_kind`, and the size of its sets of levels.
_LEAF, _NUMERIC, _BITSET, _HASH = -1, 0, 1, 2
_BITSET_LEVELS = 256
_SAME_FIELDS = ("feature", "impurity", "n_node_samples", "weighted_n_node_samples")
# Each is named as scikit-learn's is. Subclasses come before their bases.
_KINDS = (ExtraTreeClassifier, ExtraTreeRegressor, DecisionTreeClassifier, DecisionTreeRegressor)


def from_sklearn(tree: Any) -> DecisionTreeClassifier | DecisionTreeRegressor:
    """Turn a fitted scikit-learn tree into a flatcart model that predicts exactly as it does.

    scikit-learn rounds X to float32 before it compares. Each threshold is therefore moved to the
    last float64 that rounds to its left. Nodes are renumbered in preorder, which changes the
    numbers only of a tree grown with `max_leaf_nodes`.

    Parameters
    ----------
    tree : sklearn.tree.DecisionTreeClassifier or sklearn.tree.DecisionTreeRegressor
        A fitted tree. It is not changed, and shares nothing with the result.

    Returns
    -------
    DecisionTreeClassifier or DecisionTreeRegressor
        An extra tree stays one.
    """
    with needs_extra("sklearn"):
        from sklearn import tree as trees
        from sklearn.utils.validation import check_is_fitted
    if not isinstance(tree, (trees.DecisionTreeClassifier, trees.DecisionTreeRegressor)):
        raise TypeError(f"from_sklearn takes a scikit-learn decision tree, not {type(tree)}.")
    check_is_fitted(tree)
    model = next(kind for kind in _KINDS if isinstance(tree, getattr(trees, kind.__name__)))()
    _copy_parameters(tree, model)
    schema = _read_schema(tree)
    model.set_params(
        categorical_features=sorted(schema.encoded) or None, discount_levels_above=None
    )
    classes = None
    if isinstance(model, DecisionTreeClassifier):
        classes = [np.array(c) for c in (tree.classes_ if tree.n_outputs_ > 1 else [tree.classes_])]
    own = Tree(_read_arrays(tree.tree_, schema), schema.n_features, tree.tree_.n_classes)
    max_features = min(int(tree.max_features_), schema.n_features)
    return restore(model, Fitted((own,), schema, classes, max_features))


def to_sklearn(
    model: BaseDecisionTree, *, categorical_splits: bool = False, float32_data: bool = False
) -> Any:
    """Turn a fitted flatcart model into a scikit-learn tree, for tools that need a real one.

    The result has the same nodes. scikit-learn rounds X to float32, so each threshold is moved to
    the last float32 that goes left: it predicts alike on float32, and on decimals of six digits.

    Parameters
    ----------
    model : DecisionTreeClassifier or DecisionTreeRegressor
        A fitted model, or one of the cross-validated kind.
    categorical_splits : bool, default=False
        Convert a tree that splits on categories. scikit-learn 1.10 itself follows such splits,
        but tools that read its thresholds, such as shap, give wrong results without a word.
    float32_data : bool, default=False
        State that the rows to predict are float32 anyway, so that no column is too fine for it.

    Returns
    -------
    sklearn.tree.DecisionTreeClassifier or sklearn.tree.DecisionTreeRegressor
        An extra tree stays one.

    Raises
    ------
    ValueError
        For a column that float32 is too coarse for, a date, duration or ordered column, a
        categorical one of over 256 levels, any categorical one before scikit-learn 1.10, or a
        categorical split without `categorical_splits`.
    """
    if not isinstance(model, BaseDecisionTree):
        raise TypeError(f"to_sklearn takes a flatcart model, not {type(model)}.")
    fitted = fitted_of(model)
    with needs_extra("sklearn"):
        from sklearn import tree as trees
    tree, schema, classes = fitted.tree, fitted.schema, fitted.classes
    result = getattr(trees, next(kind for kind in _KINDS if isinstance(model, kind)).__name__)()
    knows_categories = "categorical_features" in result.get_params()
    _check_representable(schema, knows_categories)
    by_subset = tree.feature[np.isnan(tree.threshold)]
    if len(by_subset) and not categorical_splits:
        raise ValueError(
            f"The tree splits {schema.describe(by_subset[0])} by category, which tools such as "
            "shap misread as a threshold. For those, encode the column as numbers and fit again. "
            "For scikit-learn's own predict, pass categorical_splits=True."
        )
    if not float32_data:
        check_float32(
            fitted,
            "scikit-learn rounds all numbers to float32. Subtract an offset from the column, or "
            "round it, and fit again. If the rows are float32 anyway, pass float32_data=True.",
        )

    _write_parameters(result, model)
    result.n_features_in_, result.n_outputs_ = schema.n_features, tree.n_outputs
    result.max_features_ = fitted.max_features
    if schema.names:
        result.feature_names_in_ = model.feature_names_in_
    if classes is not None:
        result.classes_ = copy.deepcopy(classes if len(classes) > 1 else classes[0])
        result.n_classes_ = np.array(tree.n_classes) if len(classes) > 1 else tree.n_classes[0]

    nodes = np.zeros(tree.node_count, trees._tree.NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = tree.left, tree.right
    nodes["threshold"] = _float32_thresholds(tree, schema, float32_data)
    for name in (*_SAME_FIELDS, "missing_go_to_left"):
        nodes[name] = getattr(tree, name)
    arguments = [schema.n_features, np.array(tree.n_classes, np.intp), tree.n_outputs]
    if knows_categories:
        _write_level_sets(nodes, tree, _write_encoder(result, model))
        counts = [len(schema.column(feature).code_of) for feature in range(schema.n_features)]
        arguments.append(np.array([count or -1 for count in counts], np.intp))
    result.tree_ = trees._tree.Tree(*arguments)
    state = {"max_depth": tree.max_depth, "node_count": tree.node_count}
    result.tree_.__setstate__({**state, "nodes": nodes, "values": np.array(tree.value)})
    return result


def _float32_thresholds(tree: Tree, schema: Schema, float32_data: bool) -> np.ndarray:
    cuts, moved = tree.threshold, tree.for_float32().threshold
    if not schema.widens_float32:
        return moved
    # Such a model may send 0.15 and float32 0.15 different ways. Only float64 training data gave
    # it short thresholds, so those are taken to be for float64 rows.
    for_float64 = is_short(cuts) & (cuts.astype(np.float32) != cuts) & (not float32_data)
    return np.where(for_float64, moved, cuts)


def _copy_parameters(source: Any, target: Any) -> None:
    given = source.get_params(deep=False)
    target.set_params(**{k: copy.deepcopy(given[k]) for k in target.get_params() if k in given})


def _write_parameters(result: Any, model: BaseDecisionTree) -> None:
    """Copy them in forms that scikit-learn accepts, so that the result can be fitted again."""
    _copy_parameters(model, result)
    result.ccp_alpha = getattr(model, "ccp_alpha_", result.ccp_alpha)
    if result.criterion == "friedman_mse":
        result.criterion = "squared_error"
    if isinstance(signs := result.monotonic_cst, Mapping):
        result.monotonic_cst = [signs.get(name, 0) for name in model.schema_.names or ()]
    if isinstance(result.random_state, np.random.Generator):
        result.random_state = np.random.RandomState(result.random_state.bit_generator)


def _read_schema(estimator: Any) -> Schema:
    names = getattr(estimator, "feature_names_in_", None)
    schema = Schema(int(estimator.n_features_in_), None if names is None else tuple(names))
    if getattr(estimator, "is_categorical_", None) is None:
        return schema
    encoder = estimator._categorical_encoder
    for position, feature in enumerate(np.flatnonzero(estimator.is_categorical_).tolist()):
        count = int(estimator._categorical_counts[feature])
        # A forest's trees have no encoder: they are given codes.
        labels = np.arange(count) if encoder is None else encoder.categories_[position][:count]
        levels = tuple(plain_labels(labels))
        if None in levels:
            raise ValueError(
                f"scikit-learn took None in {schema.describe(feature)} for a level apart from NaN, "
                "and flatcart takes both for missing. Fit it with NaN in place of None."
            )
        if levels:
            schema.encoded[feature] = Column("category", levels, matching="label")  # as it does
    return schema


def _read_arrays(tree: Any, schema: Schema) -> TreeArrays:
    order = _preorder(tree.children_left, tree.children_right)
    number = np.append(np.argsort(order), LEAF)  # LEAF is -1, so it maps to itself
    nodes = tree.__getstate__()["nodes"][order]
    left, right = number[nodes["left_child"]], number[nodes["right_child"]]
    is_split = left != LEAF
    missing_left = is_split & (nodes["missing_go_to_left"] != 0)
    threshold = np.where(is_split, last_float64_left_of(nodes["threshold"]), nodes["threshold"])

    n_levels = schema.count_levels()
    sizes, levels = np.zeros(len(nodes) + 1, np.int64), [np.zeros(0, np.int64)]
    for node in np.flatnonzero(is_split & (n_levels[np.maximum(nodes["feature"], 0)] > 0)):
        goes_left = _levels_going_left(nodes[node], n_levels[nodes["feature"][node]])
        levels.append(np.flatnonzero(goes_left != missing_left[node]))
        sizes[node + 1], threshold[node] = len(levels[-1]), np.nan

    # Without missing values in training, they are sent to the child with more rows.
    rows = nodes["n_node_samples"]
    learned = (missing_left != (rows[left] > rows[right])) | np.isinf(threshold)
    return TreeArrays(
        threshold=threshold,
        left=left,
        right=right,
        value=tree.value[order],
        missing_go_to_left=missing_left,
        missing_seen=is_split & learned,
        level_offsets=np.cumsum(sizes),
        levels=np.concatenate(levels),
        **{name: nodes[name] for name in _SAME_FIELDS},
    )


def _preorder(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    numbers = np.arange(len(left))
    if ((left == LEAF) | (left == numbers + 1)).all():
        return numbers
    order: list[int] = []
    stack = [0]
    while stack and len(order) < len(left):
        order.append(node := stack.pop())
        if left[node] != LEAF:
            stack += right[node], left[node]
    return np.array(order)


def _levels_going_left(node: Any, n_levels: int) -> np.ndarray:
    codes, words = np.arange(n_levels, dtype=np.uint32), node["left_cat_bitset"]
    if node["split_kind"] == _BITSET:
        return (words[codes // 32] >> codes % 32) & 1 == 1
    if node["split_kind"] != _HASH:
        raise ValueError(f"This scikit-learn has an unknown kind of split: {node['split_kind']}.")
    mixed = codes ^ words[0]  # a random split routes by Chris Wellons' lowbias32 hash
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ mixed >> shift) * np.uint32(factor)
    return mixed & 1 == 1


def _check_representable(schema: Schema, knows_categories: bool) -> None:
    for feature, column in schema.encoded.items():
        if column.kind == "boolean":
            continue
        if column.kind == "ordered":
            raise ValueError(
                f"scikit-learn cannot represent {schema.describe(feature)}: it has no ordered "
                "levels. Fit again on their codes, or list the column in categorical_features."
            )
        if column.kind != "category":
            reason = f"it takes no {column.kind}s"
        elif not knows_categories:
            reason = "it has categorical splits only from version 1.10"
        elif (count := len(column.code_of)) > _BITSET_LEVELS:
            reason = f"it takes {_BITSET_LEVELS} levels at most, and there are {count}"
        elif len({isinstance(level, str) for level in column.levels}) > 1:
            reason = "its levels must be all text or all numbers"
        else:
            continue
        raise ValueError(
            f"scikit-learn cannot represent {schema.describe(feature)}: {reason}. "
            "Turn the column into numbers and fit again."
        )


def _write_encoder(result: Any, model: BaseDecisionTree) -> dict[int, list[int]]:
    """Fit scikit-learn's encoder to each spelling. Returns our code for each of its codes."""
    mask, schema = model.is_categorical_, model.schema_
    result.is_categorical_ = mask
    result.categorical_features = None if mask is None else np.flatnonzero(mask).tolist()
    result._categorical_encoder = result._preprocessor = result._categorical_counts = None
    if mask is None:
        return {}
    n_rows = max(len(column.code_of) for column in schema.encoded.values())
    rows: Any = np.zeros((n_rows, schema.n_features), object)
    for feature in result.categorical_features:
        rows[:, feature] = np.resize(np.array([*schema.column(feature).code_of], object), n_rows)
    if schema.names:  # the encoder warns about names that it was not fitted with
        with needs_extra("pandas"):
            import pandas as pd
        rows = pd.DataFrame(rows, columns=schema.names)
    result._preprocess_X(rows, reset=True)
    encoder = result._categorical_encoder
    encoder.categories_ = [  # it looks numbers up only in a numeric array
        np.array(labels.tolist()) if isinstance(labels[0], int | float) else labels
        for labels in encoder.categories_
    ]
    theirs = zip(result.categorical_features, encoder.categories_, strict=True)
    return {
        feature: [schema.column(feature).code_of[label] for label in plain_labels(labels)]
        for feature, labels in theirs
    }


def _write_level_sets(nodes: np.ndarray, tree: Tree, codes: dict[int, list[int]]) -> None:
    by_subset = np.isnan(tree.threshold)
    nodes["split_kind"] = np.select([tree.left == LEAF, by_subset], [_LEAF, _BITSET], _NUMERIC)
    nodes["threshold"][by_subset] = -np.inf
    offsets, levels = tree.level_offsets, tree.levels
    for node in np.flatnonzero(by_subset):
        away = np.isin(codes[nodes["feature"][node]], levels[offsets[node] : offsets[node + 1]])
        goes_left = np.zeros(_BITSET_LEVELS, bool)
        goes_left[: len(away)] = away != bool(nodes["missing_go_to_left"][node])
        nodes["left_cat_bitset"][node] = np.packbits(goes_left, bitorder="little").view("<u4")
