"""Other libraries, each set to grow one tree like a CART tree.

A peer is a function that fits, preparation included, and returns its predict function; or a
string that says why it cannot take part. The boosters fit squared error, on indicators of the
classes where there are classes, which is the Gini criterion.
"""

from importlib.util import find_spec

import numpy as np

COMPARABLE = {"criterion", "max_depth", "max_leaf_nodes"}
_MOST_LEAVES = 131_072  # of LightGBM


def indicators(y):
    return np.eye(y.max() + 1)[y]


def _both_classes(p):
    return np.column_stack([1 - p, p]) if p.ndim == 1 else p


def _xgboost(method, X, y, weight, classifies, parameters):
    import xgboost

    many, leaves = classifies and y.max() > 1, parameters.get("max_leaf_nodes", 0)
    if method == "exact" and (many or leaves or hasattr(X, "columns")):
        return "no one tree for several classes, a leaf limit or categories"
    if method == "exact" and X.shape[0] > 500_000:
        return "not run on a million rows"
    options = {
        "tree_method": method,
        "max_depth": parameters.get("max_depth", 64 if method == "exact" else 0),
        "max_leaves": leaves,
        "grow_policy": "lossguide" if leaves else "depthwise",
        "multi_strategy": "multi_output_tree" if many else "one_output_per_tree",
        "eta": 1,
        "lambda": 0,
        "min_child_weight": 1e-6,
    }
    Matrix = xgboost.DMatrix if method == "exact" else xgboost.QuantileDMatrix

    def fit():
        data = Matrix(X, indicators(y) if many else y, weight=weight, enable_categorical=True)
        predict = xgboost.train(options, data, 1).inplace_predict
        return (lambda X: _both_classes(predict(X))) if classifies else predict

    return fit


def _lightgbm(X, y, weight, classifies, parameters):
    import lightgbm

    depth = parameters.get("max_depth", -1)
    leaves = parameters.get("max_leaf_nodes", 2**depth if depth > 0 else X.shape[0])
    if classifies and y.max() > 1:
        return "no one tree for several classes"
    if leaves > _MOST_LEAVES and not classifies:
        return f"at most {_MOST_LEAVES:,} leaves"
    options = {
        "num_leaves": min(leaves, _MOST_LEAVES),
        "max_depth": depth,
        "learning_rate": 1,
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 1e-6,
        "histogram_pool_size": 1024,
        "force_col_wise": True,
        "verbose": -1,
    }

    def fit():
        predict = lightgbm.train(options, lightgbm.Dataset(X, y, weight=weight), 1).predict
        return (lambda X: _both_classes(predict(X))) if classifies else predict

    return fit


def _onedal(X, y, weight, classifies, parameters):
    from sklearnex import ensemble

    if not isinstance(X, np.ndarray):
        return "no gaps, categories or sparse data"
    Forest = ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor
    limits = {name: value for name, value in parameters.items() if name != "criterion"}

    def fit():
        forest = Forest(n_estimators=1, bootstrap=False, max_features=None, n_jobs=-1, **limits)
        forest.fit(X, y, weight)
        assert hasattr(forest, "_onedal_estimator"), "sklearnex fell back to scikit-learn"
        return forest.predict_proba if classifies else forest.predict

    return fit


def other_fits(X, y, weight, classifies, parameters):
    if not set(parameters) <= COMPARABLE or parameters.get("criterion") == "absolute_error":
        return {}
    problem = X, y, weight, classifies, parameters
    makers = {
        "XGBoost hist": ("xgboost", lambda: _xgboost("hist", *problem)),
        "XGBoost exact": ("xgboost", lambda: _xgboost("exact", *problem)),
        "LightGBM": ("lightgbm", lambda: _lightgbm(*problem)),
        "oneDAL": ("sklearnex", lambda: _onedal(*problem)),
    }
    return {
        name: make() if find_spec(module) else "not installed"
        for name, (module, make) in makers.items()
    }


def onedal_predictor(forest, X):
    """The fastest predictor known to us: a one-tree forest, through treelite, on oneDAL."""
    if not (find_spec("daal4py") and find_spec("treelite")):
        return "not installed"
    import daal4py
    import treelite

    model = daal4py.mb.convert_model(treelite.sklearn.import_model(forest))
    return lambda: model.predict(X)
