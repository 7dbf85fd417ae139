"""A small program for PyInstaller to build. It names nothing of flatcart but the package."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import flatcart

assert getattr(sys, "frozen", False)

X = np.random.default_rng(0).normal(size=(50_000, 10))
y = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")
model = flatcart.DecisionTreeClassifier(verbose=True).fit(X, y)  # the bar is an optional import
assert (model.predict(X) == y).all()
assert "same" in flatcart.export_text(model.prune(0.001))
with tempfile.TemporaryDirectory() as folder:
    flatcart.save(model, Path(folder, "model.flatcart"))
    assert (flatcart.load(Path(folder, "model.flatcart")).predict(X) == y).all()
print("fitted, predicted, exported and saved in a frozen program")
