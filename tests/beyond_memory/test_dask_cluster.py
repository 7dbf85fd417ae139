"""Fits on a real cluster of worker processes."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from dask_cases import (
    SHUFFLES,
    assert_same_model,
    check_shuffled_rows,
    mixed,
    numbers,
    shuffled,
    unequal_chunks,
)
from distributed import Client, LocalCluster, futures_of

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor
from flatcart.distributed.on_disk import OnDisk
from flatcart.distributed.store import RemoteRows
from flatcart.distributed.workers import Workers

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def watch(monkeypatch, owner, name, look):
    """Show `look` each result of a method."""
    method = getattr(owner, name)

    def watched(self, *arguments):
        result = method(self, *arguments)
        look(result)
        return result

    monkeypatch.setattr(owner, name, watched)


@pytest.mark.parametrize("max_depth", [5, None])
@pytest.mark.parametrize("sort_by", [None, "target", "feature"])
def test_the_local_tree_is_reproduced(client, sort_by, max_depth):
    X, y = numbers()
    order = {None: slice(None), "target": y.argsort(), "feature": X[:, 2].argsort()}[sort_by]
    model = DecisionTreeRegressor(max_depth=max_depth)
    model.fit(unequal_chunks(X[order]), unequal_chunks(y[order]))
    assert_same_model(model, DecisionTreeRegressor(max_depth=max_depth).fit(X, y))


def test_from_parquet_to_predictions(client, tmp_path, capsys):
    X, y = mixed()
    y, weight = (y > 1).map({True: "yes", False: "no"}), np.linspace(0, 2, len(y))
    dd.from_pandas(X.assign(sales=y, weight=weight), 5).to_parquet(tmp_path)
    frame, parameters = dd.read_parquet(tmp_path), {"max_leaf_nodes": 60, "verbose": True}
    model = DecisionTreeClassifier(**parameters).fit(frame[list(X)], frame.sales, frame.weight)
    assert "Growing the tree: 100%" in capsys.readouterr().err
    local = DecisionTreeClassifier(**parameters).fit(X, y, weight)
    assert_same_model(model, local)
    np.testing.assert_array_equal(model.predict(frame).compute(), local.predict(X))
    np.testing.assert_allclose(model.predict_proba(frame).compute(), local.predict_proba(X))
    assert model.score(frame, frame.sales) == pytest.approx(local.score(X, y))


@pytest.mark.parametrize("operation", SHUFFLES)
def test_shuffled_rows_are_aligned_or_refused(client, operation):
    check_shuffled_rows(shuffled(operation))


def generated(n_rows, noise=False):
    """Made on the workers."""
    rng = da.random.default_rng(0)
    X = rng.standard_normal((n_rows, 8), chunks=(n_rows // 6, -1))
    y = rng.standard_normal(n_rows, chunks=n_rows // 6)
    return X, y if noise else y + X[:, 0] + X[:, 1] + X[:, 2]


def test_a_level_costs_a_few_rounds_and_the_client_sees_few_cells(client, monkeypatch):
    X, y = generated(600_000)
    rounds, cells = [], []
    watch(monkeypatch, Workers, "fetch", rounds.append)
    watch(monkeypatch, RemoteRows, "probe", lambda found: cells.append(len(found.values)))
    model = DecisionTreeRegressor(max_depth=6).fit(X, y)
    assert model.get_n_leaves() == 64
    assert len(rounds) <= 6 + 5 * 6
    assert 0 < sum(cells) < 6 * X.size / 20


def test_fetched_cells_stay_within_the_budget_on_noise(client, monkeypatch):
    X, y = generated(600_000, noise=True)
    sizes = []

    def weigh(found):
        parts = found.values, *found.targets, found.buckets, found.lows, found.highs
        sizes.append(sum(part.nbytes for part in parts))

    monkeypatch.setattr(Workers, "bytes_a_thread", lambda _: 64 << 20)  # so 1 MiB a round
    watch(monkeypatch, RemoteRows, "probe", weigh)
    model = DecisionTreeRegressor(max_depth=3).fit(X, y)
    assert 1 << 19 < max(sizes) <= 1 << 20
    assert sum(sizes) < X.nbytes
    assert_same_model(model, DecisionTreeRegressor(max_depth=3).fit(X.compute(), y.compute()))


def test_blocks_on_disk_can_move_between_workers(client, monkeypatch):
    X, y = mixed()
    histograms, moved = RemoteRows.histograms, []

    def move_and_sum(store, batch):
        for block in futures_of(store.blocks):
            copies = [
                client.submit(type, block, workers=[to], pure=False) for to in client.nthreads()
            ]
            moved.extend(client.gather(copies))
        return histograms(store, batch)

    monkeypatch.setattr(Workers, "can_hold", lambda *_: False)
    monkeypatch.setattr(RemoteRows, "histograms", move_and_sum)
    model = DecisionTreeRegressor(max_depth=7).fit(dd.from_pandas(X, 5), y)
    assert set(moved) == {OnDisk}
    assert_same_model(model, DecisionTreeRegressor(max_depth=7).fit(X, y))


def test_bad_input_raises_its_own_error(client):
    X = np.ones((40, 3))
    X[-1, 2] = np.inf
    with pytest.raises(ValueError, match="infinity in column 2"):
        DecisionTreeRegressor().fit(da.from_array(X, 10), np.arange(40))
    with pytest.raises(ValueError, match="y contains NaN"):
        DecisionTreeRegressor().fit(da.ones((40, 2), chunks=10), np.full(40, np.nan))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.parametrize("fits", [True, False], ids=["in memory", "on disk"])
def test_a_killed_worker_costs_only_time(client, monkeypatch, fits):
    monkeypatch.setattr(Workers, "can_hold", lambda *_: fits)
    X, y = generated(600_000)
    routings = kill_a_worker_after(3, client, monkeypatch)
    model = DecisionTreeRegressor(max_depth=7).fit(X, y)
    assert len(routings) > 3
    assert_same_model(model, DecisionTreeRegressor(max_depth=7).fit(X.compute(), y.compute()))
    client.wait_for_workers(2, timeout=120)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.parametrize("persists", [False, True])
def test_a_killed_worker_is_an_error_where_a_shuffle_is_repeated(client, monkeypatch, persists):
    frame = shuffled("merge", n_rows=100_000)
    frame = frame.persist() if persists else frame
    kill_a_worker_after(1, client, monkeypatch)
    with pytest.raises(RuntimeError, match=r"A worker was lost.*Parquet"):
        DecisionTreeRegressor(max_depth=3).fit(frame[["a", "b"]], frame.y)
    client.wait_for_workers(2, timeout=120)


def kill_a_worker_after(n_routings, client, monkeypatch):
    """Returns the list to which each routing is added."""
    routings = []

    def count_and_kill(children):
        routings.append(children)
        if len(routings) == n_routings:
            held = client.has_what()
            busiest = max(held, key=lambda worker: len(held[worker]))
            os.kill(client.run(os.getpid, workers=[busiest])[busiest], signal.SIGKILL)

    watch(monkeypatch, RemoteRows, "route", count_and_kill)
    return routings
