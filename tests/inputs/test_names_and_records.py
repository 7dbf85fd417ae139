"""Anything that has names is matched by them."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from flatcart import DecisionTreeRegressor

FRAME = pd.DataFrame({"age": [0.0, 0.0, 1.0, 1.0], "fare": [0.0, 1.0, 0.0, 1.0]})
SWAPPED, Y = FRAME[["fare", "age"]], [0, 1, 2, 3]


def database_rows(frame):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database)
        database.row_factory = sqlite3.Row
        return database.execute("SELECT * FROM t").fetchall()


ROWS = {
    "dicts": lambda frame: frame.to_dict("records"),
    "series": lambda frame: [frame.iloc[row] for row in range(len(frame))],
    "named tuples": lambda frame: list(frame.itertuples()),
    "structured rows": lambda frame: list(frame.to_records()),
    "database rows": database_rows,
}
TABLES = {
    "batch": pa.RecordBatch.from_pandas,
    "stream": lambda frame: pa.table(frame).to_reader(),
    "structs": lambda frame: pa.array(frame.to_dict("records")),
    "structured array": pd.DataFrame.to_records,
    **ROWS,
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_columns_in_another_order(make):
    assert DecisionTreeRegressor().fit(FRAME, Y).predict(make(SWAPPED)).tolist() == Y


@pytest.mark.parametrize("make", ROWS.values(), ids=ROWS)
def test_one_row_is_one_record(make):
    assert DecisionTreeRegressor().fit(FRAME, Y).predict(make(SWAPPED)[1]).tolist() == [1]


@pytest.mark.parametrize("names", [[2020, 2019], [1, 0], [0, 1]])
def test_columns_named_by_numbers(names):
    frame = FRAME.set_axis(names, axis=1)
    model, records = DecisionTreeRegressor().fit(frame, Y), frame.to_dict("records")
    backwards = [dict(reversed(record.items())) for record in records]
    as_json = [{str(name): cell for name, cell in record.items()} for record in records]
    for rows in (frame, records, backwards, as_json, frame.to_numpy()):
        assert model.predict(rows).tolist() == Y


def test_numbers_that_are_names_may_come_in_their_natural_order():
    model = DecisionTreeRegressor().fit(FRAME.set_axis([1, 0], axis=1), Y)
    assert model.predict(SWAPPED.set_axis([0, 1], axis=1)).tolist() == Y


def test_without_names_in_training_a_dict_is_refused_and_the_rest_go_by_position():
    model = DecisionTreeRegressor().fit(FRAME.to_numpy(), Y)
    for X in ({"a": 1, "b": -1}, [{"b": -1, "a": 1}], {"a": [1], "b": [-1]}):
        with pytest.raises(ValueError, match="fitted without column names"):
            model.predict(X)
    assert model.predict(FRAME).tolist() == Y and model.predict(FRAME.iloc[2]) == 2


def test_a_record_that_lacks_a_column_is_refused_in_any_batch():
    model = DecisionTreeRegressor().fit(FRAME, Y)
    whole, slip = {"age": 1, "fare": 0}, {"Age": 1, "fare": 0}
    for X in (slip, [whole, slip], [slip, whole]):
        with pytest.raises(ValueError, match=r"record in X lacks.*'age'"):
            model.predict(X)
    assert model.predict([whole, whole | {"note": "extra"}]).tolist() == [2, 2]


def test_in_fit_an_absent_key_is_a_gap():
    model = DecisionTreeRegressor().fit([{"a": 1}, {"a": 1, "b": 5}], [0, 1])
    assert model.predict(np.array([[1, np.nan], [1, 5]])).tolist() == [0, 1]
