"""Fitting from threads and forks. The tests of the tree do the same for predicting."""

import pytest
from processes import fill_the_cache, linux_only, run_scenario

FORKING = ["fork_pool", "preloaded_server", "fork_while_fitting", "fork_during_the_first_fit"]


@pytest.mark.slow
@pytest.mark.parametrize("layer", ["omp", "workqueue"])
@pytest.mark.parametrize(
    "scenario",
    ["threads", "joblib_workers", *(pytest.param(name, marks=linux_only) for name in FORKING)],
)
def test_the_same_trees_with_no_abort_and_no_hang(scenario, layer):
    if layer == "omp":
        pytest.importorskip("numba.np.ufunc.omppool", exc_type=ImportError)
    fill_the_cache()
    run_scenario("parallel", scenario, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS=2)


@pytest.mark.slow
@linux_only
def test_fork_while_another_thread_compiles(tmp_path):
    run_scenario("parallel", "fork_while_compiling", NUMBA_CACHE_DIR=tmp_path)


@linux_only
@pytest.mark.parametrize(
    "module",
    [
        pytest.param("narwhals.dtypes", marks=pytest.mark.slow),
        pytest.param("narwhals.stable.", marks=pytest.mark.slow),
        "flatcart.export.",
    ],
)
def test_fork_while_another_thread_imports(module):
    fill_the_cache()
    run_scenario("parallel", "fork_during_a_late_import", module)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["after_the_main_thread", "at_exit"])
def test_fitting_and_predicting_while_python_shuts_down(scenario):
    fill_the_cache()
    variables = {"NUMBA_NUM_THREADS": 2, "NUMBA_THREADING_LAYER": "workqueue"}
    assert run_scenario("parallel", scenario, **variables) == "True"
