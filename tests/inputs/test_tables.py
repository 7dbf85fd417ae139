import dataclasses
import datetime as dt
import decimal
import io
import pickle
import tracemalloc

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor
from flatcart._inputs.features import encode_features, read_features

pytestmark = pytest.mark.filterwarnings("error")

NAN, DAY = np.nan, 86_400e6
CELLS = {
    "number": [0.1, None, -2.0, 7.0],
    "count": [3, 1, None, 2**40],
    "flag": [True, False, None, True],
    "text": ["b", "a", "c", None],
    "day": [dt.date(1970, 1, 3), None, dt.date(1969, 12, 31), dt.date(1970, 1, 1)],
    "time": [None, *(dt.datetime(2024, 1, 1, 0, 0, 0, k) for k in (1, 2, 3))],
    "zoned": [*(dt.datetime(1970, 1, k, tzinfo=dt.UTC) for k in (1, 2, 3)), None],
    "span": [dt.timedelta(1), dt.timedelta(microseconds=-5), None, dt.timedelta(0)],
    "price": [decimal.Decimal("1.50"), None, decimal.Decimal("2.25"), decimal.Decimal("3.00")],
    "nothing": [None] * 4,
}
KINDS = ["number", "number", "boolean", "category", "date", "datetime", "datetime", "duration"]
MATRIX = np.transpose(
    [
        [0.1, NAN, -2, 7],
        [3, 1, NAN, 2**40],
        [1, 0, NAN, 1],
        [1, 0, 2, NAN],
        [2 * DAY, NAN, -DAY, 0],
        [NAN, *(19723 * DAY + k for k in (1, 2, 3))],
        [0, DAY, 2 * DAY, NAN],
        [DAY, -5, NAN, 0],
        [1.5, NAN, 2.25, 3],
        [NAN] * 4,
    ]
)
CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda cells: pd.DataFrame(cells, dtype=object),
    "pandas nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "pandas on arrow": lambda cells: pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow in chunks": lambda cells: pa.concat_tables([pa.table(cells)[:1], pa.table(cells)[1:]]),
    "narwhals": lambda cells: nw.from_native(pd.DataFrame(cells)),
    "columns": dict,
    "records": lambda cells: pa.table(cells).to_pylist(),
    "objects": lambda cells: np.array(list(cells.values()), object).T,
    "lists": lambda cells: list(zip(*cells.values(), strict=True)),
}
containers = pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
libraries = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])


def assert_every_container_encodes_to(matrix, schema):
    named = dataclasses.replace(schema, names=tuple(CELLS))
    for make in CONTAINERS.values():
        assert_array_equal(encode_features(make(CELLS), named), matrix)


@containers
def test_every_container_reads_alike(make):
    matrix, schema = read_features(make(CELLS), "from_dtype")
    assert_array_equal(matrix, MATRIX)
    assert [schema.column(feature).kind for feature in range(8)] == KINDS
    assert schema.column(3).levels == ("a", "b", "c")
    assert (schema.column(5).time_zone, schema.column(6).time_zone) == (None, "UTC")
    assert_every_container_encodes_to(MATRIX, schema)


@containers
def test_any_column_can_be_declared_categorical(make):
    matrix, schema = read_features(make(CELLS), [True] * 10)
    ranks = pd.DataFrame(MATRIX).rank(method="dense").to_numpy() - 1
    assert_array_equal(matrix, ranks)
    assert_every_container_encodes_to(ranks, schema)


def test_one_record():
    _, schema = read_features(pl.DataFrame(CELLS), "from_dtype")
    for row in range(4):
        for record in (
            pl.DataFrame(CELLS).row(row, named=True),
            dict(pd.DataFrame(CELLS).loc[row]),
        ):
            assert_array_equal(encode_features(record, schema), MATRIX[[row]])


