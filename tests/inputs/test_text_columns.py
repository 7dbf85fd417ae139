"""Text that spells numbers or dates is read as those; text that only looks like them is refused."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor
from flatcart._inputs.features import read_features

NAN, DAY = np.nan, 86_400e6
DAYS = pd.date_range("2023-12-25", periods=12)
DATE_FORMATS = "%d/%m/%Y|%m/%d/%y|%d.%m.%Y|%d-%b-%y|%B %d, %Y|%Y/%m/%d %H:%M|%Y-%m|%Y %b"
REFUSED = [
    ([*map(str, range(30)), "about 12"], "numbers kept as text.*'about 12'"),
    ([*map(str, range(30)), "-"] + ["n/a"] * 100, "numbers kept as text.*'-'"),
    ([f"{k},5" for k in range(21)], "numbers kept as text"),
    ([f"${k},000.00" for k in range(21)], "numbers kept as text"),
    ([f"{k}.5 mm" for k in range(21)], "numbers kept as text"),
    ([*DAYS.strftime("%Y-%m-%d"), "unknown"], "dates kept as text.*'unknown'"),
    (["2024-01-02T10:00Z", "2024-01-02T11:00"], "dates with a time zone and dates without"),
    (["2024-01-02", "5"], "mixes dates without a time zone and numbers"),
    *((list(DAYS.strftime(form)), "dates kept as text") for form in DATE_FORMATS.split("|")),
]
LEVELS = [
    [f"name {k}" for k in range(500)],
    [f"{k:05}" for k in range(990, 20_000, 99)],
    [*map(str, range(19)), "20+"],
    [f"{k}-{k + 4}" for k in range(0, 150, 5)],
    ["1.1", "1.10", "2.0.1"],
    ["01", "001", "1"],
    ["1_2", "3_4"],
    ["Jan", "Feb", "March"],
    ["EU", "NA", "?"],
]
libraries = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])


def fit(frame, **params):
    return DecisionTreeRegressor(**params).fit(frame, np.arange(len(frame)) % 3)


@libraries
@pytest.mark.parametrize(
    ("cells", "kind", "numbers"),
    [
        (["29.85", " ", "-1e3", " 7 ", "0.5"], "number", [29.85, NAN, -1000, 7, 0.5]),
        (["1", "10", "?", "NA", "n/a", "null", None], "number", [1, 10, *[NAN] * 5]),
        ([b"1", b"2.5"], "number", [1, 2.5]),
        (["True", "FALSE", ""], "boolean", [1, 0, NAN]),
        (["1970-01-03", "?", "1969-12-31"], "date", [2 * DAY, NAN, -DAY]),
        (["1970-01-02", "1970-01-01 00:00:01.5"], "datetime", [DAY, 1.5e6]),
        (["1970-01-01T01:00+01:00", "1970-01-02T00:00Z"], "datetime", [0, DAY]),
    ],
)
def test_text_is_read_as_what_it_spells(make, cells, kind, numbers):
    matrix, schema = read_features(make({"x": cells}), "from_dtype")
    assert schema.column(0).kind == kind
    assert_array_equal(matrix[:, 0], numbers)


def test_numbers_as_text_keep_their_order():
    model = DecisionTreeClassifier().fit({"x": list("123479")}, [0, 0, 0, 0, 1, 1])
    assert model.predict({"x": ["8", "3.5", "10"]}).tolist() == [1, 0, 1]


def test_declared_text_stays_levels():
    frame = pd.DataFrame({"a": pd.Categorical(list("123")), "b": list("123"), "c": list("123")})
    assert fit(frame, categorical_features=["b"]).is_categorical_.tolist() == [True, True, False]


def test_text_is_taken_at_predict_for_what_training_held():
    model = DecisionTreeClassifier().fit([[1.4, 0.2], [4.7, 1.4]], ["setosa", "versicolor"])
    assert model.predict(np.array([["4.8", "1.6"]])) == "versicolor"
    days = [dt.date(2024, 1, 1), dt.date(2024, 1, 2)]
    frame = pd.DataFrame({"rent": [900, 900, 1400, 1400], "listed": days * 2})
    model = DecisionTreeRegressor().fit(frame, [0, 1, 2, 3])
    assert model.predict({"rent": "1400", "listed": "2024-01-02"}) == 3
    assert model.predict({"rent": "0900", "listed": b"2024-01-01T00:00"}) == 0


@libraries
@pytest.mark.parametrize(("cells", "reason"), REFUSED)
def test_refused_by_name_until_declared(make, cells, reason):
    with pytest.raises(ValueError, match=f"'odd' .*{reason}"):
        fit(make({"odd": cells}))
    assert fit(make({"odd": cells}), categorical_features=["odd"]).is_categorical_.all()
    assert fit(pd.DataFrame({"odd": pd.Categorical(cells)})).is_categorical_.all()


def test_one_message_names_every_offending_column():
    strays = {"a": "1,095.33", "b": "$5", "c": "about 12", "d": "01/02/2024"}
    clean = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=list("abc"))
    clean["d"] = pd.date_range("2024-01-01", periods=60)
    dirty = pd.concat([clean.astype(str), pd.DataFrame([strays])])
    for attempt in (lambda: fit(dirty), lambda: fit(clean).predict(strays)):
        with pytest.raises(ValueError) as error:
            attempt()
        lines = str(error.value).splitlines()
        for line, (name, stray) in zip(lines, strays.items(), strict=True):
            assert line.startswith(f"column {name!r}") and repr(stray) in line


@pytest.mark.parametrize("cells", LEVELS)
def test_other_text_is_levels(cells):
    assert set(fit(pd.DataFrame({"c": cells})).schema_.column(0).levels) == set(cells)


def test_numbers_mixed_with_strings_in_one_object_column():
    with pytest.raises(ValueError, match=r"column 0 .*'-'"):
        fit(np.array([*np.arange(40) / 3, "-"], object)[:, None])


def test_a_label_that_no_row_holds_is_not_judged():
    model = fit(pd.DataFrame({"x": [1, 2, 3]}))
    assert model.predict(pd.DataFrame({"x": pd.Categorical(["2"], ["2", "many"])})) == 1
