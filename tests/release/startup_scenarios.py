"""Run as a script. Prints whether the named scenario compiled anything."""

import itertools
import os
import pickle
import sys
from pathlib import Path

import numpy as np
from numba.core import event


def fit():
    from flatcart import DecisionTreeClassifier

    X = np.random.default_rng(0).normal(size=(100, 3))
    y = X[:, 0] * X[:, 1] > 0
    assert DecisionTreeClassifier().fit(X, y).score(X, y) == 1


def predict():
    """Needs only small kernels."""
    from flatcart import load

    tree = load(Path(__file__).parents[1] / "tree" / "version_1.flatcart").tree_
    [leaf] = tree.apply(np.zeros((1, tree.n_features)))
    assert tree.left[leaf] == -1 and leaf > 0


def two_kernels(how="call"):
    from flatcart._engine.jit import decorators

    decorators._KERNELS.clear()

    @decorators.kernel
    def one() -> int:
        return 1

    @decorators.kernel
    def two() -> int:
        return 2

    if how == "warmup":
        decorators.compile_declared()
    elif how == "no stderr":
        sys.stderr = None
    elif how == "closed stderr":
        sys.stderr.close()
    assert one() + two() == 3


def read_only(scenario):
    import flatcart

    folder = Path(flatcart.__file__).parent
    assert folder.parent == Path(os.environ["PYTHONPATH"])
    assert not os.access(folder / "_engine", os.W_OK)
    globals()[scenario]()


def only_import():
    before = set(sys.modules)
    with event.install_recorder("numba:compiler_lock") as uses:
        import flatcart

        for name in flatcart.__all__:
            getattr(flatcart, name)
    assert not uses.buffer
    packages = {name.partition(".")[0] for name in set(sys.modules) - before}
    others = packages - sys.stdlib_module_names - {"flatcart", "narwhals", "numba", "numpy"}
    assert all(name.startswith("_") for name in others), others


def everything_after_warmup():
    import scipy.sparse

    import flatcart

    flatcart.warmup()
    rng = np.random.default_rng(0)
    options = [
        {},
        {"splitter": "random"},
        {"max_features": 1},
        {"max_leaf_nodes": 5, "ccp_alpha": 1e-4},
        {"monotonic_cst": [0, 1] + [0] * 8},
        {"categorical_features": [0]},
        {"categorical_features": [0], "splitter": "random"},
    ]
    criteria = ["gini", "entropy", "squared_error", "poisson", "absolute_error", "tweedie"]
    with event.install_recorder("numba:compiler_lock") as uses:  # taken to load a kernel, too
        for n_rows, criterion in itertools.product([50, 30_000], criteria):
            X = rng.random((n_rows, 10))
            X[:, 0], X[::9, 2] = rng.integers(0, 5, n_rows), np.nan
            y = rng.integers(0, 3, (n_rows, 2)) + (X[:, :1] == 2)
            classifies = criterion in ("gini", "entropy")
            kind = flatcart.DecisionTreeClassifier if classifies else flatcart.DecisionTreeRegressor
            layouts = X, np.asfortranarray(X, "f4"), X.astype("f4"), X[::-1], np.asfortranarray(X)
            for option, weight in itertools.product(options, [None, rng.random(n_rows)]):
                model = kind(criterion=criterion, max_depth=3, **option)
                model.fit(X, y[:, 0] % 2, weight)
                for rows in layouts:
                    model.predict(rows), model.apply(rows[:1])
            for rows in *layouts, scipy.sparse.csr_array(X), (X > 0.5).astype("i1"):
                for target in y, y[:, 0]:
                    model = kind(criterion=criterion, max_depth=3).fit(rows, target)
                    model.prune(0.01).predict(rows), model.decision_path(rows)
        flatcart.DecisionTreeRegressorCV(max_depth=3).fit(X, y[:, 0])
        steered = flatcart.DecisionTreeRegressor(max_depth=3, lookahead=4)
        steered.set_params(forced_splits={"column": 1}).fit(X, y[:, 0]).refit(X, y[:, 1])
        flatcart.shap_values(steered, X[:9])
        for kind in flatcart.RandomForestRegressor, flatcart.ExtraTreesClassifier:
            for rows in *layouts, scipy.sparse.csr_array(X), X[:50]:
                forest = kind(3, max_depth=9).fit(rows, y[: rows.shape[0], 0])
                forest.predict(rows), forest.apply(rows[:1]), forest[0], pickle.dumps(forest)
    assert not uses.buffer, "warmup missed a kernel"


if __name__ == "__main__":
    with event.install_recorder("numba:run_pass") as passes:
        globals()[sys.argv[1]](*sys.argv[2:])
    print("compiled" if passes.buffer else "compiled nothing")
