"""The expression runs on the real databases, and gives the model's own answers."""

import datetime as dt
import os
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from export.export_cases import NAMES, case, records

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor, export_sql

TYPES = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE PRECISION",
    str: "TEXT",
    dt.date: "DATE",
    dt.datetime: "TIMESTAMP",
    dt.timedelta: "INTERVAL",
}


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, frame):
        """Make the table `t`. A missing number is NULL in even rows and NaN in odd ones."""
        columns, table = ["position INTEGER"], records(frame)
        for name in frame.columns:
            filled = [row[name] for row in table if row[name] is not None]
            kind = "TIMESTAMPTZ" if getattr(filled[0], "tzinfo", None) else TYPES[type(filled[0])]
            columns.append('"' + name.replace('"', '""') + '" ' + kind)
            for row in table[1::2]:
                if row[name] is None and kind == TYPES[float]:
                    row[name] = float("nan")
        rows = [(position, *row.values()) for position, row in enumerate(table)]
        self.connection.execute(f"CREATE TEMPORARY TABLE t ({', '.join(columns)})")
        marks = f"({', '.join('?' * len(columns))})"
        if self.dialect == "sqlite":
            rows = [tuple(map(for_sqlite, row)) for row in rows]
            self.connection.executemany(f"INSERT INTO t VALUES {marks}", rows)
        elif self.dialect == "duckdb":
            import pyarrow as pa

            arrays = {str(k): pa.array(values) for k, values in enumerate(zip(*rows, strict=True))}
            self.connection.from_arrow(pa.table(arrays)).insert_into("t")
        else:
            with self.connection.cursor().copy("COPY t FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def run(self, model, **options):
        query = f"SELECT {export_sql(model, self.dialect, **options)} FROM t ORDER BY position"
        return [value for (value,) in self.connection.execute(query).fetchall()]


def for_sqlite(value):
    if isinstance(value, dt.timedelta):
        return value // dt.timedelta(microseconds=1)
    return str(value) if isinstance(value, dt.date) else value


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    if request.param == "sqlite":
        connection = sqlite3.connect(":memory:")
    elif request.param == "duckdb":
        connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        connection.execute("SET TimeZone = 'Asia/Kolkata'")
    elif address := os.environ.get("FLATCART_TEST_POSTGRES"):
        connection = psycopg.connect(address, options="-c TimeZone=Asia/Kolkata")
    else:
        pytest.skip("FLATCART_TEST_POSTGRES is not set; run under .ci/with-postgres")
    with closing(connection):
        yield Database(request.param, connection)


@pytest.mark.parametrize("name", NAMES)
def test_gives_the_models_own_answers(database, name):
    model, _, rows = case(name)
    database.load(rows)
    assert database.run(model, leaf=True) == model.apply(rows).tolist()
    predictions = model.predict(rows).reshape(len(rows), -1)
    for output in range(model.n_outputs_):
        assert database.run(model, output=output) == predictions[:, output].tolist()


def test_probability_of_a_class(database):
    model, _, rows = case("several classes")
    database.load(rows)
    for code, label in enumerate(model.classes_[1]):
        expected = model.predict_proba(rows)[1][:, code].tolist()
        assert database.run(model, output="again", probability_of=label) == expected


def test_a_bushy_tree_fits_the_parser_even_inside_subqueries(database):
    X = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=2**11, freq="1001us")})
    model = DecisionTreeRegressor().fit(X, np.arange(len(X)))
    assert model.get_depth() == 11
    database.load(X)
    inner = f"SELECT position, {export_sql(model, database.dialect)} AS p FROM t"
    query = f"SELECT p FROM (SELECT * FROM ({inner}) a) b ORDER BY position"
    assert [p for (p,) in database.connection.execute(query).fetchall()] == list(range(len(X)))


def test_single_precision_columns_are_compared_as_doubles(database):
    x = np.array([0.1, np.nextafter(np.float32(0.1), np.float32(1)), 0.7, 0.8], np.float32)
    model = DecisionTreeRegressor().fit(x[:, None], [0, 1, 2, 3])
    database.connection.execute("CREATE TEMPORARY TABLE t (position INTEGER, x0 REAL)")
    values = ", ".join(f"({k}, {value!r})" for k, value in enumerate(x.tolist()))
    database.connection.execute(f"INSERT INTO t VALUES {values}")
    assert database.run(model) == [0, 1, 2, 3]


def test_an_absent_column_is_an_error(database):
    database.load(pd.DataFrame({"y": [1.0]}))
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match="x"):
        database.run(case("is missing").model)
    if database.dialect != "postgres":  # its transaction has failed
        assert database.run(case("is missing").model, feature_names=["y"]) == [0]


@pytest.mark.parametrize(
    "text", ["2024-05-01T10:00:01Z", "2024-05-01 12:00:00.000001+02:00", "2024-05-01T12:01+02:00"]
)
def test_sqlite_reads_the_usual_spellings_of_an_instant(text):
    X = pd.DataFrame({"at": pd.to_datetime(["2024-05-01 09:00Z", "2024-05-01 11:00Z"])})
    expression = export_sql(DecisionTreeClassifier().fit(X, ["early", "late"]))
    with closing(sqlite3.connect(":memory:")) as connection:
        query = f"SELECT {expression} FROM (SELECT ? AS at)"
        assert connection.execute(query, [text]).fetchone() == ("late",)
        assert connection.execute(query, ["2024-05-01T12:00+02:00"]).fetchone() == ("early",)


def test_refusals():
    model = case("classes").model
    with pytest.raises(ValueError, match="dialect"):
        export_sql(model, "oracle")
    with pytest.raises(ValueError, match="not among the classes"):
        export_sql(model, probability_of="none")
    with pytest.raises(ValueError, match="not both"):
        export_sql(model, probability_of="low", leaf=True)
    with pytest.raises(ValueError, match="classifier"):
        export_sql(case("values").model, probability_of=1)
    with pytest.raises(ValueError, match=r"output must be one of \['cost', 'gain'\]"):
        export_sql(case("several values").model)
    with pytest.raises(ValueError, match="NUL"):
        export_sql(case("is missing").model, feature_names=["a\0"])
    twins = DecisionTreeClassifier().fit(pd.DataFrame({"a": [0, 0], "A": [0, 1]}), [0, 1])
    with pytest.raises(ValueError, match="cannot tell the column 'A'"):
        export_sql(twins, "duckdb")
    assert '"A"' in export_sql(twins, "postgres")
