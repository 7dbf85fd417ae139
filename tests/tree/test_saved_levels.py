"""Saved levels are matched as they were by the release that wrote them."""

import dataclasses
from pathlib import Path

import pandas as pd
import pytest

from flatcart import DecisionTreeRegressor, export_text, load, save

# Never write these again: every later version must open these bytes.
HERE = Path(__file__).parent
UNDECLARED = HERE / "version_1.flatcart"
DECLARED = HERE / "version_1_declared.flatcart"
ORDERED = HERE / "version_1_ordered.flatcart"


@pytest.fixture(params=["as written", "saved again"])
def opened(request, tmp_path):
    def reopen(path):
        save(load(path), tmp_path / "again.flatcart")
        return load(tmp_path / "again.flatcart")

    return load if request.param == "as written" else reopen


def test_declared_levels_of_the_first_release_match_by_label_alone(opened):
    model = opened(DECLARED)
    towns, sizes = ["Oslo", "OSLO", "Bergen", "", None], ["1", "2", "9", None]
    rows = [{"town": town, "size": size} for town in towns for size in sizes]
    assert model.predict(rows).tolist() == list(range(20))
    unseen_towns = [{"town": town, "size": "1"} for town in ("oslo", "BERGEN", "Bergen ", " ")]
    assert model.predict(unseen_towns).tolist() == [16] * 4
    assert model.predict({"town": ["Oslo"] * 2, "size": ["8", "1.0"]}).tolist() == [3, 3]


def test_a_respelling_that_the_first_release_refused_is_never_taken_for_a_gap(opened):
    column = opened(UNDECLARED).schema_.column(0)
    model = DecisionTreeRegressor().fit({"port": [*column.levels, None]}, [0, 1, 2, 3])
    model.schema_.encoded[0] = column
    assert model.predict({"port": "OSLO"}) == model.predict({"port": "Oslo"}) != 3
    assert model.predict({"port": pd.Categorical(["OSLO"])}) == 3  # that declared a new level


def test_ordered_levels_and_spellings_still_open(opened):
    model = opened(ORDERED)
    rows = {"grade": ["fair", "low", "good", "Top"], "town": ["OSLO", "nice", "Oslo", "Nice"]}
    assert model.predict(rows).tolist() == [0, 1, 2, 3]
    assert export_text(model).startswith("|--- grade <= fair")
    assert model.schema_.column(1).respellings == (("OSLO", 1),)


@pytest.mark.parametrize(
    ("feature", "change"),
    [
        (0, {"levels": ("low",)}),
        (1, {"kind": "ordered"}),
        (1, {"respellings": (("OSLO", 2),)}),
        (1, {"respellings": (("OSLO", 1.0),)}),
        (1, {"respellings": (("Nice", 1),)}),
        (1, {"matching": "sound"}),
    ],
)
def test_levels_that_disagree_with_the_tree_are_refused(tmp_path, feature, change):
    model = load(ORDERED)
    model.schema_.encoded[feature] = dataclasses.replace(model.schema_.column(feature), **change)
    save(model, tmp_path / "odd.flatcart")
    with pytest.raises(ValueError, match="Cannot load"):
        load(tmp_path / "odd.flatcart")
