"""Each example runs, prints its figures and saves its files."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    def run_script(name):
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path / "out")])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        saved = {path.name for path in (tmp_path / "out").iterdir() if path.stat().st_size}
        return capsys.readouterr().out, saved

    return run_script


def held_out_accuracy(printed):
    return float(re.search(r"Held-out accuracy: (\S+)", printed)[1])


def test_classic_datasets(run):
    printed, saved = run("classic_datasets.py")
    assert re.findall(r"training: .* MSE (\S+)", printed) == ["6.448", "1063.240"]
    assert re.findall(r"training accuracy (\S+)", printed) == ["0.975", "0.928", "0.980"]
    assert '"column": "rm"' in printed
    assert saved == {"circles.png", "moons.png", "iris.png"}


def test_mixed_table(run):
    printed, saved = run("mixed_table.py")
    assert held_out_accuracy(printed) > 0.9
    assert saved == {"penguins_tree.png", "penguins_importances.png"}


def test_insurance(capsys):
    runpy.run_path(str(EXAMPLES / "insurance.py"), run_name="__main__")
    printed = capsys.readouterr().out
    explained = list(map(float, re.findall(r"deviance explained: (\S+)%", printed)))
    assert len(explained) == 3 and min(explained) > 3
    observed, *predicted = (int(cost.replace(",", "")) for cost in re.findall(r"\$(\S+)", printed))
    assert predicted == pytest.approx([observed, observed], rel=0.1)


def test_frame_to_sql(run):
    printed, saved = run("frame_to_sql.py")
    assert held_out_accuracy(printed) > 0.75
    assert "SQLite agrees on 328 of 328 rows" in printed
    assert saved == {"titanic_tree.png", "titanic_pruning.png", "titanic.flatcart", "titanic.sql"}
