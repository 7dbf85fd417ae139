"""Tables and small fitted forests, for the tests of what reads a forest."""

import numpy as np
import pandas as pd

import flatcart

KINDS = [
    "RandomForestClassifier",
    "RandomForestRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
]


def listings(n_rows=300, seed=0):
    """Numbers with gaps, text, a boolean and a date; and two targets."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(80, 20, n_rows).round(1)),
            "rooms": rng.integers(1, 7, n_rows),
            "town": rng.choice(["Oslo", "Nice", "Lima", "上海", None], n_rows),
            "lift": rng.random(n_rows) < 0.5,
            "listed": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(300, size=n_rows), "D"),
        }
    )
    price = X.area.fillna(50) + 20 * (X.town == "Oslo") + 5 * X.rooms + rng.normal(0, 10, n_rows)
    weeks = X.listed.dt.month + 4 * X.lift + rng.poisson(2, n_rows)
    return X, pd.DataFrame({"price": price, "weeks": weeks})


def targets(kind, y, n_outputs=1):
    """Those of `listings`, as this kind of forest takes them."""
    if kind.endswith("Classifier"):
        price = np.array(["low", "fair", "high"])[np.digitize(y.price, [85, 110])]
        y = pd.DataFrame({"price": price, "weeks": np.where(y.weeks > 10, "slow", "quick")})
    return y.price if n_outputs == 1 else y


def fit_forest(kind, n_outputs=1, columns=slice(None), **parameters):
    X, y = listings()
    model = getattr(flatcart, kind)(**{"n_estimators": 6, "random_state": 0, **parameters})
    return model.fit(X.loc[:, columns], targets(kind, y, n_outputs))
