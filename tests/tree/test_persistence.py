import datetime as dt
import enum
import json
import os
import pickle
import struct
import tracemalloc
import zlib
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn import tree as sklearn_tree

from flatcart import (
    DecisionTreeClassifier,
    DecisionTreeClassifierCV,
    DecisionTreeRegressor,
    DecisionTreeRegressorCV,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    export_text,
    load,
    save,
)

# Written by the first release. Never write it again: every later version must open these bytes.
VERSION_1 = Path(__file__).with_name("version_1.flatcart")
PARIS = ZoneInfo("Europe/Paris")


def shipments(n_rows=240):
    """The table behind the fixture, whose every column but `berth` decides some label."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "port": rng.choice(["Oslo", "Nice", "上海", None], n_rows),
            "berth": pd.Categorical(rng.choice([3, 10, 7], n_rows)),
            "sent": pd.Timestamp("2024-01-01", tz=PARIS)
            + pd.to_timedelta(rng.integers(200, size=n_rows), "D"),
            "wait": pd.to_timedelta(rng.integers(48, size=n_rows), "h"),
            "tonnes": np.where(rng.random(n_rows) < 0.2, np.nan, rng.integers(20, size=n_rows)),
        }
    )
    rules = [
        frame.port == "上海",
        frame.sent > pd.Timestamp("2024-06-01", tz=PARIS),
        frame.tonnes.isna(),
        frame.wait > pd.Timedelta(hours=24),
    ]
    return frame, pd.Series(
        np.select(rules, ["far", "summer", "held", "late"], "fine"), name="fate"
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.flatcart"


def reloaded(model, path):
    save(model, path)
    return load(path)


def assert_identical(first, second):
    assert type(first) is type(second)
    if isinstance(first, np.ndarray) and first.dtype != object:
        np.testing.assert_array_equal(first, second, strict=True)
    elif isinstance(first, dict):
        assert_identical(list(first.items()), list(second.items()))
    elif isinstance(first, list | tuple | np.ndarray):
        for pair in zip(first, second, strict=True):
            assert_identical(*pair)
    else:
        assert first == second if isinstance(first, dt.datetime) else repr(first) == repr(second)


def test_the_first_format_still_opens():
    model = load(VERSION_1)
    rows = pd.DataFrame(
        {
            "port": ["上海", "Oslo", "Nice", "unseen", None],
            "berth": [3, 10, 7, 3, 3],
            "sent": pd.to_datetime(["2024-02-01", "2024-07-01", *["2024-02-01"] * 3], utc=True),
            "wait": pd.to_timedelta([1, 1, 1, 40, 1], "h"),
            "tonnes": [5, 5, np.nan, 5, 5],
        }
    )
    assert model.predict(rows).tolist() == ["far", "summer", "held", "late", "fine"]
    assert type(model) is DecisionTreeClassifierCV
    assert model.classes_.tolist() == ["far", "fine", "held", "late", "summer"]
    assert (model.cv, model.class_weight, model.get_n_leaves()) == (3, {"far": 2.0}, 6)
    assert model.ccp_alpha_ in model.cv_results_["ccp_alpha"]
    assert sorted(model.schema_.column(1).levels) == [3, 7, 10]
    assert model.schema_.column(2).time_zone == "Europe/Paris"
    assert model.schema_.output_names == ("fate",)


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        DecisionTreeClassifierCV,
        DecisionTreeRegressorCV,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
    ],
)
def test_a_model_comes_back_whole(path, estimator, n_outputs):
    frame, fate = shipments()
    y = pd.DataFrame({"letters": fate.str.len(), "heavy": (frame.tonnes > 9) * 1})
    model = estimator(max_features=0.8, random_state=1).fit(frame, y.iloc[:, :n_outputs])
    loaded = reloaded(model, path)
    assert type(loaded) is estimator
    assert vars(loaded).keys() == vars(model).keys()
    for name in model.__getstate__():
        assert_identical(getattr(loaded, name), getattr(model, name))
    assert_identical(loaded.tree_.arrays, model.tree_.arrays)
    assert_identical(loaded.predict(frame), model.predict(frame))
    assert export_text(loaded) == export_text(model)


def objects(*items):
    return np.fromiter(items, object)


PAIRS = [
    np.array([False, True]),
    np.array([-3, 4], np.int8),
    np.array([1, 2**64 - 1], np.uint64),
    np.array([1, 2], np.float32),
    np.array(['a"\\\n', "树"]),
    np.array([b"a", b"\xff"]),
    np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
    objects("🌳", "nul\0"),
    objects(1, "1"),
    objects(2**70, np.int16(3)),
    objects((1, "a"), (2, ("b", None))),
    objects(Decimal("1"), Fraction(4, 2)),
    objects(UUID(int=1), b"\0"),
    objects(dt.date(2020, 1, 1), dt.time(12, 30)),
    objects(dt.datetime(2020, 1, 1, tzinfo=PARIS), dt.datetime(2021, 1, 1, tzinfo=dt.UTC)),
    objects(dt.timedelta(-1, 2, 3), pd.Timedelta(1, "ns")),
    objects(pd.Timestamp(1, tz=PARIS), pd.Timestamp("2020-01-01", tz="UTC")),
    objects(pd.Period("2020Q1"), pd.Period("2020Q2")),
    objects(pd.Interval(-np.inf, 0.5), pd.Interval(0.5, np.inf)),
]


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: type(pair[0]).__name__)
def test_labels_and_categories_keep_their_types(path, pair):
    levels = pd.Index(pair, object, tupleize_cols=False)
    X = pd.DataFrame({"level": pd.Categorical.from_codes([0, 1, 0, 1], levels)})
    model = DecisionTreeClassifier().fit(X, pair[[0, 1, 0, 1]])
    loaded = reloaded(model, path)
    assert_identical(loaded.classes_, model.classes_)
    assert_identical(loaded.schema_.column(0).levels, model.schema_.column(0).levels)
    assert_identical(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize(
    "parameters",
    [
        {"min_samples_split": 1.0, "min_samples_leaf": 1, "max_depth": np.int32(3)},
        {"ccp_alpha": np.float64(0.5), "min_impurity_decrease": float("inf")},
        {"class_weight": [{0: 1, np.int64(1): 2.5}], "monotonic_cst": (1, 0)},
        {"categorical_features": np.array([True, False]), "random_state": np.random},
        {"categorical_features": pd.Index(["a"]), "monotonic_cst": {"b": -1}},
        {"categorical_features": pd.Series([True, False], ["a", "b"])},
        {"categorical_features": range(1)},
    ],
)
def test_parameters_keep_their_types(path, parameters):
    model = DecisionTreeClassifier(**parameters).fit(pd.DataFrame({"a": [0, 1], "b": 1}), [0, 1])
    assert_identical(reloaded(model, path).get_params(), model.get_params())


@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "Philox", "SFC64"])
@pytest.mark.parametrize("wrapper", [np.random.RandomState, np.random.Generator])
def test_a_random_state_goes_on_where_it_was(path, wrapper, bits):
    model = DecisionTreeRegressor(random_state=wrapper(getattr(np.random, bits)(5)))
    loaded = reloaded(model.fit([[0], [1]], [0, 1]), path)
    assert type(loaded.random_state) is wrapper
    assert loaded.random_state.normal() == model.random_state.normal()


def test_folds_and_splitters_come_back_or_say_that_they_did_not(path):
    X, y = np.arange(30.0)[:, None], np.arange(30) // 7
    splitters = [
        model_selection.KFold(3, shuffle=True, random_state=1),
        model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=1),
        model_selection.PredefinedSplit(np.arange(30) % 2),
        list(model_selection.KFold(3).split(X)),
    ]
    for cv in splitters:
        model = DecisionTreeRegressorCV(cv=cv).fit(X, y)
        assert_identical(reloaded(model, path).fit(X, y).cv_results_, model.cv_results_)
    model = DecisionTreeRegressorCV(cv=splitters[0].split(X)).fit(X, y)
    loaded = reloaded(reloaded(model, path), path)
    assert_identical(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="loaded without its generator"):
        loaded.fit(X, y)


def test_a_loaded_tree_takes_little_more_memory_than_its_arrays(path):
    rng = np.random.default_rng(0)
    save(DecisionTreeClassifier().fit(rng.random((5000, 2)), rng.choice([*"abc"], 5000)), path)
    n_bytes = sum(array.nbytes for array in load(path).tree_.arrays)
    tracemalloc.start()
    load(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.3 * n_bytes


@pytest.mark.parametrize("count", [0, 127, 128, 2**15, 2**31, 2**63 - 1])
def test_a_large_tree_comes_back_whole_from_narrower_integers(path, count):
    model = DecisionTreeRegressor().fit(np.arange(2100)[:, None], np.arange(2100))
    tree = model.tree_ = model.tree_.replace(n_node_samples=np.full(4199, count))
    save(model, path)
    assert path.stat().st_size < 0.7 * sum(array.nbytes for array in tree.arrays)
    for found, expected in zip(load(path).tree_.arrays, tree.arrays, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_a_tree_of_depth_1499_is_saved_and_pickled(path):
    X, y = np.arange(1500)[:, None], np.arange(1500) % 2
    model = DecisionTreeClassifier().fit(X, y)
    for restored in (reloaded(model, path), pickle.loads(pickle.dumps(model))):
        assert restored.get_depth() == 1499
        np.testing.assert_array_equal(restored.predict(X), y)


def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(path, monkeypatch):
    def disk_is_full(descriptor):
        raise OSError("No space left on device")

    path.write_text("earlier")
    colours = list(enum.Enum("Colour", ["RED", "BLUE"]))
    with pytest.raises(TypeError, match="holds no Colour"):
        save(DecisionTreeClassifier().fit([[0], [1]], colours), path)
    with pytest.raises(ValueError, match="not fitted"):
        save(DecisionTreeClassifier(), path)
    with pytest.raises(TypeError, match="from_sklearn"):
        save(sklearn_tree.DecisionTreeClassifier().fit([[0]], [0]), path)
    with pytest.raises(ValueError, match="not a regular file"):
        save(load(VERSION_1), path.parent)
    monkeypatch.setattr(os, "fsync", disk_is_full)
    with pytest.raises(OSError, match="No space"):
        save(load(VERSION_1), path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("earlier", [path])


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_again_keeps_the_link_and_the_permissions(path):
    path.touch(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    save(load(VERSION_1), str(link))
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert load(path).get_n_leaves() == 6


def split_file():
    content = VERSION_1.read_bytes()
    [n_text] = struct.unpack_from("<Q", content, 16)
    return json.loads(content[32 : 32 + n_text]), bytearray(content[32 + n_text :])


def write_file(path, document, data):
    """A file with a true checksum, laid out as the manual says, so that the later checks run."""
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    sizes = struct.pack("<IIQQ", 1, zlib.crc32(text + data), len(text), len(data))
    path.unlink(missing_ok=True)
    path.write_bytes(b"FLATCART" + sizes + text + data)


def test_foreign_newer_and_oversized_files_are_refused(path):
    content = VERSION_1.read_bytes()
    for wrong, message in [
        (b"", "not a flatcart model"),
        (pickle.dumps(load(VERSION_1)), "not a flatcart model"),
        (content[:8] + struct.pack("<I", 3) + content[12:], "version 3.*upgrade"),
        (content[:24] + struct.pack("<Q", 2**40) + content[32:], "max_bytes"),
        (content + b"\0", "damaged"),
    ]:
        path.write_bytes(wrong)
        with pytest.raises(ValueError, match=message):
            load(path)
    with pytest.raises(ValueError, match="max_bytes is 100"):
        load(VERSION_1, max_bytes=100)
    write_file(path, b"[" * 100_000, b"")
    with pytest.raises(ValueError, match="invalid"):
        load(path)


def test_every_cut_and_every_changed_byte_is_refused(path):
    content = VERSION_1.read_bytes()
    for at in range(len(content)):
        changed = content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :]
        for damaged in (content[:at], changed):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="Cannot load"):
                load(path)
            path.unlink()  # truncating a file is far slower than making one


@pytest.mark.parametrize(
    ("name", "wrong"), [("right", 99), ("right", 0), ("left", 0), ("feature", 5), ("feature", -7)]
)
def test_a_bad_index_or_a_cycle_is_refused(path, name, wrong):
    document, data = split_file()
    struct.pack_into("<q", data, document[name]["array"]["offset"], wrong)
    write_file(path, document, data)
    with pytest.raises(ValueError, match="Invalid tree"):
        load(path)


@pytest.mark.parametrize("shape", [[10**12], [10**12, 0], [-1]])
def test_an_array_cannot_claim_more_than_the_file_holds(path, shape):
    document, data = split_file()
    document["feature"]["array"]["shape"] = shape
    write_file(path, document, data)
    with pytest.raises(ValueError, match="holds an array"):
        load(path)


def refuses_or_works(path, rows):
    try:
        model = load(path)
    except ValueError:
        return "refused"
    assert np.isin(model.tree_.apply(rows), np.flatnonzero(model.tree_.left < 0)).all()
    assert model.tree_.majority(rows, model.classes_).shape == (len(rows),)
    assert model.prune(0.01).get_n_leaves() <= model.get_n_leaves()
    return "works"


def test_damaged_arrays_under_a_true_checksum_never_reach_a_kernel(path):
    rng = np.random.default_rng(0)
    rows = rng.integers(-1, 4, (2500, 5)).astype(np.float64)
    outcomes = set()
    for _ in range(1000):
        document, data = split_file()
        for at in rng.integers(len(data), size=2):
            data[at] = rng.choice([0, 1, 2, 3, 127, 128, 255])
        write_file(path, document, data)
        with np.errstate(all="ignore"):
            outcomes.add(refuses_or_works(path, rows))
    assert outcomes == {"refused", "works"}


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in list(keys):
        yield value, key
        yield from places(value[key])


@pytest.mark.slow
def test_a_damaged_document_under_a_true_checksum_is_refused_or_harmless(path):
    document, data = split_file()
    junk = [None, -1, 2**31, 10**30, 0.5, "", "|O", [], [[]], {}, {"tuple": 1}, {"os.system": ""}]
    outcomes = set()
    for holder, key in places(document):
        original = holder[key]
        for holder[key] in junk:
            write_file(path, document, data)
            outcomes.add(refuses_or_works(path, np.zeros((3, 5))))
        holder[key] = original
    assert outcomes == {"refused", "works"}
