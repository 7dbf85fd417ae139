import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "forest.py"


@pytest.mark.slow
def test_the_example_runs(tmp_path, capsys, monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, str(tmp_path)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    plt.close("all")
    printed = capsys.readouterr().out
    assert float(re.search(r"Held-out R2: (\S+)", printed)[1]) > 0.8
    assert 0.85 < float(re.search(r"intervals cover: (\S+)", printed)[1]) < 0.95
    assert {path.name for path in tmp_path.iterdir()} == {"ames_first_tree.png", "ames.flatcart"}
