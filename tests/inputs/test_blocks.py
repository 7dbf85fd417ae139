"""Columns that are read at once give what they give one by one."""

import datetime as dt
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor
from flatcart._inputs import frame_blocks, frames
from flatcart._inputs.features import encode_features, read_features
from flatcart._inputs.matrices import as_array
from flatcart._model.float32 import as_compared
from flatcart.schema import Schema

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
MAKERS = {
    "pandas": lambda table: table.to_pandas(),
    "nullable": lambda table: table.to_pandas().convert_dtypes(),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "arrow": lambda table: pa.concat_tables([table[:2], table[2:]]),
}


def random_table(rng, n_rows, types, has_gaps):
    def column(dtype):
        values = (rng.normal(size=n_rows) * 10).round(1)
        if dtype == "?":
            values = values > 0
        elif dtype[0] != "f":  # float32 would round the largest
            values = rng.choice(np.array([0, 3, np.iinfo(dtype).max // 3], dtype), n_rows)
        gaps = rng.random(n_rows) < 0.3 * has_gaps * rng.integers(2)
        return pa.array(values.astype(dtype), mask=gaps)

    return pa.table({f"c{i}": column(dtype) for i, dtype in enumerate(types)})


def read_both_ways(monkeypatch, read):
    at_once = read()
    with monkeypatch.context() as patch:
        patch.setattr(frame_blocks, "_MOST_ROWS", 0)
        return at_once, read()


@pytest.mark.parametrize("library", MAKERS)
@pytest.mark.parametrize("n_tables", [6, pytest.param(150, marks=pytest.mark.slow)])
def test_any_mix_of_numbers(library, n_tables, monkeypatch):
    rng = np.random.default_rng(n_tables)
    for _ in range(n_tables):
        types = rng.choice(rng.choice(TYPES, rng.integers(1, 5)), 10)
        table = random_table(rng, rng.choice([3, 1500, 9000]), types, rng.integers(2))
        if rng.random() < 0.3:
            table = table.add_column(3, "word", pa.array(rng.choice(["a", "b"], len(table))))
        frame = MAKERS[library](table)
        fits = read_both_ways(monkeypatch, lambda X=frame: read_features(X, "from_dtype"))
        (matrix, schema), (expected, expected_schema) = fits
        assert schema == expected_schema and list(schema.encoded) == list(expected_schema.encoded)
        assert_array_equal(as_compared(matrix, schema), as_compared(expected, schema))

        used = sorted(rng.permutation(schema.n_features)[: rng.choice([3, 6, 9])].tolist())
        for order in (slice(None), slice(None, None, -1)):
            later = MAKERS[library](table.select(table.column_names[order]))
            rows = encode_features(later, schema, needed=used)
            assert_array_equal(
                as_compared(rows, schema)[:, used], as_compared(expected, schema)[:, used]
            )


@pytest.mark.parametrize("library", MAKERS)
def test_only_what_is_no_plain_number_is_read_by_column(library, monkeypatch):
    rng = np.random.default_rng(0)
    table = random_table(rng, 20, ["f4", "f8", "i8"] * 10, has_gaps=True)
    frame = MAKERS[library](table.append_column("word", pa.array(["a", "b"] * 10)))
    read, column_at = [], frames.column_at
    monkeypatch.setattr(frames, "column_at", lambda *a: read.append(a[-1]) or column_at(*a))
    encode_features(frame, read_features(frame, "from_dtype")[1])
    assert read == [30, 30]


@pytest.mark.parametrize("library", MAKERS)
def test_a_date_among_many_numbers_is_refused_where_it_is_used(library):
    table = random_table(np.random.default_rng(0), 3, ["f8"] * 9, has_gaps=False)
    _, schema = read_features(table, "from_dtype")
    frame = MAKERS[library](table.set_column(8, "c8", pa.array([dt.date(2024, 1, 1)] * 3)))
    assert encode_features(frame, schema, needed=range(8))[:, :8].any()
    with pytest.raises(ValueError, match="'c8' holds dates"):
        encode_features(frame, schema)


CONTAINERS = {
    "array": lambda rows: np.array(rows, object),
    "frame": lambda rows: pd.DataFrame(rows, dtype=object),
    "records": lambda rows: [dict(enumerate(row)) for row in rows],
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("cell", "number"),
    [
        (2**60, 2.0**60),
        (True, 1),
        (None, np.nan),
        (pd.NA, np.nan),
        (np.float32(0.1), 0.1),
        (np.float64(0.1), 0.1),
        (decimal.Decimal("0.1"), 0.1),
        ("0.1", 0.1),
        ("?", np.nan),
    ],
)
def test_one_odd_object_among_floats(container, cell, number):
    rows = [[0.5] * 6, [1e300, 1.5, cell, 2, 3, 4]]
    matrix = encode_features(CONTAINERS[container](rows), Schema(6))
    assert_array_equal(matrix, [[0.5] * 6, [1e300, 1.5, number, 2, 3, 4]])


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "cell", ["1_0", 1j, 10**400, np.datetime64(1, "ns"), np.timedelta64(1, "ns"), (1, 2)]
)
def test_one_object_that_is_no_number_is_named(container, cell):
    model = DecisionTreeRegressor().fit(np.eye(7, 6), [1, 2, 3, 4, 5, 6, 0])
    with pytest.raises(ValueError, match="column 2 holds"):
        model.predict(CONTAINERS[container]([[0.5] * 6, [0.5, 1.5, cell, 2, 3, 4]]))


@pytest.mark.parametrize("container", [*CONTAINERS, "text"])
@pytest.mark.parametrize(
    ("cell", "number"),
    [("-1.5e-3", -0.0015), (" 7 ", 7), ("007", 7), ("NA", np.nan), ("True", 1), ("Inf", np.inf)],
)
def test_one_odd_text_among_numbers(container, cell, number):
    numbers = np.arange(120).reshape(20, 6) / 8
    rows = numbers.astype(str).tolist()
    rows[18][2], numbers[18, 2] = cell, number
    assert_array_equal(
        encode_features(CONTAINERS.get(container, np.array)(rows), Schema(6)), numbers
    )


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("cell", "number"),
    [(-np.inf, -np.inf), (3, 3), (np.float32(0.1), 0.1), (None, np.nan), ("2.5", 2.5)],
)
@pytest.mark.parametrize("row", [1, 1365, 2999])
def test_one_odd_object_among_very_many_floats(container, cell, number, row):
    numbers = np.random.default_rng(0).normal(size=(3000, 6))
    rows = numbers.tolist()
    rows[row][5], numbers[row, 5] = cell, number
    assert_array_equal(encode_features(CONTAINERS[container](rows), Schema(6)), numbers)


def test_one_late_code_makes_many_numbers_a_category():
    numbers = [str(number) for number in range(1000, 1050)]
    assert read_features({"c": numbers}, "from_dtype")[1].column(0).kind == "number"
    assert read_features({"c": [*numbers, "0990"]}, "from_dtype")[1].column(0).kind == "category"


@pytest.mark.parametrize("library", ["polars", "arrow"])
def test_a_slice_of_columns_whose_names_look_like_patterns(library):
    table = random_table(np.random.default_rng(1), 30, ["f4", "i4"] * 4, has_gaps=True)
    table = table.rename_columns(["*", "^c.*$", "", *table.column_names[3:]])
    frame = (
        pl.from_arrow(table).rename({"column_2": ""}, strict=False)
        if library == "polars"
        else table
    )
    matrix, schema = read_features(table.to_pandas(), "from_dtype")
    assert_array_equal(encode_features(frame[11:], schema), matrix[11:])


def test_pandas_is_read_alike_without_its_private_method(monkeypatch):
    frame = random_table(np.random.default_rng(2), 5, TYPES, has_gaps=True).to_pandas()
    frame["day"] = pd.date_range("2024-01-01", periods=5, tz="Europe/Oslo")
    frame["word"] = pd.Categorical(list("abcab"))
    matrix, schema = read_features(frame, "from_dtype")

    class Public(pd.DataFrame):
        _get_column_array = None

    assert read_features(Public(frame), "from_dtype")[1] == schema
    assert_array_equal(encode_features(Public(frame), schema), matrix)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_float32_beside_float64_is_routed_as_it_prints(make):
    rng = np.random.default_rng(3)
    X = rng.integers(10, size=(500, 3)) / 10
    model = DecisionTreeRegressor().fit(X, rng.random(500))
    later = rng.integers(20, size=(1500, 3)) / 20  # half of them lie on thresholds
    later[:, 2] += 1e-12 * rng.integers(2, size=1500)  # which float32 would lose
    for narrow in ([0], [1], [0, 1], [0]):
        frame = make({str(k): later[:, k].astype("f4" if k in narrow else "f8") for k in range(3)})
        assert_array_equal(model.apply(frame), model.apply(later))
        assert_array_equal(as_compared(model._encode(frame), model.schema_), later)
    assert (model.apply(later.astype("f4").astype("f8")) != model.apply(later)).any()


@pytest.mark.parametrize("container", CONTAINERS)
def test_fit_tells_booleans_and_text_from_the_numbers_beside_them(container):
    rows = [[0.5, 1, True, np.nan, 7, "007", 2], [1.5, True, False, True, 8, "008", 3]]
    matrix, schema = read_features(CONTAINERS[container](rows), [6])
    kinds = {feature: column.kind for feature, column in schema.encoded.items()}
    assert kinds == {2: "boolean", 3: "boolean", 5: "category", 6: "category"}
    assert_array_equal(matrix, [[0.5, 1, 1, np.nan, 7, 0, 0], [1.5, 1, 0, 1, 8, 1, 1]])


@pytest.mark.parametrize("cell", [2, True, None, "a", "1.5", np.float32(0.1), 1j, 10**400, [1.0]])
def test_long_lists_are_read_as_short_ones(cell):
    def read(values):
        try:
            array = as_array(values, "X")
        except ValueError:
            return None
        return array.dtype, array[-2:].tolist()

    assert read([0.5] * 9000 + [cell]) == read([0.5, cell])
    assert read([[1, 0.5]] * 9000 + [[1, cell]]) == read([[1, 0.5], [1, cell]])
    assert read([[1, 0.5]] * 300 + [[1], [1, 2, cell]]) is None


@pytest.mark.parametrize("cell", ["1_0", "\N{ARABIC-INDIC DIGIT ONE}", "9" * 400])
def test_text_that_only_python_reads_as_a_number_is_refused(cell):
    with pytest.raises(ValueError, match="column 1 holds"):
        encode_features(np.array([["1", "2"], ["3", cell]]), Schema(2))


@pytest.mark.parametrize("library", MAKERS)
@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "f8"])
def test_a_wide_y_keeps_its_type(library, dtype):
    rng = np.random.default_rng(4)
    X, Y = rng.random((40, 2)), rng.integers(2, size=(40, 20)).astype(dtype)
    frame = MAKERS[library](pa.table({f"y{k}": column for k, column in enumerate(Y.T)}))
    model = DecisionTreeClassifier().fit(X, frame)
    assert_array_equal(model.predict(X), Y)
    assert library == "nullable" or model.predict(X).dtype == dtype
    Y[:10, 3] = Y[:10, 3] == 0
    assert model.score(X, Y) == 0.75
    assert model.score(X, np.where(np.arange(40)[:, None] < 20, 5, Y)) == 0.5


@pytest.mark.parametrize("library", MAKERS)
def test_a_frame_of_booleans_is_not_one_of_numbers(library):
    table = random_table(np.random.default_rng(5), 50, ["?"] * 6, has_gaps=False)
    matrix, schema = read_features(MAKERS[library](table), "from_dtype")
    assert [schema.column(feature).kind for feature in range(6)] == ["boolean"] * 6
    assert_array_equal(matrix, table.to_pandas())
