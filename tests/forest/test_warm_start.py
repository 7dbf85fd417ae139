import copy

import numpy as np
import pytest
from forest_tables import KINDS, assert_same_forest, numbers, raw
from numpy.testing import assert_allclose

from flatcart import RandomForestClassifier, RandomForestRegressor


@pytest.mark.filterwarnings("ignore:Some inputs")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weight", [None, np.linspace(0, 2, 300)])
def test_growing_in_steps_gives_the_forest_of_one_fit(kind, weight):
    X, y = raw(kind)
    judged = {"oob_score": True, "oob_importances": True} if kind().bootstrap else {}
    model = kind(warm_start=True, random_state=0, **judged)
    for n_trees in 1, 7, 16, 17, 30:
        model.set_params(n_estimators=n_trees).fit(X, y, weight)
        assert_same_forest(model, kind(n_trees, random_state=0, **judged).fit(X, y, weight), X)


def test_no_more_trees_warns_and_can_add_a_score_and_fewer_is_refused():
    X, y = numbers(RandomForestRegressor)
    model = RandomForestRegressor(30, warm_start=True, random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="without increasing n_estimators") as caught:
        model.set_params(oob_score=True).fit(X, y)
    assert caught[0].filename == __file__
    assert_same_forest(
        model, RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y), X
    )
    with pytest.raises(ValueError, match=r"at least len\(estimators_\)=30"):
        model.set_params(n_estimators=29).fit(X, y)


def test_new_trees_take_new_parameters_and_never_repeat_a_seed():
    X, y = numbers(RandomForestRegressor)
    model = RandomForestRegressor(4, max_depth=1, warm_start=True, random_state=0).fit(X, y)
    del model.estimators_[:2]
    model.set_params(n_estimators=5, max_depth=2, max_samples=50).fit(X, y)
    assert [tree.get_depth() for tree in model] == [1, 1, 2, 2, 2]
    assert list(map(len, model.estimators_samples_)) == [300, 300, 50, 50, 50]
    assert len({tree.random_state for tree in model}) == 5


def test_on_other_rows_only_the_new_trees_are_judged():
    X, y = numbers(RandomForestRegressor)
    model = RandomForestRegressor(5, warm_start=True, random_state=0).fit(X[:200], y[:200])
    model.set_params(n_estimators=45, oob_score=True).fit(X, y)
    assert not hasattr(model, "estimators_samples_")
    whole = RandomForestRegressor(45, warm_start=True, random_state=0).fit(X, y)
    del whole.estimators_[:5]
    with pytest.warns(UserWarning, match="without increasing"):
        whole.set_params(n_estimators=40, oob_score=True).fit(X, y)
    assert_allclose(model.oob_prediction_, whole.oob_prediction_)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.iloc[:, :2], y), "2 columns in place of 3"),
        (lambda X, y: (X.iloc[:, ::-1], y), "'day' is where 'size' was"),
        (lambda X, y: (X.assign(day=1.5), y), "column 'day' has another type"),
        (lambda X, y: (X.replace("Oslo", "Bergen"), y), "levels of column 'town' differ.*'Oslo'"),
        (lambda X, y: (X[y != "top"], y[y != "top"]), r"classes are \['low' 'mid'\]"),
        (lambda X, y: (X, np.column_stack([y, y])), "2 outputs in place of 1"),
    ],
)
def test_other_columns_levels_or_classes_are_refused(change, message):
    X, y = raw(RandomForestClassifier)
    model = RandomForestClassifier(3, warm_start=True).fit(X, y)
    earlier = copy.deepcopy(model)
    with pytest.raises(ValueError, match=f"warm_start needs.*{message}"):
        model.set_params(n_estimators=5).fit(*change(X, y))
    assert_same_forest(model, earlier, X)
