"""Fitted models of every kind, each with rows that probe its thresholds, gaps and levels."""

import dataclasses
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn.tree

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor, from_sklearn

AWKWARD = [
    "it's",
    'say "hi"',
    "back\\slash\\",
    "a&amp;b <b>",
    "$5 or $x_{",
    "two\nlines",
    "决策树",
    "tick`; -- 100%s",
]
EPOCH = pd.Timestamp("1970-01-01")


class Case(NamedTuple):
    model: Any
    X: pd.DataFrame  # the training rows
    rows: pd.DataFrame  # those and the probes


def mixed_frame(n: int = 400) -> pd.DataFrame:
    random = np.random.default_rng(0)
    micros = pd.to_timedelta(random.integers(-(10**13), 10**13, n), unit="us")
    frame = pd.DataFrame(
        {
            "age": random.normal(40, 10, n),
            "small": random.normal(size=n).astype(np.float32),
            "count": random.integers(0, 9, n),
            "member": pd.array(random.random(n) < 0.5, dtype="boolean"),
            "town": random.choice(["Oslo", "Lima", "Kyiv", "Pune", "Cork"], n),
            "shop": pd.Categorical([f"shop {k}" for k in random.integers(0, 90, n)]),
            "floor": pd.Categorical(random.choice([-1, 0, 2, 70], n)),
            "day": pd.Series(EPOCH + micros).dt.date,
            "seen": EPOCH + micros[::-1],
            "paid": (pd.Timestamp("2024-03-31", tz="UTC") + micros / 1000).tz_convert(
                "Europe/Oslo"
            ),
            "wait": pd.to_timedelta(random.integers(-(10**11), 10**12, n), unit="us"),
        }
    )
    frame["paid"] = frame["paid"].dt.floor("us")
    for name in ("age", "member", "town", "floor", "day", "paid", "wait"):
        frame[name] = frame[name].mask(random.random(n) < 0.15)
    return frame


def _mixed(kind: str) -> tuple[Any, pd.DataFrame, Any]:
    X, random = mixed_frame(), np.random.default_rng(1)
    labels = random.choice(["low", "mid", "high"], len(X))
    if kind == "classes":
        return DecisionTreeClassifier(min_samples_leaf=2), X, labels
    if kind == "values":
        return DecisionTreeRegressor(), X, random.normal(size=len(X))
    if kind == "several classes":
        y = pd.DataFrame({"grade": labels, "again": random.choice(["yes", "no"], len(X))})
        return DecisionTreeClassifier(max_depth=6), X, y
    y = pd.DataFrame(random.normal(size=(len(X), 2)), columns=["cost", "gain"])
    return DecisionTreeRegressor(max_depth=6), X, y


def _awkward() -> tuple[Any, pd.DataFrame, Any]:
    random = np.random.default_rng(2)
    X = pd.DataFrame(random.normal(size=(200, len(AWKWARD))), columns=AWKWARD)
    X["leaf"] = random.choice(AWKWARD, 200)
    X["true"] = random.integers(0, 2, 200)
    return DecisionTreeClassifier(), X, random.choice(AWKWARD, 200)


def _one_column(model: Any, x: Any, y: Any) -> tuple[Any, pd.DataFrame, Any]:
    return model, pd.DataFrame({"x": x}), y


def _extremes() -> tuple[Any, pd.DataFrame, Any]:
    random = np.random.default_rng(3)
    x = random.normal(size=300) * 10.0 ** random.uniform(-320, 300, 300)
    return _one_column(DecisionTreeRegressor(), x, random.normal(size=300) * 1e-40)


def _odd_levels() -> tuple[Any, pd.DataFrame, Any]:
    random = np.random.default_rng(4)
    levels = {
        "flag": [True, False],
        "rate": [0.1, 0.25, 1e-7],
        "key": [2**60, 2**60 + 1, 5],
        "month": pd.to_datetime(["2024-01-01", "2024-02-01", "1960-03-01"]),
    }
    X = pd.DataFrame({k: pd.Categorical(random.choice(v, 150)) for k, v in levels.items()})
    return DecisionTreeClassifier(), X, random.random(150) < 0.5


def _ordered_and_respelled() -> tuple[Any, pd.DataFrame, Any]:
    random = np.random.default_rng(6)
    grades = ["top", "unused", *AWKWARD, "spare", "low"]
    X = pd.DataFrame(
        {
            "grade": pd.Categorical(random.choice(["top", *AWKWARD, None], 300), grades, True),
            "stars": pd.Categorical(random.choice([5, 1, 3], 300), [5, 4, 3, 2, 1], True),
            "town": random.choice(["Oslo", "OSLO", " Oslo ", "Lima", "lima", "Kyiv"], 300),
        }
    )
    return DecisionTreeClassifier(), X, random.choice(["yes", "no"], 300)


