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
from export.export_cases import NAMES, ORIGINS, case, decimal_case, records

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


ERRORS = (sqlite3.Error, duckdb.Error, psycopg.Error)


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, frame, **types):
        """Make the table `t`. A missing number is NULL in even rows and NaN in odd ones."""
        columns, table = ["position INTEGER"], records(frame)
        for name in frame.columns:
            filled = [row[name] for row in table if row[name] is not None]
            kind = "TIMESTAMPTZ" if getattr(filled[0], "tzinfo", None) else TYPES[type(filled[0])]
            columns.append('"' + name.replace('"', '""') + '" ' + types.get(name, kind))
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
        expression = export_sql(model, self.dialect, **{"duration_unit": "us"} | options)
        query = f"SELECT {expression} FROM t ORDER BY position"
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


def one_column(values):
    """A model that gives each value its position, and the frame that it was fitted on."""
    X = pd.DataFrame({"odd": values})
    return DecisionTreeRegressor(categorical_features=["odd"]).fit(X, np.arange(len(X))), X


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("origin", ORIGINS)
def test_rows_on_thresholds(database, origin, dtype):
    model, _, rows = decimal_case(origin, dtype)
    database.load(rows, **dict.fromkeys(rows if dtype is np.float32 else [], "REAL"))
    assert database.run(model, leaf=True) == model.apply(rows).tolist()


def test_levels_are_compared_as_binary(database):
    model, X = one_column(["aa", "Aa", "b"])
    if database.dialect == "postgres":
        database.connection.execute(
            "CREATE COLLATION pg_temp.nocase "
            "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    schema = "pg_temp." if database.dialect == "postgres" else ""
    database.load(X, odd=f"TEXT COLLATE {schema}nocase")
    assert database.run(model) == [0, 1, 2]


@pytest.mark.parametrize("levels", [["ab  ", "abcd", "c   "], ["ab", "abcd", "c"]])
def test_padded_levels(database, levels):
    model, X = one_column([*levels, None])
    database.load(X, odd="CHAR(4)")
    assert database.run(model) == [0, 1, 2, 3]


def test_numeric_levels_in_a_single_precision_column(database):
    model, X = one_column([0.1, 0.25, 0.7, None])
    database.load(X.astype(np.float32), odd="REAL")
    assert database.run(model) == [0, 1, 2, 3]


def test_times_of_day(database):
    model, X = one_column([dt.time(10, 30), dt.time(10, 30, 0, 250000), dt.time(0, 0, 10, 1)])
    if database.dialect == "sqlite":
        X.to_sql("t", database.connection, index_label="position")
    else:
        database.load(X.astype(str), odd="TIME")
    assert database.run(model) == [0, 1, 2]


def test_yes_and_no_held_as_booleans(database):
    model, _ = one_column(["Yes", "No", None])
    database.load(pd.DataFrame({"odd": [True, False, None]}))
    if database.dialect == "sqlite":
        with pytest.raises(ERRORS, match="column odd must be loaded as text"):
            database.run(model)
    else:
        assert database.run(model) == [0, 1, 2]


def test_text_levels_that_became_numbers_fail_by_name(database):
    model, _ = one_column(["1.50", "2.00"])
    database.load(pd.DataFrame({"odd": [1.5, 2.0]}))
    with pytest.raises(ERRORS, match=r"column odd must be loaded as text.*1\.5"):
        database.run(model)


def test_unseen_text_is_missing_beside_levels_that_look_typed(database):
    model, _ = one_column(["yes", "1.50", None])
    database.load(pd.DataFrame({"odd": ["yes", "1.50", None, "true", "1.5"]}))
    assert database.run(model) == [0, 1, 2, 2, 2]


@pytest.mark.parametrize(
    ("cells", "read_by"),
    [
        (["10", " 9.5", "-1e3", None], "sqlite duckdb postgres"),
        (["10", "9.5", "?"], ""),
        (["10", "9.5", " "], ""),
        (["true", "False", None], ""),
        (["2024-01-02", "2023-12-31", None], "sqlite"),
        (["2024-01-02", "2023-12-31", "NA"], ""),
        (["2024-01-02T10:00+05:30", "2024-01-02T05:00Z", "2024-01-02T05:00:00.5Z"], "sqlite"),
    ],
    ids=str,
)
def test_numbers_and_dates_left_as_text_agree_or_fail(database, cells, read_by):
    X = pd.DataFrame({"odd": cells})
    model = DecisionTreeRegressor().fit(X, np.arange(len(X)))
    database.load(X)
    if database.dialect in read_by:
        assert database.run(model) == list(range(len(X)))
    else:
        with pytest.raises(ERRORS):
            database.run(model)


def test_duckdb_reads_the_training_csv(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"paid": random.choice(["yes", "no"], 200), "age": random.integers(0, 9, 200)})
    model = DecisionTreeRegressor().fit(X, random.normal(size=200))
    X.to_csv(tmp_path / "t.csv", index=False)
    with closing(duckdb.connect()) as connection:
        table = connection.read_csv(str(tmp_path / "t.csv"))
        answers = table.project(export_sql(model, "duckdb")).fetchall()
    assert [value for (value,) in answers] == model.predict(X).tolist()


@pytest.mark.filterwarnings("ignore:the 'timedelta' type is not supported")
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_pandas_durations_in_sqlite(unit):
    X = pd.DataFrame({"wait": np.array([1, 3, 4, "NaT", 2], f"m8[{unit}]")})
    model = DecisionTreeRegressor().fit(X[:4], [0, 1, 2, 3])
    with pytest.raises(ValueError, match=r"`wait`.*duration_unit"):
        export_sql(model)
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("t", connection, index_label="position")
        answers = Database("sqlite", connection).run(model, duration_unit=unit)
    assert answers == model.predict(X).tolist() == [0, 1, 2, 3, 0]


@pytest.mark.parametrize(
    ("trained", "held"),
    [
        ([1.0, 2.0], ""),
        ([1.0, 2.0], "1,095"),
        ([False, True], "True"),
        (pd.date_range("2024", periods=2), 1704067200),
        (pd.date_range("2024", periods=2), "01/02/2024"),
    ],
)
def test_sqlite_fails_by_name_on_what_it_would_misread(trained, held):
    expression = export_sql(DecisionTreeRegressor().fit(pd.DataFrame({"odd": trained}), [0, 1]))
    with closing(sqlite3.connect(":memory:")) as connection:
        query = f"SELECT {expression} FROM (SELECT ? AS odd)"
        with pytest.raises(sqlite3.Error, match="column odd holds no"):
            connection.execute(query, [held])


def test_splits_on_nanoseconds_are_refused():
    X = pd.DataFrame({"wait": pd.to_timedelta([100, 200], unit="ns")})
    with pytest.raises(ValueError, match="'wait' need nanoseconds"):
        export_sql(DecisionTreeRegressor().fit(X, [0, 1]), "duckdb")


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_a_tree_too_large_to_compile_is_refused(dialect):
    x = np.arange(20_001.0)
    model = DecisionTreeRegressor().fit(x[:, None], x)
    with pytest.raises(ValueError, match=r"20,001 leaves.*max_leaves"):
        export_sql(model, dialect)
    assert export_sql(model, dialect, max_leaves=len(x)).count("WHEN") == 20_000


def test_an_absent_column_is_an_error(database):
    database.load(pd.DataFrame({"y": [1.0]}))
    with pytest.raises(ERRORS, match="x"):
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
