"""Fitting, with all preparation. In brackets: the training MSE, or Brier score for classes."""

from functools import partial

import numpy as np
import peers
import pytest
import sklearn.tree
import tables
from report import ONE_THREAD, SKLEARN
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance
from tables import continuous

import flatcart

SECTION = "Fit"
SHALLOW = {"max_depth": 8}
PLAIN = {"discount_levels_above": None}  # the work that scikit-learn does
KINDS = ["skewed", "heavy-tailed", "sorted", "heavily tied", "float64", "Fortran order"]


def case(work, table, *arguments, **parameters):
    return pytest.param(work, partial(table, *arguments), parameters, id=work)


def headline(n):
    size = f"{n:,} x 20"
    return [
        case(f"{size}, depth 8", continuous, n, **SHALLOW),
        case(f"{size}, unlimited", continuous, n),
        case(f"{size}, gini, depth 8", continuous, n, 2, **SHALLOW),
        case(f"{size}, gini, unlimited", continuous, n, 2),
    ]


N, FEW = 200_000, 50_000
TOYS = ["iris", "wine", "breast_cancer", "diabetes", "digits"]
ENTROPY, MEDIANS = {"criterion": "entropy", **SHALLOW}, {"criterion": "absolute_error", **SHALLOW}
CONSTRAINTS = [1, -1, 0, 0] * 5
COMMON_CASES = [
    *headline(N),
    case("flights, depth 8", tables.flights, **SHALLOW),
    case("flights, unlimited", tables.flights),
    *headline(1_000_000),
    *[case(f"{kind}, depth 8", tables.reshaped, kind, **SHALLOW) for kind in KINDS],
    *[case(f"{kind}, unlimited", tables.reshaped, kind) for kind in KINDS[:2]],
    case("entropy, 7 classes, depth 8", continuous, N, 7, **ENTROPY),
    case("Poisson, depth 8", tables.counts, N, criterion="poisson", **SHALLOW),
    case("weights, depth 8", tables.weighted, N, **SHALLOW),
    case("best first, 255 leaves", continuous, N, max_leaf_nodes=255),
    case("noise target, depth 8", tables.noise, N, **SHALLOW),
    case("50,000 x 20, depth 8", continuous, FEW, **SHALLOW),
    case("50,000 x 20, unlimited", continuous, FEW),
    case("flights frame, 50,000 rows, depth 8", tables.flights_frame, **SHALLOW),
    case("flights frame, 50,000 rows, unlimited", tables.flights_frame),
    case("diamonds frame, depth 8", tables.diamonds, **SHALLOW),
    case("diamonds frame, unlimited", tables.diamonds),
    case("MNIST 5,000 x 784", tables.mnist),
]
# Only scikit-learn takes part in these.
EXACT_CASES = [
    *[case(name, tables.toy, name) for name in TOYS],
    case("absolute error, 50,000 rows, depth 8", continuous, FEW, **MEDIANS),
    case("max_features sqrt, unlimited", continuous, N, max_features="sqrt"),
    case("max_features sqrt, MNIST", tables.mnist, max_features="sqrt"),
    case("random splitter, depth 8", continuous, N, splitter="random", **SHALLOW),
    case("random splitter, unlimited", continuous, N, splitter="random"),
    case("100 classes, 50,000 rows, depth 12", continuous, FEW, 100, max_depth=12),
    case("monotonic, 50,000 rows", continuous, FEW, monotonic_cst=CONSTRAINTS),
    case("3 outputs, 50,000 rows", tables.several_outputs, FEW),
    case("sparse text, 10,000 x 20,000", tables.text_like),
]
CASES = COMMON_CASES + EXACT_CASES


@pytest.mark.parametrize(("work", "table", "parameters"), CASES)
def test_fit(race, work, table, parameters):
    X, y, weight = (*table(), None)[:3]
    classifies = y.dtype.kind == "i"

    def fit_with(library, **extra):
        Tree = library.DecisionTreeClassifier if classifies else library.DecisionTreeRegressor
        model = Tree(random_state=0, **parameters, **extra).fit(X, y, weight)
        return model.predict_proba if classifies else model.predict

    def loss(name, predict):
        errors = (predict(X) - (peers.indicators(y) if classifies else y)) ** 2
        return np.average(errors.reshape(len(y), -1).sum(axis=1), weights=weight)

    is_common = any(work == each.id for each in COMMON_CASES)
    native = {"categorical_features": "from_dtype"} if hasattr(X, "columns") else {}
    rivals = {
        ONE_THREAD: partial(fit_with, flatcart, n_jobs=1, **PLAIN),
        SKLEARN: partial(fit_with, sklearn.tree, **native),
        **(peers.other_fits(X, y, weight, classifies, parameters) if is_common else {}),
    }
    answers = race(work, partial(fit_with, flatcart, **PLAIN), rivals, loss)

    ours, theirs = (loss(name, answers[name]) for name in ("flatcart", SKLEARN))
    assert ours == loss(ONE_THREAD, answers[ONE_THREAD])
    # Ties fall differently, and random draws much more so.
    slack = 0.25 if "splitter" in parameters or "monotonic_cst" in parameters else 0.01
    assert ours <= theirs * (1 + slack) + 1e-3 * y.var()


@pytest.mark.parametrize("power", [1.2, 1.5, 2])
def test_deviance(race, power):
    """No peer has these in a single exact tree. So they race our own Poisson."""
    X, counts = tables.counts(N)
    name, parameters = f"Tweedie {power}", {"criterion": "tweedie", "tweedie_power": power}
    if power == 2:
        name, parameters, counts = "gamma", {"criterion": "gamma"}, counts + 1
    y = np.random.default_rng(6).gamma(counts)  # the total of so many claims

    def fit(**parameters):
        return flatcart.DecisionTreeRegressor(**SHALLOW, **parameters).fit(X, y)

    rivals = {"our Poisson": partial(fit, criterion="poisson")}
    answers = race(f"{name}, depth 8", partial(fit, **parameters), rivals)
    errors = [mean_tweedie_deviance(y, m.predict(X), power=power) for m in answers.values()]
    assert errors[0] <= 1.01 * errors[1]


def test_quantile(race):
    """scikit-learn's nearest is one round of boosting. In brackets: the pinball loss."""
    (X, y), quantile = continuous(FEW), 0.9
    ours = flatcart.DecisionTreeRegressor(criterion="quantile", quantile=quantile, **SHALLOW)
    theirs = GradientBoostingRegressor(
        loss="quantile", alpha=quantile, n_estimators=1, learning_rate=1, random_state=0, **SHALLOW
    )

    def loss(name, model):
        return mean_pinball_loss(y, model.predict(X), alpha=quantile)

    work = "quantile 0.9, 50,000 rows, depth 8 (one round of boosting)"
    answers = race(work, partial(ours.fit, X, y), {SKLEARN: partial(theirs.fit, X, y)}, loss=loss)
    assert loss("flatcart", answers["flatcart"]) <= loss(SKLEARN, answers[SKLEARN])
