"""Use an installed flatcart that has its required dependencies and nothing else."""

import tempfile
from importlib import metadata, resources
from pathlib import Path

import numpy as np

import flatcart

installed = {package.name.lower() for package in metadata.distributions()} - {"pip", "setuptools"}
assert installed == {"flatcart", "llvmlite", "narwhals", "numba", "numpy"}, installed
assert metadata.version("flatcart") == flatcart.__version__
assert resources.files("flatcart").joinpath("py.typed").is_file()
assert "LICENSE" in {path.name for path in metadata.files("flatcart")}
assert all(callable(getattr(flatcart, name)) for name in flatcart.__all__)

X = np.random.default_rng(0).normal(size=(50_000, 10))
y = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")
model = flatcart.DecisionTreeClassifier().fit(X, y)
assert model.score(X, y) == model.score(X.tolist(), y) == 1
with tempfile.TemporaryDirectory() as folder:
    flatcart.save(model, Path(folder, "model.flatcart"))
    assert (flatcart.load(Path(folder, "model.flatcart")).predict(X) == y).all()
assert "same" in flatcart.export_text(model.prune(0.001))
forest = flatcart.RandomForestRegressor(30, oob_score=True).fit(X[:50, :2], X[:50, 0])
assert forest.predict_quantiles(X[:3, :2], [0.1, 0.9]).shape == (3, 2)

for extra, use in {
    "onnx": lambda: flatcart.export_onnx(model),
    "plot": lambda: flatcart.plot_tree(model),
    "progress": lambda: flatcart.DecisionTreeClassifier(verbose=True).fit(X, y),
    "sklearn": lambda: flatcart.to_sklearn(model),
    "sparse": lambda: model.decision_path(X),
}.items():
    try:
        use()
    except ImportError as error:
        assert f"[{extra}]" in str(error), error
    else:
        raise AssertionError(f"the {extra} extra was not missed")
print("fitted, predicted and saved with", sorted(installed))