LETTERS = ["b", None, "a", "b"]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"c": pd.Categorical(LETTERS, ["z", "b", "a"])}),
        pd.DataFrame({"c": pd.array(LETTERS, "string[python]")}),
        pl.DataFrame({"c": LETTERS}, schema={"c": pl.Categorical}),
        pl.DataFrame({"c": LETTERS}, schema={"c": pl.Enum(["z", "b", "a"])}),
        pa.table({"c": pa.array(LETTERS, pa.string_view())}),
        pa.table({"c": pc.run_end_encode(pa.array(LETTERS))}),
        *(
            pd.DataFrame({"c": pd.arrays.ArrowExtensionArray(array)})
            for array in (
                pa.array(LETTERS).dictionary_encode(null_encoding="encode"),
                pa.array(LETTERS, pa.string_view()),
                pc.run_end_encode(pa.array(LETTERS)),
            )
        ),
        pa.table({"c": pa.array(LETTERS).dictionary_encode(null_encoding="encode")}),
        pa.table(
            {
                "c": pa.chunked_array(
                    [pa.array(part).dictionary_encode() for part in (LETTERS[:2], LETTERS[2:])]
                )
            }
        ),
        pa.concat_tables(
            pa.table({"c": pa.array(part).dictionary_encode(null_encoding="encode")})
            for part in (LETTERS[:2], LETTERS[2:])
        ),
        pa.table({"c": pa.array(LETTERS).dictionary_encode()}).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
        np.ma.array([["b"], ["x"], ["a"], ["b"]], mask=[[0], [1], [0], [0]]),
        np.array([("b",), ("",), ("a",), ("b",)], [("c", "U1")]),
    ],
)
def test_levels_do_not_depend_on_how_they_are_stored(frame):
    matrix, schema = read_features(frame, "from_dtype")
    assert schema.column(0).levels == ("a", "b")
    assert_array_equal(matrix[:, 0], [1, NAN, 0, 1])


def test_intervals_are_levels():
    frame = pd.DataFrame({"band": pd.cut([1, 5, 9, 1], [0, 3, 6, 10])})
    assert DecisionTreeRegressor().fit(frame, [1, 2, 3, 1]).predict(frame[1:3]).tolist() == [2, 3]


@libraries
def test_an_unseen_level_is_missing(make):
    model = DecisionTreeRegressor().fit(make({"c": ["a", "b", "b", None]}), [1, 2, 2, 3])
    model = pickle.loads(pickle.dumps(model))
    assert model.predict(make({"c": ["new", None, "a", "b"]})).tolist() == [3, 3, 1, 2]


def test_a_row_predicts_alike_under_different_category_lists():
    model = DecisionTreeRegressor().fit(pd.DataFrame({"c": pd.Categorical(list("abc"))}), [1, 2, 3])
    for categories in (["b"], ["z", "c", "b"]):
        assert model.predict(pd.DataFrame({"c": pd.Categorical(["b"], categories)})) == 2


@pytest.mark.parametrize(("n_levels", "n_classes"), [(92, 3), (30_000, 2)])
def test_many_levels(n_levels, n_classes):
    codes = np.arange(3 * n_levels) % n_levels
    frame, y = pl.DataFrame({"c": [f"level {code}" for code in codes]}), codes % n_classes
    model = DecisionTreeClassifier().fit(frame, y)
    assert (model.get_n_leaves(), model.score(frame, y)) == (n_classes, 1)


@pytest.mark.parametrize("declared", [["k"], [1], [False, True], pd.Index(["k"])], ids=str)
def test_declared_numbers_are_matched_by_label(declared):
    frame = pd.DataFrame({"x": 0, "k": [10, 20, 30]})
    model = DecisionTreeRegressor(categorical_features=declared).fit(frame, [1, 5, 1])
    assert model.is_categorical_.tolist() == [False, True] and model.get_n_leaves() == 2
    assert model.predict(np.array([[0, 20.0], [0, 30.0], [0, 21.0]])).tolist() == [5, 1, 1]


