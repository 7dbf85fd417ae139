"""What format version 2 added: forests, and small files for trees of many classes."""

import json
import pickle
import struct
import zlib

import numpy as np
import pytest
from forest_cases import KINDS, fit_forest, listings, targets
from sklearn import ensemble, metrics
from sklearn.datasets import make_classification

import flatcart
from flatcart import DecisionTreeClassifier, from_sklearn, load, save


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.flatcart"


def reloaded(model, path):
    save(model, path)
    return load(path)


def results(model, rows):
    found = {"leaf": model.apply(rows), "prediction": model.predict(rows)}
    if hasattr(model, "predict_quantiles"):
        found["quantiles"] = model.predict_quantiles(rows, [0.1, 0.9])
    else:
        found["fractions"] = model.predict_proba(rows)
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    found |= {name: getattr(model, name, None) for name in names}
    found["estimators_"] = [(t.get_params(), t.tree_.arrays) for t in found["estimators_"]]
    return found | {"forest_": None, "estimator_": None, "parameters": model.get_params()}


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_a_forest_comes_back_whole_and_grows_on(path, kind, n_outputs):
    X, y = listings()
    data = X, targets(kind, y, n_outputs), np.linspace(1, 2, len(X))
    parameters = {"bootstrap": True, "oob_score": True, "oob_importances": True}
    model = getattr(flatcart, kind)(30, min_samples_leaf=4, random_state=1, **parameters).fit(*data)
    loaded = reloaded(model, path)
    assert type(loaded) is type(model)
    assert loaded.oob_score_ > 0
    np.testing.assert_equal(results(loaded, X), results(model, X))
    for forest in model, loaded:
        forest.set_params(warm_start=True, n_estimators=33).fit(*data)
    np.testing.assert_equal(results(loaded, X), results(model, X))


def test_members_and_converted_forests_are_saved(path):
    X, y = listings()
    member = fit_forest("RandomForestClassifier").estimators_[2]
    np.testing.assert_array_equal(reloaded(member, path).predict_proba(X), member.predict_proba(X))
    X = X[["area", "rooms"]]
    theirs = ensemble.ExtraTreesRegressor(4).fit(X, y)
    np.testing.assert_allclose(reloaded(from_sklearn(theirs), path).predict(X), theirs.predict(X))


def test_a_metric_comes_back_or_says_that_it_did_not(path):
    kind, (X, y) = "RandomForestRegressor", listings()
    model = fit_forest(kind, n_estimators=30, oob_score=metrics.mean_absolute_error)
    assert reloaded(model, path).oob_score is model.oob_score is metrics.mean_absolute_error
    model = fit_forest(kind, n_estimators=30, oob_score=lambda truth, guess: guess.mean())
    loaded = reloaded(reloaded(model, path), path)
    assert loaded.oob_score_ == model.oob_score_
    with pytest.raises(ValueError, match="loaded without its <lambda>"):
        loaded.fit(X, y.price)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_forest_is_a_fifth_of_scikit_learns_pickle(path, kind):
    X, y = make_classification(2000, random_state=0)
    y = y if kind.endswith("Classifier") else X[:, 0] * X[:, 1] + y
    save(getattr(flatcart, kind)(10, random_state=0).fit(X, y), path)
    theirs = getattr(ensemble, kind)(10, random_state=0).fit(X, y)
    if "categorical_features" not in theirs.get_params():
        pytest.skip("scikit-learn's nodes were smaller before 1.10")
    assert 5 * path.stat().st_size <= len(pickle.dumps(theirs))


@pytest.mark.parametrize("is_chain", [False, True])
def test_a_tree_of_300_classes_is_under_a_megabyte(path, is_chain):
    X = np.arange(1500)[:, None] if is_chain else np.random.default_rng(0).normal(size=(1500, 5))
    model = DecisionTreeClassifier().fit(X, np.arange(1500) % 300)
    np.testing.assert_equal(reloaded(model, path).tree_.arrays, model.tree_.arrays)
    assert path.stat().st_size < 1_000_000
    with pytest.raises(ValueError, match="inflates to more than max_bytes"):
        load(path, max_bytes=1_000_000)


def split_file(path):
    content = path.read_bytes()
    [n_text] = struct.unpack_from("<Q", content, 16)
    return json.loads(content[32 : 32 + n_text]), bytearray(content[32 + n_text :])


def write_file(path, document, data):
    """With a true checksum, so that the later checks run."""
    text = json.dumps(document).encode()
    sizes = struct.pack("<IIQQ", 2, zlib.crc32(text + data), len(text), len(data))
    path.unlink(missing_ok=True)
    path.write_bytes(b"FLATCART" + sizes + text + data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": [10**8]}, "larger than its bytes allow"),
        ({"shape": [39, 1, 21]}, "wrong size"),
        ({"shape": [39, 1, 19]}, "wrong size"),
        ({"length": 60}, "wrong size"),
        ({"length": -1}, "outside its place"),
        ({"length": 10**9}, "outside its place"),
        ({"dtype": "|u1"}, "deflated array of"),
        ({}, "cannot be inflated"),
    ],
)
def test_a_deflated_array_must_be_what_it_claims(path, change, message):
    save(DecisionTreeClassifier().fit(np.arange(20)[:, None], np.arange(20)), path)
    document, data = split_file(path)
    entry = document["value"]["deflated"]
    entry |= change
    data[entry["offset"]] ^= not change
    write_file(path, document, data)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_deflated_array_cannot_be_made_into_objects(path):
    save(DecisionTreeClassifier().fit(np.arange(20)[:, None], np.arange(20)), path)
    document, data = split_file(path)
    write_file(path, document | {"value": {"tuple": document["value"]}}, data)
    with pytest.raises(ValueError, match="unknown type 'deflated'"):
        load(path)


def refuses_or_works(path, rows):
    try:
        model = load(path)
    except ValueError:
        return "refused"
    forest = model.forest_
    assert (forest.apply(rows, False, 1) < forest.node_counts).all()
    assert len(forest.average(rows, False, 1)) == len(rows)
    return "works"


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in list(keys):
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.slow
def test_a_damaged_forest_under_a_true_checksum_is_refused_or_harmless(path, kind):
    save(fit_forest(kind, n_estimators=2, max_depth=3), path)
    (document, data), rng = split_file(path), np.random.default_rng(0)
    rows, outcomes = rng.integers(-1, 90, (300, 5)).astype(np.float64), set()
    for _ in range(300):
        damaged = data.copy()
        damaged[rng.integers(len(data))] = rng.choice([0, 1, 2, 3, 127, 128, 255])
        write_file(path, document, damaged)
        with np.errstate(all="ignore"):
            outcomes.add(refuses_or_works(path, rows))
    for holder, key in [*places(document["forest"]), *places(document["record"])]:
        original = holder[key]
        for holder[key] in None, -1, 2**40, "", []:
            write_file(path, document, data)
            outcomes.add(refuses_or_works(path, rows))
        holder[key] = original
    assert outcomes == {"refused", "works"}
