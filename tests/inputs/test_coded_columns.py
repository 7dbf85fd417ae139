"""A column remembers where the ids of a categorical dtype lead, and no answer depends on it."""

import gc
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from flatcart._inputs import levels
from flatcart._inputs.features import encode_features, read_features

WORDS = [f"shop {i}" for i in range(300)]


def arrow(labels, listed):
    ids = pa.array([None if label is None else listed.index(label) for label in labels], "int16")
    return pa.table({"c": pa.DictionaryArray.from_arrays(ids, listed)})


MAKERS = {
    "pandas": lambda labels, listed: pd.DataFrame({"c": pd.Categorical(labels, listed)}),
    "enum": lambda labels, listed: pl.DataFrame({"c": labels}, {"c": pl.Enum(listed)}),
    "categorical": lambda labels, listed: pl.DataFrame({"c": labels}, {"c": pl.Categorical}),
    "arrow": arrow,
}


def test_any_batches_of_any_dtypes_in_turn():
    rng = np.random.default_rng(0)
    _, schema = read_features({"c": WORDS[:200]}, "from_dtype")
    position = {word: schema.column(0).levels.index(word) for word in WORDS[:200]}
    position["SHOP  7"] = position["shop 7"]
    for library in rng.choice(list(MAKERS), 24):
        listed = rng.permutation([*WORDS, "SHOP  7"])[: rng.choice([5, 301])].tolist()
        labels = rng.choice([*listed, None], 600).tolist()
        frame = MAKERS[library](labels, listed)
        for start, stop in (0, 1), (0, 0), (5, 80), (60, 200), (0, 600), (9, 90):
            expected = [position.get(label, np.nan) for label in labels[start:stop]]
            assert_array_equal(encode_features(frame[start:stop], schema)[:, 0], expected)
        del frame
        gc.collect(0)  # polars may now give its ids to other labels


@pytest.mark.parametrize("library", MAKERS)
def test_each_label_is_looked_up_once(library, monkeypatch):
    if library in ("enum", "categorical") and not hasattr(pl, "Categories"):
        pytest.skip("the dtypes of an older polars do not fix the ids")
    frame, asked, positions = MAKERS[library](WORDS[::-1], WORDS), [], levels._positions
    _, schema = read_features(frame[:200], "from_dtype")
    monkeypatch.setattr(levels, "_positions", lambda *a: asked.extend(a[0]) or positions(*a))
    for stop in (200, 250, 250):
        encode_features(frame[:stop], schema)
    assert sorted(asked) == sorted(WORDS[50:100])
    assert not pickle.loads(pickle.dumps(schema)).column(0).cache


@pytest.mark.parametrize("dtype", [object, "string"])
def test_an_equal_pandas_dtype_needs_no_lookups(dtype, monkeypatch):
    def batch(labels, listed):
        return MAKERS["pandas"](labels, pd.Index(listed, dtype))

    _, schema = read_features(batch(WORDS, WORDS), "from_dtype")
    expected = encode_features(batch(WORDS, WORDS), schema)
    monkeypatch.setattr(levels, "_positions", None)
    assert_array_equal(encode_features(batch(WORDS[::-1], WORDS), schema), expected[::-1])
    monkeypatch.undo()
    assert_array_equal(encode_features(batch(WORDS, WORDS[::-1]), schema), expected)


@pytest.mark.parametrize("library", MAKERS)
def test_a_refused_label_is_refused_again_and_only_where_a_row_holds_it(library):
    _, schema = read_features({"c": [1, 2]}, ["c"])
    frame = MAKERS[library](["1", "2"] * 50 + ["two"], ["1", "2", "two"])
    for _ in range(2):
        assert_array_equal(encode_features(frame[:100], schema)[:, 0], [0, 1] * 50)
        with pytest.raises(ValueError, match="holds text, such as 'two'"):
            encode_features(frame, schema)


def test_a_column_of_nothing_but_gaps():
    _, schema = read_features({"c": ["a", "b"]}, "from_dtype")
    for make in MAKERS.values():
        assert np.isnan(encode_features(make([None] * 99, ["a"]), schema)).all()


def test_polars_objects_are_no_categorical_dtype():
    frame = pl.DataFrame({"c": pl.Series(["1", "2"] * 50, dtype=pl.Object)})
    assert read_features(frame, "from_dtype")[1].column(0).kind == "number"


@pytest.mark.parametrize("view", [pa.string_view(), pa.binary_view()])
def test_a_few_levels_of_an_arrow_dictionary_of_views(view):
    table = pa.table({"c": pa.DictionaryArray.from_arrays([7, 3, 7], pa.array(WORDS, view))})
    assert_array_equal(read_features(table, "from_dtype")[0][:, 0], [1, 0, 1])
