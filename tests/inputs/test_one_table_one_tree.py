"""A random table gives one tree and one set of predictions, whatever carries it."""

import csv
import datetime as dt
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from numpy.testing import assert_array_equal

from flatcart import DecisionTreeRegressor

START = dt.datetime(2024, 2, 27)
POOLS = {
    "price": [cents / 100 for cents in range(-50, 400, 5)],
    "count": list(range(9)),
    "flag": [True, False],
    "town": ["Oslo", "OSLO", " Oslo", "Bergen", "Tromsø", "tromsø", 'St. Olav\'s, "upper"'],
    "children": ["0", "1", "2", "3+"],
    "code": ["AP", "aP", "Ap", "Bq", "bq"],
    "day": [START.date() + dt.timedelta(days) for days in range(9)],
    "time": [START + dt.timedelta(seconds=40_000.5 * k) for k in range(9)],
    "zoned": [START.replace(hour=hour, tzinfo=dt.UTC) for hour in range(9)],
    "empty": [None],
}


def random_table(rng, n_rows):
    columns = {}
    for name, pool in POOLS.items():
        gaps = rng.random(n_rows) < rng.choice([0, 0.2])
        picks = rng.permutation(np.arange(n_rows) % len(pool))
        columns[name] = [None if gap else pool[k] for k, gap in zip(picks, gaps, strict=True)]
    return columns


def rows_of(columns):
    return list(zip(*columns.values(), strict=True))


def records_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in rows_of(columns)]


def as_csv(columns):
    file = io.StringIO()
    csv.writer(file).writerows([columns, *rows_of(columns)])
    return file.getvalue()


def as_json(columns):
    return json.dumps(records_of(columns), default=lambda moment: moment.isoformat())


def csv_file(columns):
    return io.BytesIO(as_csv(columns).encode())


CARRIERS = {
    "columns": dict,
    "records": records_of,
    "rows": rows_of,
    "objects": lambda columns: np.array(rows_of(columns), object),
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "float32 and categories": lambda columns: pd.DataFrame(columns).astype(
        {"price": "f4", "count": "f4", "town": "category", "children": "category"}
    ),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "csv by the csv module": lambda columns: list(csv.DictReader(io.StringIO(as_csv(columns)))),
    "csv as a text array": lambda columns: np.array(
        [*csv.reader(io.StringIO(as_csv(columns)))][1:]
    ),
    "csv by pandas": lambda columns: pd.read_csv(csv_file(columns)),
    "csv by polars": lambda columns: pl.read_csv(csv_file(columns), infer_schema_length=None),
    "csv by arrow": lambda columns: pyarrow.csv.read_csv(csv_file(columns)),
    "json by the json module": lambda columns: json.loads(as_json(columns)),
    "json by pandas": lambda columns: pd.read_json(
        io.StringIO(as_json(columns)), precise_float=True
    ),
}


@pytest.mark.parametrize(("seed", "n_rows"), [(0, 40), (1, 60), (2, 200), (3, 1100)])
def test_every_carrier_gives_one_tree_and_one_set_of_predictions(seed, n_rows):
    rng = np.random.default_rng(seed)
    training, later, y = random_table(rng, n_rows), random_table(rng, n_rows), rng.random(n_rows)
    reference = DecisionTreeRegressor().fit(training, y)
    expected = reference.apply(later)
    for name, carry in CARRIERS.items():
        model = DecisionTreeRegressor().fit(carry(training), y)
        for ours, theirs in zip(model.tree_.arrays, reference.tree_.arrays, strict=True):
            assert_array_equal(ours, theirs, name)
        assert_array_equal(model.apply(pd.DataFrame(later)), expected, name)
        assert_array_equal(reference.apply(carry(later)), expected, name)
        for row in rng.integers(0, n_rows, 5):  # alone, a row's cells get other types
            alone = {column: cells[row : row + 1] for column, cells in later.items()}
            assert reference.apply(carry(alone)) == expected[row], name