def test_where_categories_are_forbidden_they_are_numbers_or_an_error():
    frame = pd.DataFrame({"k": pd.Categorical([30, 10, None]), "t": list("abc")})
    assert_array_equal(read_features(frame[["k"]], None)[0][:, 0], [30, 10, NAN])
    with pytest.raises(ValueError, match="'t' holds text"):
        read_features(frame, None)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_dates_match_by_instant(unit):
    times = pd.date_range("2024-03-31", periods=60, freq="s", tz="Europe/Paris")
    y = np.arange(60) >= 30
    model = DecisionTreeClassifier().fit(pd.DataFrame({"t": times}), y)
    frame = pd.DataFrame({"t": times.as_unit(unit).tz_convert("Asia/Tokyo")})
    assert model.get_n_leaves() == 2
    for rows in (frame, pl.from_pandas(frame), pa.table(frame), frame.astype(object)):
        assert_array_equal(model.predict(rows), y)
    with pytest.raises(ValueError, match="'t' holds dates without a time zone"):
        model.predict(pd.DataFrame({"t": times.tz_localize(None)}))


def test_nanosecond_durations_stay_apart():
    frame = pd.DataFrame({"d": pd.to_timedelta([100, 200], "ns")})
    assert DecisionTreeRegressor().fit(frame, [1, 2]).predict(frame).tolist() == [1, 2]


@pytest.mark.parametrize("dtype", ["float32", "Float32", "Int64", "Sparse[float]", "float16"])
def test_gaps_in_any_numeric_dtype(dtype):
    frame = pd.DataFrame({"x": [1, 2, None, 4]}).astype(dtype)
    assert DecisionTreeRegressor().fit(frame, range(4)).predict(frame).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("last", "dtype"),
    [(2**24, "f4"), (float(np.float32(0.1)), "f8"), (2**24 + 1, "f8"), (1e300, "f8")],
)
def test_float32_is_used_only_where_it_loses_nothing(last, dtype):
    frame = pd.DataFrame({"x": [*range(5000), last], "c": "a"})
    matrix, schema = read_features(frame, "from_dtype")
    assert matrix.dtype == dtype and matrix.flags.f_contiguous
    assert_array_equal(matrix[:, 0], frame.x)
    assert_array_equal(encode_features(frame, schema), matrix)


@libraries
@pytest.mark.parametrize("other", [[5.0, 5.0, 5.0], ["u", "u", "u"]])
def test_columns_are_matched_by_name(make, other):
    x = [1.0, 2.0, 3.0]
    model = DecisionTreeRegressor().fit(make({"x": x, "unused": other}), x)
    assert model.predict(make({"unused": other, "x": x})).tolist() == x
    assert model.predict(make({"extra": [[1], [2], []], "unused": other, "x": x})).tolist() == x
    assert model.predict(make({"x": x, "unused": other})[:0]).shape == (0,)
    with pytest.raises(ValueError, match=r"lacks.*'unused'"):
        model.predict(make({"x": x}))
    with pytest.raises(ValueError, match="'x' holds text"):
        model.predict(make({"x": ["1", "two", "3"], "unused": other}))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("other", [1.0, "u", True])
def test_predict_reads_only_the_columns_that_the_tree_uses(make, other):
    x = np.arange(20_000.0)
    cells = {"before": [other] * len(x), "x": x, "after": [other] * len(x)}
    frame = make(cells)
    if make is pd.DataFrame:  # each column apart, as `read_csv` leaves them
        frame = frame[["before"]].assign(x=x, after=other)
    model = DecisionTreeClassifier().fit(frame, x > 99)
    if other == "u":  # an unknown level would be read as NaN
        frame = make({**cells, "before": ["v"] * len(x)})
    assert_array_equal(model.predict(frame), x > 99)
    assert not encode_features(frame, model.schema_, needed=[1])[:, [0, 2]].any()


