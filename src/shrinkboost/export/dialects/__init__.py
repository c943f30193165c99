"""The dialects of SQL, by the names that users give."""

from shrinkboost.export.dialects.base import Dialect
from shrinkboost.export.dialects.duckdb import DuckDB
from shrinkboost.export.dialects.postgresql import PostgreSQL
from shrinkboost.export.dialects.sqlite import SQLite

DIALECTS: dict[str, type[Dialect]] = {
    "duckdb": DuckDB,
    "postgresql": PostgreSQL,
    "postgres": PostgreSQL,
    "sqlite": SQLite,
}
