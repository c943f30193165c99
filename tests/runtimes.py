"""The programs that run exports. Each takes an estimator and an Arrow table, and gives columns by name."""

import contextlib
import glob
import os
import shutil
import sqlite3
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import psycopg
import pyarrow as pa


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def rows_of(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


class Runtime:
    def predict(self, estimator, table, **options):
        exported = self.export(estimator, **options)
        self.load(table)
        return self.run(exported)

    def export(self, estimator, **options):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.sql" if self.dialect else "model.onnx")
            estimator.export(path, self.dialect, **options)
            return path.read_bytes()


class Onnx(Runtime):
    dialect = None

    def load(self, table):
        self.table = table

    def feed(self, entry):
        column = self.table[entry.name]
        if entry.type == "tensor(string)":
            cells = (float(cell) if isinstance(cell, Decimal) else cell for cell in column.to_pylist())
            return np.array(["" if cell is None else cell for cell in cells], object)
        values = column.to_numpy()
        if values.dtype.kind in "Mm":
            return (values - np.zeros(1, values.dtype)) / np.timedelta64(1, "s")
        return values.astype(np.float64)

    def open(self, exported):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(exported, options)

    def run(self, exported):
        session = self.open(exported)
        found = session.run(None, {entry.name: self.feed(entry) for entry in session.get_inputs()})
        return {entry.name: values for entry, values in zip(session.get_outputs(), found, strict=True)}


class Database(Runtime):
    def run(self, exported):
        cursor = self.connection.execute(exported.decode())
        names, rows = [entry[0] for entry in cursor.description], cursor.fetchall()
        return {name: [row[i] for row in rows] for i, name in enumerate(names)}


class DuckDB(Database):
    dialect = "duckdb"

    def __init__(self):
        self.connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})

    def load(self, table, name="data"):
        self.connection.register("arriving", table)
        self.connection.execute(f"CREATE OR REPLACE TABLE {quoted(name)} AS FROM arriving")


class SQLite(Database):
    dialect = "sqlite"

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def load(self, table, name="data"):
        def stored(cell):
            if hasattr(cell, "total_seconds"):
                return cell.total_seconds()
            if hasattr(cell, "as_integer_ratio") and not isinstance(cell, int):
                return float(cell)
            return cell.isoformat() if hasattr(cell, "isoformat") else cell

        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
        self.connection.execute(f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, table.column_names))})")
        insert = f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * table.num_columns)})"
        self.connection.executemany(insert, (list(map(stored, row)) for row in rows_of(table)))


class PostgreSQL(Database):
    dialect = "postgresql"

    def __init__(self, connection):
        self.connection = connection

    @staticmethod
    def type_of(kind):
        if pa.types.is_timestamp(kind):
            return "timestamptz" if kind.tz else "timestamp"
        names = {"float32": "real", "float64": "float8", "integer": "bigint", "boolean": "boolean", "date": "date"}
        names |= {"duration": "interval", "decimal": "numeric"}
        return next((name for test, name in names.items() if getattr(pa.types, f"is_{test}")(kind)), "text")

    def load(self, table, name="data"):
        columns = ", ".join(f"{quoted(field.name)} {self.type_of(field.type)}" for field in table.schema)
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}; CREATE TABLE {quoted(name)} ({columns})")
        with self.connection.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
            for row in rows_of(table):
                copy.write_row(row)


def postgresql_programs():
    """Their folder, or None. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextlib.contextmanager
def private_postgresql():
    """A server of our own, which listens only on a socket in a private folder."""
    programs, user = postgresql_programs(), "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=tester", "--encoding=UTF8", "--locale=C")
        options = f"-k {folder} -c listen_addresses= -c fsync=off -c timezone=Asia/Kolkata"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", options)
        try:
            with psycopg.connect(host=folder, user="tester", dbname="postgres", autocommit=True) as connection:
                yield PostgreSQL(connection)
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


def expected_and_found(estimator, table, found):
    """The numbers that `predict` gives, and those in an export's result, in one shape."""
    if not hasattr(estimator, "classes_"):
        expected, names = estimator.predict(table), [name for name in found if name.startswith("prediction")]
    else:
        expected, names = estimator.predict_proba(table), [name for name in found if name.startswith("probabilit")]
    return expected, np.column_stack([np.array(found[name], float) for name in names]).reshape(expected.shape)