def test_a_frame_that_is_one_array_is_read_in_place():
    frame = pd.DataFrame(np.random.default_rng(0).random((30_000, 3), "f4"), columns=list("abc"))
    matrix, schema = read_features(frame, "from_dtype")
    assert np.shares_memory(matrix, frame.to_numpy())
    assert np.shares_memory(encode_features(frame, schema), matrix)


@pytest.mark.parametrize("n_rows", [3, 3000])
@pytest.mark.parametrize("other", [0.1, 7])
@pytest.mark.parametrize("declared", [[], ["x"]])
def test_a_float32_is_the_number_that_it_prints_as(n_rows, other, declared):
    exact = pd.DataFrame({"x": np.resize([0.1, 0.15, 0.2], n_rows), "other": other})
    model = DecisionTreeRegressor(categorical_features=declared).fit(exact[::2], exact.x[::2])
    if not declared:
        model.fit(exact[exact.x != 0.15], exact.x[exact.x != 0.15])  # 0.15 is on the threshold
    narrow = exact.astype({"x": "f4"})
    rows = [[x, other] for x in narrow.x.to_numpy()]
    forms = [narrow, pl.from_pandas(narrow), pa.table(narrow), rows, np.array(rows, object)]
    forms += [narrow.astype({"x": "Float32"}), narrow.astype({"x": "category"})]
    forms += [[{"x": x, "other": other} for x, _ in rows]]
    forms += [narrow.astype({"x": pd.SparseDtype("f4", 0), "other": pd.SparseDtype("f8", 0)})]
    for form in forms + [sparse.csr_array(exact.to_numpy("f4"))] * (not declared):
        assert_array_equal(model.apply(form), model.apply(exact))


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame, pd.DataFrame])
def test_a_decimal_is_the_number_that_it_prints_as(make):
    prices = [decimal.Decimal(cents).scaleb(-2) for cents in range(1000)]
    assert_array_equal(read_features(make({"x": prices}), None)[0][:, 0], np.arange(1000) / 100)


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame, CONTAINERS["pandas on arrow"], dict])
def test_long_ids_beside_a_gap_stay_apart(make):
    _, schema = read_features(make({"id": [2**60, None, 2**60 + 1]}), ["id"])
    assert schema.column(0).levels == (2**60, 2**60 + 1)


