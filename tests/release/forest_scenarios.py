"""Run as a script: forests on threads, in forks and under Ctrl-C. Exits with 0 if all is well."""

import hashlib
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import parallel_scenarios

import flatcart

X = np.random.default_rng(0).normal(size=(4000, 10))
y = X[:, 0] * X[:, 1] + X[:, 2]


def job(number):
    """In place of the job of `parallel_scenarios`."""
    model, target = [
        (flatcart.RandomForestClassifier(8), y > 0),
        (flatcart.RandomForestRegressor(8, max_depth=8, oob_importances=True), y),
        (
            flatcart.ExtraTreesClassifier(8, class_weight="balanced_subsample", bootstrap=True),
            y > 0,
        ),
        (flatcart.ExtraTreesRegressor(8, ccp_alpha=1e-3), y),
    ][number % 4]
    model.set_params(random_state=0).fit(X, target)
    assert model.score(X, target) > 0.3
    return hashlib.sha256(model.apply(X).tobytes() + model.predict(X).tobytes()).digest()


def one_model_on_many_threads():
    """They race to make what the model derives on first use."""
    model = flatcart.RandomForestRegressor(8).fit(X, y)

    def use(number):
        return model.predict(X), model.predict_quantiles(X, 0.9)[:, 0], model[number % 8].predict(X)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(use, range(32)))
    assert np.array_equal(results, list(map(use, range(32))))


def interrupted(kind, work):
    """Left alone, the work would outlast the alarm that `watch` sets."""
    rng = np.random.default_rng(0)
    X, y = rng.random((200_000, 20), np.float32), rng.integers(0, 2, 200_000)
    model = getattr(flatcart, kind)(3, random_state=0).fit(X[:100], y[:100])
    model.set_params(n_estimators=100_000, max_depth=12, warm_start=work == "warm_start")
    earlier = pickle.dumps(model)
    for delay in 0.02, 0.1, 0.3, 1.0:
        timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
        try:
            timer.start()
            model.fit(X, y)
            raise AssertionError("it ended first")
        except KeyboardInterrupt:
            timer.join()
        assert threading.active_count() == 1, "a thread outlived the call"
        assert pickle.dumps(model) == earlier


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    parallel_scenarios.watch()
    parallel_scenarios.job = job
    name, *arguments = sys.argv[1:]
    (globals().get(name) or getattr(parallel_scenarios, name))(*arguments)
