"""Which labels are one level, and levels that have an order."""

import io
import itertools
import string

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor
from flatcart._inputs.features import encode_features, read_features

NAN = np.nan
GRADES = [letter + digit for letter in "ABCDEFG" for digit in "12345"]


def schema_of(cells, declared="from_dtype"):
    return read_features({"c": cells}, declared)[1]


def codes_of(cells, schema):
    """The codes of a batch, which must be those of its rows alone."""
    batch = encode_features({"c": cells}, schema)[:, 0]
    assert_array_equal([encode_features({"c": cell}, schema).item() for cell in cells], batch)
    return batch


@pytest.mark.parametrize("declared", ["from_dtype", ["c"]])
@pytest.mark.parametrize("make", [list, pd.Categorical, pl.Series, pa.array])
def test_spellings_are_one_level_under_the_commonest(make, declared):
    schema = schema_of(make(["OSLO", "Oslo", " Oslo ", "Oslo", "Bergen", " "]), declared)
    assert schema.column(0).levels == ("Bergen", "Oslo")
    assert dict(schema.column(0).respellings) == {"OSLO": 1, " Oslo ": 1}
    later = ["oslo", b"BERGEN", "Oslo.", "Olso", ""]
    assert_array_equal(codes_of(later, schema), [1, 0, 1, NAN, NAN])


@pytest.mark.parametrize(
    ("cells", "n_levels"),
    [
        (["caf\u00e9", "cafe\u0301", "CAFÉ".encode()], 1),
        (["New York", "new  york", "New\u00a0York"], 1),
        (["M", "F", "m", "unknown"], 3),
        (["S", "M", "XL", "s", "xl"], 3),
        (["iPhone", "IPHONE", "iphone"], 1),
        ([f"C{letter}" for letter in string.ascii_uppercase] + ["ca"], 26),
        (["a", "A", "a "], 2),
        (["AA", "Aa", "aa", "unknown"], 4),
        (list(string.ascii_letters), 52),
        (["AP", "aP", "Bq"], 3),
        (list(map("".join, itertools.product("aAbB", repeat=5))), 1024),
    ],
)
def test_case_counts_only_among_codes(cells, n_levels):
    assert len(schema_of(cells).column(0).levels) == n_levels


def test_an_unseen_code_is_missing_where_case_counts():
    assert_array_equal(codes_of(["aa", " Aa"], schema_of(["AA", "Aa"])), [NAN, 1])


@pytest.mark.parametrize("make", [list, np.array, pa.array, pl.Series])
def test_text_is_its_bytes(make):
    words = ["Bergen", "Tromsø"]
    encoded = make([word.encode() for word in words])
    assert_array_equal(codes_of(words, schema_of(encoded)), [0, 1])
    assert_array_equal(encode_features({"c": encoded}, schema_of(words))[:, 0], [0, 1])


def test_a_number_is_its_text():
    schema = schema_of([0, "0", 1.0, "1", "2.0", "3+", 2, 2])
    assert schema.column(0).levels == ("0", "1", "2", "3+")
    assert_array_equal(codes_of([0, "1.0", 2.0, "3+", 4], schema), [0, 1, 2, 3, NAN])
    for batch in ("c,d\n2,x\n0,x\n", "c,d\n2,x\n0,x\n,x\n"):  # integers, and floats
        assert_array_equal(encode_features(pd.read_csv(io.StringIO(batch)), schema)[:2, 0], [2, 0])
    assert_array_equal(codes_of(["20", "10.0", "?"], schema_of([10, 20], ["c"])), [1, 0, NAN])


def test_a_postcode_that_lost_its_zeros_is_matched_or_refused():
    assert_array_equal(codes_of([990, 10115, 991], schema_of(["00990", "10115"])), [0, 1, NAN])
    assert_array_equal(codes_of(["00990"], schema_of([990, 10115], ["c"])), [0])
    with pytest.raises(ValueError, match="'c' holds 1, which may be '001' or '01'"):
        codes_of([1], schema_of(["01", "001"]))


@pytest.mark.parametrize("batch", [[1], [1, "male"], pd.Series([0.0, 1.0])])
def test_numbers_for_words_are_refused_in_any_batch(batch):
    with pytest.raises(ValueError, match="'c' holds numbers"):
        encode_features({"c": batch}, schema_of(["female", "male"]))