def test_a_frame_of_sparse_columns_is_read_as_sparse():
    rng = np.random.default_rng(0)
    shape, n_cells = (100_000, 500), 50_000
    where = [rng.integers(0, size, n_cells) for size in shape]
    matrix = sparse.coo_array((rng.random(n_cells), where), shape).tocsr()
    frame = pd.DataFrame.sparse.from_spmatrix(matrix).astype(pd.SparseDtype(float, 0))
    frame = frame.add_prefix("word ").assign(length=rng.integers(0, 9, shape[0]))
    matrix = sparse.hstack([matrix, frame[["length"]].to_numpy()], "csr")
    y = matrix[:, [0, 1, 2, 500]].sum(axis=1)
    expected = DecisionTreeRegressor(max_depth=6).fit(matrix, y).predict(matrix)
    tracemalloc.start()
    predicted = DecisionTreeRegressor(max_depth=6).fit(frame, y).predict(frame.iloc[:, ::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predicted, expected)
    assert peak < shape[0] * shape[1]


@libraries
def test_a_long_frame_predicts_as_its_matrix_does(make):
    n_rows = 70_001
    rng = np.random.default_rng(0)
    cells = {"x": rng.random(n_rows), "c": rng.choice(list("abc"), n_rows), "z": [0] * n_rows}
    frame, y = make(cells), (cells["x"] > 0.5) + (cells["c"] == "b") * 2
    model = DecisionTreeClassifier().fit(frame[:500], y[:500])
    matrix = encode_features(frame, model.schema_)
    assert_array_equal(model.apply(frame), model.tree_.apply(matrix))
    assert_array_equal(model.predict_proba(frame), model.tree_.fractions(matrix)[:, 0])
    assert_array_equal(model.predict(frame), model.predict_proba(frame).argmax(axis=1))


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "unique"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collected"),
        (nw.from_native(pl.LazyFrame({"a": [1]})), TypeError, "collected"),
        ({"a": np.array(1.0)}, TypeError, "'a'"),
        ("table.csv", TypeError, "not str"),
        (pa.table({"a": [["x"]]}), TypeError, "'a' holds a"),
        (pa.table({"a": [{"b": 1}]}), TypeError, "'a' holds a dict"),
        (np.zeros(1, [("a", [("b", "f8")])]), TypeError, "'a' cannot be read"),
        ({"a": [10**400]}, ValueError, "'a' holds a number that is too large"),
        (pd.DataFrame({"a": [[1]]}), TypeError, "'a' holds a list"),
        (pl.DataFrame({"a": [[1]]}), TypeError, "'a'"),
        (pd.DataFrame({"a": [1j]}), ValueError, "'a'.*Complex"),
        (pd.DataFrame({"a": [1, dt.date(2024, 1, 1)]}), ValueError, "'a' mixes"),
        (pd.DataFrame({"a": [1.0], "b": [np.inf]}), ValueError, "infinity in column 'b'"),
        ({"a": [1], "b": [1, 2]}, ValueError, "differ in length"),
    ],
)
def test_bad_tables(X, error, message):
    with pytest.raises(error, match=message):
        DecisionTreeRegressor().fit(X, [1])


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_csv_with_gaps_and_empty_columns(read):
    text = "x,c,flag,blank\n1,a,TRUE,\n,b,false,\n3,,,\n"
    matrix, schema = read_features(read(io.StringIO(text)), "from_dtype")
    assert_array_equal(matrix, [[1, 0, 1, NAN], [NAN, 1, 0, NAN], [3, NAN, NAN, NAN]])
    assert np.isnan(encode_features(read(io.StringIO("x,c,flag,blank\n,,,\n")), schema)).all()


@libraries
@pytest.mark.parametrize("gap", [None, NAN, "NA"])
def test_a_column_that_was_empty_in_training_may_fill_later(make, gap):
    model = DecisionTreeRegressor().fit(make({"x": [1, 2], "note": [gap, gap]}), [1, 2])
    assert model.predict(make({"x": [2, 1], "note": [None, "rare"]})).tolist() == [2, 1]


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ([0, 1], None),
        ([7, 3], ("7", "3")),
        ([7, "b"], ("7", "b")),
        (pd.MultiIndex.from_product([["a"], ["x", "y"]]), ...),
    ],
)
def test_pandas_columns_that_are_not_strings(columns, names):
    frame = pd.DataFrame([[1, "u"], [2, "v"]], columns=columns)
    matrix, schema = read_features(frame, "from_dtype")
    assert matrix.tolist() == [[1, 0], [2, 1]]
    assert schema.names == (tuple(map(str, columns)) if names is ... else names)


@libraries
def test_a_rare_level_in_a_long_column(make):
    matrix, schema = read_features(make({"c": ["a", "rare", None, *"a" * 50_000]}), "from_dtype")
    assert schema.column(0).levels == ("a", "rare")
    assert_array_equal(matrix[:4, 0], [0, 1, NAN, 0])


@pytest.mark.parametrize(
    "levels",
    [
        pd.interval_range(0, 4),
        pd.period_range("2024", periods=4, freq="Q"),
        list(map(dt.time, range(4))),
    ],
    ids=["interval", "period", "time"],
)
def test_levels_that_are_objects_match_outside_their_dtype(levels):
    frame, y = pd.DataFrame({"c": pd.Categorical([*levels, None])}), [0, 1, 2, 3, 4]
    for model in (
        DecisionTreeRegressor().fit(frame, y),
        DecisionTreeRegressor().fit(frame.astype(object), y),
    ):
        assert_array_equal(model.predict(frame.to_dict("records")), y)
        assert model.predict({"c": levels[2]}) == 2
