"""Tables from files."""

import os

from shrinkboost.data.table import Table
from shrinkboost.data.values import from_array
from shrinkboost.errors import DataError


def read_file(path: str | os.PathLike[str]) -> Table:
    import duckdb

    from shrinkboost.data.frames import as_array

    with open(path, "rb") as file:
        parquet = file.read(4) == b"PAR1"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        try:
            name = os.fspath(path)
            columns = (
                connection.read_parquet(name) if parquet else connection.read_csv(name, sample_size=-1)
            ).fetchnumpy()
        except duckdb.Error as error:
            raise DataError(f"Cannot read {path}: {str(error).splitlines()[0]}") from error
    values = [from_array(as_array(column), name) for name, column in columns.items()]
    return Table(tuple(columns), len(next(iter(columns.values()))), values.__getitem__)
