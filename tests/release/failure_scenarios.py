"""Run as a script: fits that are interrupted, starved of memory, or repeated very often."""

import contextlib
import gc
import os
import pickle
import resource
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import scipy.sparse

import flatcart
from flatcart import DecisionTreeClassifier, DecisionTreeRegressor

MEGABYTE = 2**20
KINDS = {
    "histogram": {},
    "one_thread": {"n_jobs": 1},
    "presorted": {"splitter": "random"},
    "absolute_error": {"criterion": "absolute_error"},
    "sparse": {},
}


def problem(kind, n_rows):
    """A fitted model, and noise that takes long to fit."""
    flatcart.warmup()
    rng = np.random.default_rng(0)
    X, y = rng.random((n_rows, 20), np.float32), rng.random(n_rows)
    if kind == "sparse":
        X = scipy.sparse.csr_array(X * (X < 0.2))
    return DecisionTreeRegressor(random_state=0, **KINDS[kind]).fit(X[:100], y[:100]), X, y


def assert_threads_end():
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join(30)
    assert threading.active_count() == 1


def memory(field):
    """In bytes: 0 is the address space, and 1 what is resident."""
    return int(Path("/proc/self/statm").read_text().split()[field]) * resource.getpagesize()


def interrupted(kind, n_rows=2_000_000):
    model, X, y = problem(kind, int(n_rows))
    earlier = pickle.dumps(model)
    signal.signal(signal.SIGALRM, signal.default_int_handler)  # Ctrl-C, at a known moment

    def lateness(delay):
        due = time.monotonic() + delay
        signal.setitimer(signal.ITIMER_REAL, delay)
        with contextlib.suppress(KeyboardInterrupt):
            model.fit(X, y)
        seconds = time.monotonic() - due
        assert pickle.dumps(model) == earlier
        assert_threads_end()
        return seconds

    for delay in 0.03, 0.2, 0.7:
        assert any(lateness(delay) < 1 for _ in range(3))  # a busy machine may spoil a try
    assert pickle.dumps(model.fit(X[:100], y[:100])) == earlier


def starved(kind):
    model, X, y = problem(kind, 2_000_000)
    earlier, limits = pickle.dumps(model), resource.getrlimit(resource.RLIMIT_AS)
    for spare in 1, 10, 20, 35, 50, 65:  # so that it runs out at different steps
        gc.collect()
        resource.setrlimit(resource.RLIMIT_AS, (memory(0) + spare * MEGABYTE, limits[1]))
        with contextlib.suppress(MemoryError):
            model.fit(X, y)
        resource.setrlimit(resource.RLIMIT_AS, limits)
        assert pickle.dumps(model) == earlier
        assert_threads_end()
    assert pickle.dumps(model.fit(X[:100], y[:100])) == earlier


def repeated():
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    y = X[:, 0] * X[:, 1]

    def usage_after(n_fits):
        for number in range(n_fits):
            rows = slice(50 if number % 100 > 1 else None)  # some use threads and histograms
            if number % 2:
                DecisionTreeRegressor(max_depth=4, ccp_alpha=1e-3).fit(X[rows], y[rows]).predict(X)
            else:
                DecisionTreeClassifier(max_depth=4).fit(X[rows], y[rows] > 0).predict(X[rows])
        gc.collect()
        handles = [len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd")]
        return np.array([memory(1), sys.getallocatedblocks(), *handles])

    before = usage_after(1000)
    growth = usage_after(10_000) - before
    assert (growth <= [16 * MEGABYTE, 2000, 1, 0]).all(), growth  # a thread may still be exiting


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
