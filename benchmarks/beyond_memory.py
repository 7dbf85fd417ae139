"""Fits on a Dask cluster of two one-thread worker processes. Prints Markdown tables.

python benchmarks/beyond_memory.py memory     rows held by the workers, against peers
python benchmarks/beyond_memory.py traffic    the bytes that each level moves
python benchmarks/beyond_memory.py parquet    files larger than the workers' memory
"""

import argparse
import logging
import os
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster, wait
from tables import signal

from flatcart import DecisionTreeRegressor
from flatcart.distributed.store import RemoteRows
from flatcart.distributed.workers import Workers

HOST, N_WORKERS, N_FEATURES, DEPTH = "127.0.0.1", 2, 20, 8
MB = 1e6


def make_rows(seed, n_rows):
    """The continuous table of the other benchmarks, with the same signal in every partition."""
    rng = np.random.default_rng([1, seed])
    X = rng.standard_normal((n_rows, N_FEATURES), dtype=np.float32)
    same_columns = mock.Mock(wraps=rng, permutation=np.random.default_rng(0).permutation)
    return X, signal(X, same_columns)


def make_arrays(n_rows, n_partitions):
    size = n_rows // n_partitions
    parts = [dask.delayed(make_rows, nout=2)(seed, size) for seed in range(n_partitions)]
    X = da.concatenate([da.from_delayed(X, (size, N_FEATURES), "f4") for X, _ in parts])
    y = da.concatenate([da.from_delayed(y, (size,), "f8") for _, y in parts])
    X, y = dask.persist(X, y)
    wait([X, y])
    return X, y


@contextmanager
def start_cluster(memory_limit):
    """With its kernels loaded on every worker."""
    with (
        LocalCluster(
            n_workers=N_WORKERS,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host=HOST,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(fit_a_little)
        fit(*make_arrays(200_000, 4))
        yield client


def fit(X, y):
    return DecisionTreeRegressor(max_depth=DEPTH).fit(X, y)


def fit_a_little():
    for n_rows in 1000, 50_000:
        fit(*make_rows(0, n_rows))


def fit_xgboost(client, X, y):
    from xgboost import collective
    from xgboost import dask as xgboost

    parameters = {"tree_method": "hist", "max_depth": DEPTH, "eta": 1, "lambda": 0}
    rows = xgboost.DaskQuantileDMatrix(client, X, y)
    tracker = collective.Config(tracker_host_ip=HOST)
    return xgboost.train(client, parameters, rows, 1, coll_cfg=tracker)["booster"]


def best_time(function, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_table(header, rows):
    for cells in header, ["---"] * len(header), *rows:
        print("|", " | ".join(map(str, cells)), "|")


def compare_in_memory(options):
    with start_cluster("8GB") as client:
        X, y = make_arrays(options.rows or 10_000_000, options.partitions or 10)
        runs = {"flatcart on Dask": best_time(lambda: fit(X, y), options.repeats)}
        if not options.no_peer:
            runs["xgboost.dask, one tree"] = best_time(
                lambda: fit_xgboost(client, X, y), options.repeats
            )
        X, y = dask.compute(X, y)
    local = best_time(lambda: fit(X, y), options.repeats)
    trees = local[1].tree_, runs["flatcart on Dask"][1].tree_
    np.testing.assert_array_equal(*(tree.threshold for tree in trees))
    rows = []
    for name, (seconds, model) in {"flatcart in one process": local, **runs}.items():
        predicted = getattr(model, "inplace_predict", model.predict)(X)
        loss = np.square(predicted - y).mean()
        rows.append([name, f"{seconds:.2f}", f"{seconds / local[0]:.1f}x", f"{loss:.5f}"])
    print_table(["fit", "seconds", "against one process", "training loss"], rows)


def measure_traffic(options):
    """Counts all bytes on the loopback interface, so nothing else should be using it."""
    marks, rounds = [], []

    def mark():
        counters = psutil.net_io_counters(pernic=True)
        sent = next(counters[name].bytes_sent for name in counters if name.startswith("lo"))
        marks.append((sent, len(rounds)))

    def before(owner, name, action):
        method = getattr(owner, name)
        return mock.patch.object(owner, name, lambda *given: (action(), method(*given))[1])

    with start_cluster("8GB"):
        X, y = make_arrays(options.rows or 10_000_000, options.partitions or 10)
        with (
            before(RemoteRows, "histograms", mark),
            before(Workers, "fetch", lambda: rounds.append(None)),
        ):
            mark()
            fit(X, y)
            mark()
    steps = np.diff(marks, axis=0)
    names = ["reading", *(f"level {level}" for level in range(len(steps) - 1)), "all"]
    rows = [
        [name, int(n_rounds), f"{sent / MB:.0f}"]
        for name, (sent, n_rounds) in zip(names, [*steps, steps.sum(axis=0)], strict=True)
    ]
    print_table(["step", "rounds", "MB moved"], rows)


def write_file(folder, seed, n_rows):
    X, y = make_rows(seed, n_rows)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    frame.to_parquet(Path(folder, f"{seed}.parquet"), compression=None, use_dictionary=False)


@contextmanager
def watch_memory(pids):
    """The peak resident bytes of each process, sampled every 20 ms."""
    processes, peaks, done = list(map(psutil.Process, pids)), [0] * len(pids), threading.Event()

    def sample():
        while not done.wait(0.02):
            peaks[:] = np.maximum(peaks, [process.memory_info().rss for process in processes])

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield peaks
    finally:
        done.set()
        thread.join()


def fit_from_parquet(options):
    n_rows = options.rows or 30_000_000
    n_files = options.partitions or n_rows // 250_000
    with tempfile.TemporaryDirectory() as folder, start_cluster(options.memory_limit) as client:
        # In other processes, so that what writing leaves behind is not counted.
        files = [dask.delayed(write_file)(folder, k, n_rows // n_files) for k in range(n_files)]
        dask.compute(files, scheduler="processes")
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        limit = sum(w["memory_limit"] for w in client.scheduler_info()["workers"].values())
        frame, pids = dd.read_parquet(folder), client.run(os.getpid)
        with watch_memory([os.getpid(), *pids.values()]) as peaks:
            seconds, model = best_time(lambda: fit(frame.drop(columns="y"), frame["y"]), 1)
        assert model.tree_.n_node_samples[0] == n_rows
        assert client.run(os.getpid) == pids, "a worker was restarted"
    print_table(
        [
            "rows",
            "files, MB",
            "workers' limit together, MB",
            "peak of client, MB",
            "of each worker, MB",
            "seconds",
        ],
        [
            [
                f"{n_rows:,}",
                *(f"{count / MB:,.0f}" for count in (size, limit, peaks[0])),
                " and ".join(f"{peak / MB:,.0f}" for peak in peaks[1:]),
                f"{seconds:.0f}",
            ]
        ],
    )


if __name__ == "__main__":
    runs = {"memory": compare_in_memory, "traffic": measure_traffic, "parquet": fit_from_parquet}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("run", choices=runs)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--partitions", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true", help="leave out XGBoost")
    parser.add_argument("--memory-limit", default="1.2GB", help="of each worker, for parquet")
    options = parser.parse_args()
    runs[options.run](options)
