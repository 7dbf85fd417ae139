"""Run as a script: fits on threads and in forks, and exits with 0 if every tree is the same."""

import atexit
import faulthandler
import hashlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import flatcart
from flatcart import DecisionTreeClassifier, DecisionTreeRegressor

FORK = multiprocessing.get_context("fork") if sys.platform == "linux" else None
X = np.random.default_rng(0).normal(size=(40_000, 10))
y = X[:, 0] * X[:, 1] + X[:, 2]
JOBS = range(4)


def job(number):
    """A digest of a tree and its predictions. The first is small; the others use a team."""
    model, rows, target = [
        (DecisionTreeClassifier(), 100, y > 0),
        (DecisionTreeRegressor(max_depth=9, ccp_alpha=1e-4), len(X), y),
        (DecisionTreeClassifier(criterion="entropy", max_depth=9), len(X), y > 0),
        (DecisionTreeRegressor(criterion="absolute_error", max_depth=4), 5000, y),
    ][number % 4]
    model.fit(X[:rows], target[:rows])
    assert model.score(X[:rows], target[:rows]) > 0.3
    return hashlib.sha256(model.tree_.threshold.tobytes() + model.predict(X).tobytes()).digest()


def in_forks_until(finished, number):
    """The job's result in forks that are taken at whatever moment another thread has reached."""
    results, workers = FORK.SimpleQueue(), []
    while not workers or (not finished() and len(workers) < 8):
        workers.append(FORK.Process(target=lambda: (watch(), results.put(job(number)))))
        workers[-1].start()
        time.sleep(0.02)
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0
    return {results.get() for _ in workers}


def threads():
    with ThreadPoolExecutor(8) as pool:  # they race to load the kernels, too
        results = list(pool.map(job, range(32)))
    assert results == 8 * list(map(job, JOBS))


def fork_pool():
    expected = list(map(job, JOBS))
    with FORK.Pool(3) as pool:
        assert pool.map(job, range(12), chunksize=1) == 3 * expected


def joblib_workers():
    import joblib

    expected = list(map(job, JOBS))
    for backend in "threading", "loky":
        assert joblib.Parallel(2, backend=backend)(map(joblib.delayed(job), JOBS)) == expected


def preloaded_server():
    """As under `gunicorn --preload`, where a worker answers SIGTERM by finishing its request."""
    expected, answered = list(map(job, JOBS)), FORK.Semaphore(0)

    def serve():
        terminated = []
        signal.signal(signal.SIGTERM, lambda *_: terminated.append(True))
        while not terminated:
            assert list(map(job, JOBS)) == expected
            answered.release()
        assert terminated == [True]

    for worker in [FORK.Process(target=serve, daemon=True) for _ in range(2)]:
        while answered.acquire(block=False):
            pass
        worker.start()
        assert answered.acquire(timeout=100)
        os.kill(worker.pid, signal.SIGTERM)
        worker.join()
        assert worker.exitcode == 0


def fork_while_fitting():
    expected, done = job(1), threading.Event()

    def keep_fitting():
        while not done.is_set():
            assert job(1) == expected

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_fitting)
        try:
            assert in_forks_until(busy.done, 1) == {expected}
        finally:
            done.set()
        busy.result()


def fork_during_the_first_fit():
    """The other thread is importing the engine or loading its kernels."""
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(job, 1)
        assert in_forks_until(first.done, 1) == {first.result()}


def fork_while_compiling():
    from numba.core import event

    with event.install_recorder("numba:compile") as compilations, ThreadPoolExecutor(1) as pool:
        first = pool.submit(job, 0)
        while not compilations.buffer and not first.done():
            time.sleep(0.01)
        assert compilations.buffer, "the cache must be cold"
        assert in_forks_until(lambda: True, 0) == {first.result()}


def fork_during_a_late_import(module):
    """Another thread stops halfway through its first import of `module`, and this one forks."""
    import pyarrow as pa

    table, parent = pa.table({"a": X[:200, 0], "b": X[:200, 2]}), os.getpid()
    halfway, forked = threading.Event(), threading.Event()

    def pause(frame, event, _):
        starts = event == "call" and frame.f_code.co_name == "<module>"
        if starts and frame.f_globals["__name__"].startswith(module) and os.getpid() == parent:
            halfway.set()
            forked.wait()

    def use():
        return flatcart.export_text(DecisionTreeRegressor(max_depth=2).fit(table, y[:200]))

    def in_thread():
        sys.setprofile(pause)
        return use()

    with ThreadPoolExecutor(1) as pool:
        first, results = pool.submit(in_thread), FORK.SimpleQueue()
        assert halfway.wait(60)
        child = FORK.Process(target=lambda: (watch(), results.put(use())))
        child.start()
        forked.set()
        child.join()
        assert child.exitcode == 0 and results.get() == first.result()


def after_the_main_thread():
    """Python refuses new work for its thread pools once the script's last line has run."""

    def train():
        threading.main_thread().join()
        print(job(1) == expected)

    expected = job(1)
    threading.Thread(target=train).start()


def at_exit():
    expected = job(1)
    atexit.register(lambda: print(job(1) == expected))


def watch():
    """Make a hang fail, and show where it is."""
    if hasattr(signal, "alarm"):
        faulthandler.register(signal.SIGALRM, chain=True)
        signal.alarm(120)


if __name__ == "__main__":
    watch()
    globals()[sys.argv[1]](*sys.argv[2:])
