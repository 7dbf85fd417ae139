"""Run as a script: predicts from threads and forks, and exits with 0 if every answer is right."""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba
import numpy as np


@cache
def problem():
    from random_trees import obvious_leaves, probing_rows, random_tree

    tree = random_tree(0, 1000)
    X = probing_rows(1, tree, 1000, np.float32)
    return tree, np.tile(X, (200, 1)), np.tile(obvious_leaves(tree, X), 200)


def predict(_=None):
    tree, X, expected = problem()
    assert (tree.apply(X) == expected).all()
    return True


def fit_and_predict(_=None):
    from flatcart import DecisionTreeRegressor

    X = np.random.default_rng(0).normal(size=(3000, 8))
    y = X[:, 0] * X[:, 1]
    assert np.allclose(DecisionTreeRegressor().fit(X, y).predict(X), y)
    return predict()


def in_a_fork(task):
    pid = os.fork()
    if pid == 0:
        signal.alarm(200)
        signal.signal(signal.SIGTERM, lambda *_: None)  # as gunicorn's workers do
        status = 1
        try:
            status = 0 if task() else 1
        finally:
            os._exit(status)
    assert os.waitpid(pid, 0)[1] == 0
    return True


def users_own_prange():
    @numba.njit(parallel=True, nogil=True)
    def total(count):
        result = 0.0
        for number in numba.prange(count):
            result += np.sqrt(number)
        return result

    total(10)
    return total


def threads():
    predict()
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(predict, range(60)))
        assert all(pool.map(fit_and_predict, range(12)))


def forks():
    predict()
    assert multiprocessing.get_start_method(allow_none=True) is None
    fit_and_predict()
    in_a_fork(lambda: fit_and_predict() and in_a_fork(predict))
    with multiprocessing.get_context("fork").Pool(3) as pool:
        assert all(pool.map(fit_and_predict, range(6)))


def joblib_workers():
    import joblib
    from random_trees import Tree

    predict()
    tree, X, expected = problem()
    for backend in ("threading", "loky"):
        jobs = (joblib.delayed(Tree.apply)(tree, X) for _ in range(4))
        assert (np.array(joblib.Parallel(2, backend=backend)(jobs)) == expected).all()


def beside_the_users_prange():
    total, done = users_own_prange(), threading.Event()
    assert "flatcart" not in sys.modules
    in_a_fork(predict)

    def keep_busy():
        while not done.is_set():
            total(100_000)

    threading.Thread(target=keep_busy, daemon=True).start()
    assert all(map(predict, range(30)))
    done.set()


def fork_while_compiling():
    problem()
    with ThreadPoolExecutor(1) as pool:
        first_ever = pool.submit(predict)
        for _ in range(3):
            in_a_fork(predict)
        assert first_ever.result()


def counting_threads():
    from flatcart._engine import allowed_threads

    tree, X, _ = problem()
    tree.apply(X, n_threads=1)
    assert allowed_threads() == 2
    assert not numba.np.ufunc.parallel._is_initialized
    predict()
    assert numba.threading_layer() == os.environ["NUMBA_THREADING_LAYER"]
    numba.set_num_threads(1)
    assert allowed_threads() == 1


if __name__ == "__main__":
    globals()[sys.argv[1]]()