@pytest.mark.parametrize("listed", [["cls"], ["cls", "sex"], [True, False]])
def test_listing_a_column_adds_it_to_the_text_columns(listed):
    frame = pd.DataFrame({"cls": [1, 1, 2, 2], "sex": ["female", "male"] * 2})
    model = DecisionTreeRegressor(categorical_features=listed).fit(frame, [0, 1, 2, 3])
    assert model.is_categorical_.all()
    assert model.predict([{"cls": 2, "sex": sex} for sex in ("Female", "MALE")]).tolist() == [2, 3]


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table, pl.from_pandas])
def test_a_few_rows_of_a_dtype_with_many_levels(make):
    names = [f"level {k}" for k in range(1000)]
    frame = pd.DataFrame({"c": pd.Categorical([names[900], None, names[7]], names)})
    rows = make(frame)
    if make is pl.from_pandas:
        rows = rows.cast(pl.Enum(names))
    assert_array_equal(encode_features(rows, schema_of(names[7:901:893]))[:, 0], [1, NAN, 0])


def ordered(cells, levels):
    return pd.DataFrame({"c": pd.Categorical(cells, levels, ordered=True)})


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pa.Table.from_pandas,
        lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_a_level_that_training_never_saw_keeps_its_place(make):
    frame = ordered(["low", "good", "top", "top"], ["low", "fair", "good", "top"])
    model = DecisionTreeClassifier().fit(make(frame), ["reject", "reject", "accept", "accept"])
    assert model.schema_.column(0).levels == ("low", "fair", "good", "top")
    assert model.is_categorical_ is None
    assert model.predict({"c": ["fair", "Fair", "top"]}).tolist() == ["reject", "reject", "accept"]
    assert model.predict(ordered(["fair"], ["top", "fair"])) == "reject"  # training's order holds


def test_grades_are_cut_by_their_order_and_take_a_constraint():
    grades = [grade for grade in GRADES for _ in range(5 if grade == "G5" else 40)]
    risk = [float("C4" < grade < "G5") for grade in grades]
    frame = ordered(grades, GRADES)
    assert DecisionTreeRegressor(max_depth=1).fit(frame, risk).tree_.threshold[0] == 13.5
    model = DecisionTreeRegressor(monotonic_cst={"c": 1}).fit(frame, risk)
    assert (np.diff(model.predict({"c": GRADES})) >= 0).all()
    by_subset = DecisionTreeRegressor(max_depth=1, categorical_features=["c"]).fit(frame, risk)
    assert by_subset.score(frame, risk) == 1


def test_the_levels_of_an_order_are_never_merged():
    schema = read_features(ordered(["Aaa"], ["AAA", "Aaa"]), "from_dtype")[1]
    assert_array_equal(codes_of(["Aaa", "AAA", "aaa"], schema), [1, 0, NAN])


def test_intervals_match_whether_their_ends_are_integers_or_floats():
    whole, with_gap = pd.cut([1, 5], [0, 3, 6]), pd.cut([5, 1, NAN], [0.0, 3.0, 6.0])
    assert_array_equal(encode_features({"c": with_gap}, schema_of(whole))[:, 0], [1, 0, NAN])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["z", "b", "7", "a"])])
def test_few_rows_of_polars_are_read_as_many_are(dtype):
    many = pl.DataFrame({"c": ["b", None, "7", "a"] * 200}, schema={"c": dtype})
    matrix, schema = read_features(many, "from_dtype")
    assert read_features(many[:4], "from_dtype")[1] == schema
    assert_array_equal(matrix[:4, 0], [2, NAN, 0, 1])
    for rows in slice(4), slice(1, 2), slice(0):
        assert_array_equal(encode_features(many[rows], schema), matrix[rows])


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        (["yes", "no"], True, "holds booleans, such as True, where the model needs text"),
        (["yes", "no"], 1, "holds numbers, such as 1, where the model needs text"),
        ([True, False], "yes", "holds text, such as 'yes', where the model needs booleans"),
    ],
)
def test_a_mismatch_calls_booleans_by_their_name(trained, given, message):
    _, schema = read_features({"c": trained}, "from_dtype")
    with pytest.raises(ValueError, match=message):
        encode_features({"c": given}, schema)
