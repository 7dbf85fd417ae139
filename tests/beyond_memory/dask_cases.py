"""Tables for the Dask tests, and the comparison with a fit in memory."""

from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from flatcart import DecisionTreeRegressor


def numbers(n_rows=40_000, seed=0):
    """With gaps, ties and a skewed column."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 5))
    y = np.sin(2 * X[:, 0] * X[:, 1]) + X[:, 2] + (X[:, 3] > 0.3) + rng.standard_normal(n_rows) / 2
    X[:, 2], X[:, 3] = np.exp(3 * X[:, 2]), X[:, 3].round(1)
    X[rng.random(n_rows) < 0.1, 1] = np.nan
    return X, y


def mixed(n_rows=12_000):
    """Sorted by its categories, so that no partition has them all."""
    rng = np.random.default_rng(1)
    city, shop = np.sort(rng.integers(0, 9, n_rows)), rng.integers(0, 300, n_rows)
    frame = pd.DataFrame(
        {
            "size": rng.standard_normal(n_rows),
            "city": pd.Series([f"city {'xbkapcqdm'[code]}" for code in city], dtype="category"),
            "shop": [f"shop {code}" for code in shop],
            "day": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(shop * 7 % 90, "D"),
            "open": rng.random(n_rows) < 0.5,
            "visits": pd.array(rng.poisson(4, n_rows), "Int64"),
        }
    )
    y = frame["size"] + np.sin(city * 2) + np.cos(shop) + frame["open"] + frame["day"].dt.day / 20
    for name in "size", "city", "shop", "visits":
        frame.loc[rng.random(n_rows) < 0.05, name] = None
    frame.loc[: n_rows // 3, "shop"] = None
    return frame, (y + rng.standard_normal(n_rows) / 3).rename("sales")


def unequal_chunks(values):
    """Two of them are empty, and one has a single row."""
    n_rows = len(values)
    lengths = (0, n_rows // 7, 1, 0, n_rows // 2)
    return da.from_array(values, ((*lengths, n_rows - sum(lengths)), *[2] * (values.ndim - 1)))


def unequal_partitions(values):
    """One of them is empty, and each lists only the categories that it holds."""
    edges = [0, len(values) // 4, len(values) // 4, len(values) // 3, len(values)]
    parts = [values.iloc[begin:end].copy() for begin, end in pairwise(edges)]
    for part in parts:
        for name in part.select_dtypes("category") if part.ndim == 2 else ():
            part[name] = part[name].cat.remove_unused_categories()
    return dd.from_map(lambda turn: parts[turn], range(len(parts)), meta=parts[0].iloc[:0])


def assert_same_model(model, local):
    assert model.schema_ == local.schema_
    for name, expected in local.tree_.arrays._asdict().items():
        found = getattr(model.tree_, name)
        if name in ("value", "impurity", "weighted_n_node_samples"):
            np.testing.assert_allclose(found, expected, 1e-9, 1e-11, err_msg=name)
        else:
            np.testing.assert_array_equal(found, expected, name)
    np.testing.assert_equal(getattr(model, "classes_", None), getattr(local, "classes_", None))


SHUFFLES = {
    "merge": lambda left, right: left.merge(right, broadcast=False),
    "broadcast": lambda left, right: left.merge(right, broadcast=True),
    "lookup": lambda left, right: right.repartition(npartitions=1).merge(left),
    "groupby": lambda left, right: left.assign(b=left.key % 3).groupby("key").max(),
    "set_index": lambda left, right: left.assign(b=left.key % 3).set_index("group"),
    "sort_values": lambda left, right: left.assign(b=left.key % 3).sort_values("group"),
    "shuffle": lambda left, right: left.assign(b=left.key % 3).shuffle("group"),
}


def shuffled(operation, n_rows=3000):
    """A frame in which y is 3 * a + b, so that a tree on aligned rows is perfect."""
    rng = np.random.default_rng(0)
    key, a = rng.permutation(n_rows), rng.integers(0, 4, n_rows)
    left = pd.DataFrame({"key": key, "a": a, "group": key % 50, "y": 3.0 * a + key % 3, "w": 1.0})
    right = pd.DataFrame({"key": np.arange(n_rows), "b": np.arange(n_rows) % 3})
    return SHUFFLES[operation](dd.from_pandas(left, 6), dd.from_pandas(right, 3))


def check_shuffled_rows(frame):
    X, y, table = frame[["a", "b"]], frame.y, frame.compute()
    model = DecisionTreeRegressor().fit(X, y, frame.w)
    assert model.score(table, table.y) == 1
    assert model.score(X, y, frame.w) == 1
    for rows in X, frame:
        predicted = model.predict(rows)
        for labelled in frame.assign(p=predicted)[["y", "p"]], frame[["y"]].assign(p=predicted):
            np.testing.assert_array_equal(*labelled.compute().to_numpy().T)
    both = frame[["a", "b", "y"]].values
    assert (
        DecisionTreeRegressor().fit(both[:, :2], both[:, 2]).score(table[["a", "b"]], table.y) == 1
    )

    for apart in (
        (X, y.values),
        (X.values, y),
        (X.values, y.values),
        (X, table.y),
        (X, y, frame.w.values),
        (X.persist(), y),
    ):
        for method in DecisionTreeRegressor().fit, model.score:
            with pytest.raises(ValueError, match=r"same order.*persist"):
                method(*apart)
    with pytest.raises(ValueError, match=r"matched to their rows.*persist"):
        model.predict(X.values)

    held = frame.persist()
    X, y = held[["a", "b"]], held.y
    assert DecisionTreeRegressor().fit(X, y.values).score(X.values, y.compute()) == 1
    np.testing.assert_array_equal(model.predict(X.values).compute(), y.compute())