_RECIPES = {
    "classes": lambda: _mixed("classes"),
    "values": lambda: _mixed("values"),
    "several classes": lambda: _mixed("several classes"),
    "several values": lambda: _mixed("several values"),
    "awkward": _awkward,
    "extremes": _extremes,
    "odd levels": _odd_levels,
    "ordered and respelled": _ordered_and_respelled,
    "one leaf": lambda: _one_column(DecisionTreeClassifier(), [1.0, 2.0], ["only", "only"]),
    "is missing": lambda: _one_column(
        DecisionTreeClassifier(), [1, np.nan, 2, np.nan, 3], [0, 1, 0, 1, 0]
    ),
    "deep": lambda: _one_column(DecisionTreeClassifier(), np.arange(1500.0), np.arange(1500) % 2),
}
NAMES = list(_RECIPES)


@cache
def case(name: str) -> Case:
    model, X, y = _RECIPES[name]()
    model.fit(X, y)
    return Case(model, X, pd.concat([X, *_probes(model, X)], ignore_index=True))


def _probes(model: Any, X: pd.DataFrame) -> list[pd.DataFrame]:
    """For each column, copies of rows that reach its splits, with the deciding value replaced."""
    tree, probes = model.tree_, []
    reaching = model.decision_path(X).tocsc()
    for feature, name in enumerate(X.columns):
        kind, nodes = model.schema_.column(feature).kind, np.flatnonzero(tree.feature == feature)
        nodes = nodes[:: len(nodes) // 300 + 1]
        rows, cuts = X.iloc[reaching.indices[reaching.indptr[nodes]]], tree.threshold[nodes]
        cuts = np.where(np.isfinite(cuts), cuts, 0)
        values: list[Any] = []
        if kind == "number":
            values = [cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)]
            values += [np.nan, np.inf, -np.inf]
        elif kind in ("datetime", "duration"):
            origin = EPOCH.tz_localize("UTC") if name == "paid" else EPOCH
            for step in (0, 1):
                times = pd.to_timedelta(np.floor(cuts).astype(np.int64) + step, unit="us")
                times = times if kind == "duration" else origin + times
                values.append(times.tz_convert("Europe/Oslo") if name == "paid" else times)
        elif kind == "ordered":
            values = list(model.schema_.column(feature).levels)
        elif name in ("town", "shop", "leaf"):
            values = ["never seen"]
        elif name == "floor":
            values = [pd.Categorical([999] * len(rows))]
        if kind != "number" and name not in ("key", "flag"):
            values.append(rows[name].where(np.zeros(len(rows), bool)).array)
        probes += [rows.assign(**{name: value}) for value in values if len(rows)]
    return probes


ORIGINS = ["float64", "float32", "scikit-learn", "earlier release"]


@cache
def decimal_case(origin: str, dtype: type) -> Case:
    """A full tree on short decimals, and new rows of `dtype`, many of which lie on thresholds."""
    random = np.random.default_rng(5)

    def draw(n: int) -> pd.DataFrame:
        tenths, cents = random.normal(0, 3, n).round(1), random.uniform(40, 43, n).round(2)
        return pd.DataFrame({"dose": tenths, "price": cents})

    X, y = draw(400), random.normal(size=400)
    if origin == "scikit-learn":
        model = from_sklearn(sklearn.tree.DecisionTreeRegressor(random_state=0).fit(X, y))
    else:
        model = DecisionTreeRegressor().fit(X.astype(np.float32) if origin == "float32" else X, y)
    if origin == "earlier release":  # whose midpoints have binary noise
        tree = model.tree_
        noisy = tree.threshold * (1 + random.choice([-1, 1], tree.node_count) * 2.0**-52)
        model.tree_ = tree.replace(threshold=np.where(tree.left < 0, tree.threshold, noisy))
        model.schema_ = dataclasses.replace(model.schema_, widens_float32=True)
    return Case(model, X, draw(1000).astype(dtype))


def cell(value: Any) -> Any:
    """A frame's cell as a plain Python value, or None."""
    if pd.isna(value):
        return None
    if isinstance(value, pd.Timestamp):
        return value.to_pydatetime()
    if isinstance(value, pd.Timedelta):
        return value.to_pytimedelta()
    return value.item() if isinstance(value, np.generic) else value


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    columns = [[cell(value) for value in frame[name].astype(object)] for name in frame.columns]
    return [dict(zip(frame.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def as_number(value: Any) -> float:
    """A date or duration in microseconds, as the exports document it."""
    if isinstance(value, int | float):
        return float(value)
    if hasattr(value, "year"):
        instant = pd.Timestamp(value)
        value = (instant.tz_convert(None) if instant.tz else instant) - EPOCH
    return float(value // pd.Timedelta(1, "us"))
