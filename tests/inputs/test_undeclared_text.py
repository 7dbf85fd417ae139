import string

import numpy as np
import pandas as pd
import polars as pl
import pytest

from flatcart import DecisionTreeRegressor

DAYS = pd.date_range("2023-12-25", periods=12)
DATE_FORMATS = "%Y-%m-%d|%d/%m/%Y|%m/%d/%y|%d.%m.%Y|%d-%b-%y|%B %d, %Y|%Y-%m-%dT%H:%M:%SZ|%Y-%m"
DATE_FORMATS += "|%Y %b"
REFUSED = [
    ([f"name {k}" for k in range(101)], "names or IDs"),
    ([f"name {k}" for k in range(101)] + [None] * 500, "names or IDs"),
    ([*map(str, range(30)), "?"] * 5, r"numbers kept as text.*'\?'"),
    ([*map(str, range(30))] + ["n/a"] * 100, "numbers kept as text"),
    ([f"{k},5" for k in range(21)], "numbers kept as text"),
    ([f"${k},000.00" for k in range(21)], "numbers kept as text"),
    (["male", "Male", "female"], "'Male' and 'male'"),
    (["M", "F", "m", "unknown"], "'M' and 'm'"),
    (["a", "A", "a "], "'a' and 'a '"),
    ([f"C{letter}" for letter in string.ascii_uppercase] + ["ca"], "'CA' and 'ca'"),
    (["red", "red ", "blue"], "two spellings"),
    (["caf\u00e9", "cafe\u0301"], "two spellings"),
    (["yes", "yes.", "no"], "two spellings"),
    ([f"{k}.5 mm" for k in range(21)], "numbers kept as text"),
    ([*DAYS.strftime("%Y-%m-%d"), "unknown"], "dates kept as text"),
    *((list(DAYS.strftime(form)), "dates kept as text") for form in DATE_FORMATS.split("|")),
]
ACCEPTED = [
    [f"name {k}" for k in range(100)],
    [f"town {k}" for k in range(101)] * 2,
    [*map(str, range(19)), "20+"],
    [f"{k}-{k + 4}" for k in range(0, 150, 5)],
    ["1.2.3", "1.10.0", "2.0.1"],
    ["Jan", "Feb", "March"],
    list(string.ascii_letters),
    ["a", "A"],
    ["AA", "Aa", "aa"],
    ["S", "s", "kg", "m"],
]


def fit(frame, **params):
    return DecisionTreeRegressor(**params).fit(frame, np.arange(len(frame)) % 3)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(("cells", "reason"), REFUSED)
def test_refused_by_name_until_declared(make, cells, reason):
    with pytest.raises(ValueError, match=f"'odd' .*{reason}.*declare"):
        fit(make({"odd": cells}))
    assert fit(make({"odd": cells}), categorical_features=["odd"]).is_categorical_.all()
    assert fit(pd.DataFrame({"odd": pd.Categorical(cells)})).is_categorical_.all()


@pytest.mark.parametrize("cells", ACCEPTED)
def test_real_categories_are_accepted(cells):
    assert set(fit(pd.DataFrame({"c": cells})).schema_.column(0).levels) == set(cells)


def test_numbers_mixed_with_strings_in_one_object_column():
    with pytest.raises(ValueError, match=r"column 0 .*'-'"):
        fit(np.array([*np.arange(40) / 3, "-"], object)[:, None])


def test_another_spelling_at_predict_is_not_taken_for_a_new_level():
    frame = pd.DataFrame({"sex": ["female", "male", None]})
    with pytest.raises(ValueError, match=r"'sex' holds 'MALE'.*'male'"):
        fit(frame).predict({"sex": "MALE"})
    assert fit(frame).predict(pd.DataFrame({"sex": pd.Categorical(["MALE"])})) == 2
    assert fit(frame, categorical_features=[0]).predict({"sex": "MALE"}) == 2


def test_an_unseen_symbol_is_missing_where_case_counts():
    model = fit(pd.DataFrame({"gene": ["AA", "Aa", None]}))
    assert model.predict({"gene": "aa"}) == model.predict({"gene": None}) == 2
