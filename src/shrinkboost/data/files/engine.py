"""DuckDB, which reads and writes Parquet and reads JSON."""

import contextlib
import glob
import os
import tempfile
from collections.abc import Iterator
from typing import Any

from shrinkboost.atomic import scratch_folder
from shrinkboost.errors import DataError


def cursor_of(connection: Any) -> Any:
    """Another connection to the same database, which draws no progress bar."""
    cursor = connection.cursor()
    cursor.execute("SET enable_progress_bar = false")
    return cursor


@contextlib.contextmanager
def connected(failure: str, n_jobs: int | None = None) -> Iterator[Any]:
    """A connection that downloads nothing. `failure` opens the message of any error."""
    import duckdb

    config: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    config |= {"threads": n_jobs} if n_jobs and n_jobs > 0 else {}
    with (
        tempfile.TemporaryDirectory(prefix="shrinkboost-", dir=scratch_folder()) as spill,
        duckdb.connect(config=config | {"temp_directory": spill}) as connection,
    ):
        try:
            yield cursor_of(connection)
        except duckdb.Error as error:
            raise DataError(f"{failure}: {str(error).splitlines()[0]}") from error


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def one_file(path: str) -> str:
    """A literal that DuckDB takes neither for a glob nor for an address."""
    return literal(glob.escape(os.path.abspath(path)))
