"""Whole processes, from the start of Python to the last prediction."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tables
from report import SKLEARN

SECTION = "Start-up"
SCRIPT = """
import numpy as np
from {library} import DecisionTreeClassifier
data = np.load("data.npz")
X, y = data["X"], data["y"]
print((DecisionTreeClassifier(max_depth=8).fit(X, y).predict(X) == y).mean())
"""


@pytest.mark.parametrize(
    ("work", "is_large", "is_cold", "goal"),
    [
        ("iris, warm cache", False, False, 1),
        ("iris, first time ever", False, True, 1 / 8),
        ("200,000 x 20, first time ever (against iris)", True, True, 1 / 25),
    ],
)
def test_process(race, tmp_path, work, is_large, is_cold, goal):
    cache = tmp_path / "cache"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    iris = tables.toy("iris")
    data = {"flatcart": tables.continuous(200_000, 2) if is_large else iris, "sklearn.tree": iris}
    for library, (X, y) in data.items():
        (tmp_path / library / "run").mkdir(parents=True)
        np.savez(tmp_path / library / "run" / "data.npz", X=X, y=y)

    def run(library):
        if is_cold:
            shutil.rmtree(cache, ignore_errors=True)
        command = [sys.executable, "-c", SCRIPT.format(library=library)]
        return float(
            subprocess.check_output(command, cwd=tmp_path / library / "run", env=environment)
        )

    rivals = {SKLEARN: lambda: run("sklearn.tree")}
    answers = race(work, lambda: run("flatcart"), rivals, (goal, None), rounds_a_lap=1)
    assert min(answers.values()) > 0.7
