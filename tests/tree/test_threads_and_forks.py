import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("predict_scenarios.py")
FORKING = ["forks", "beside_the_users_prange", "fork_while_compiling"]
SLOW = ["counting_threads", "joblib_workers", *FORKING]


@pytest.mark.parametrize("layer", ["omp", "workqueue"])
@pytest.mark.parametrize(
    "scenario", ["threads", *(pytest.param(s, marks=pytest.mark.slow) for s in SLOW)]
)
@pytest.mark.slow
def test_right_answers_with_no_abort_and_no_hang(scenario, layer):
    if scenario in FORKING and sys.platform != "linux":
        pytest.skip("forking is only safe on Linux")
    try:
        importlib.import_module(f"numba.np.ufunc.{'omppool' if layer == 'omp' else layer}")
    except ImportError:
        pytest.skip(f"Numba has no {layer} layer here")
    env = os.environ | {"NUMBA_THREADING_LAYER": layer, "NUMBA_NUM_THREADS": "2"}
    result = subprocess.run(
        [sys.executable, SCRIPT, scenario], env=env, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
