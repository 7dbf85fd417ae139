"""Forests are as safe as one tree on threads, in forks and under Ctrl-C."""

import pytest
from processes import fill_the_cache, linux_only, run_scenario

pytestmark = [linux_only, pytest.mark.slow]


@pytest.fixture(autouse=True)
def _warm():
    fill_the_cache()


@pytest.mark.parametrize(
    "scenario",
    ["threads", "one_model_on_many_threads", "fork_pool", "fork_while_fitting", "preloaded_server"],
)
def test_the_same_forests_with_no_abort_and_no_hang(scenario):
    run_scenario("forest", scenario, NUMBA_NUM_THREADS=2)


@pytest.mark.parametrize("scenario", ["after_the_main_thread", "at_exit"])
def test_fitting_a_forest_while_python_shuts_down(scenario):
    assert run_scenario("forest", scenario, NUMBA_NUM_THREADS=2) == "True"


@pytest.mark.parametrize(
    ("kind", "work", "n_threads"),
    [
        ("RandomForestClassifier", "fit", 2),
        ("RandomForestRegressor", "warm_start", 2),
        ("ExtraTreesRegressor", "fit", 1),
    ],
)
def test_ctrl_c_stops_a_forest_and_keeps_the_earlier_one(kind, work, n_threads):
    run_scenario("forest", "interrupted", kind, work, NUMBA_NUM_THREADS=n_threads)
