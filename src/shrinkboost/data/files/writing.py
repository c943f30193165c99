"""Columns written batch by batch, as CSV or Parquet."""

import contextlib
import gzip
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from shrinkboost.atomic import replacing
from shrinkboost.data.files.engine import connected, literal, one_file
from shrinkboost.data.files.inputs import Scratch
from shrinkboost.data.files.options import MAX_LINE
from shrinkboost.data.values import Labels, level_name
from shrinkboost.errors import SettingError

type Write = Callable[[Sequence[NDArray | Labels]], None]
_FORMULA = re.compile(r"[\t\r]|\s*(?![-+][\d.,]+(?:[eE][-+]?\d+)?\s*\Z)[-+=@\uff1d\uff0b\uff0d\uff20].", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')  # a spreadsheet may split at any of these
_PLAIN = re.compile(r"[\w .]*")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def spreadsheet_cell(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe first.

    >>> [spreadsheet_cell(text) for text in ("=1+1", "-5", "a,b")]
    ["'=1+1", '-5', '"a,b"']
    """
    text = "'" + text if _FORMULA.match(text) else text
    return _quoted(text) if _NEEDS_QUOTES.search(text) else text


def _numbers(values: NDArray) -> list[str]:
    """The shortest text that reads back exactly. orjson finds it six times as fast as `repr`, for finite numbers."""
    if not (len(values) and np.isfinite(values).all()):
        return list(map(repr, values.tolist()))
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY).decode()[1:-1].split(",")


def _cells(column: NDArray | Labels, escape: Callable[[str], str]) -> list[str]:
    if not isinstance(column, Labels):
        return _numbers(np.ascontiguousarray(column, np.float64))
    names = list(map(level_name, column.levels))
    return column.spread(names if _PLAIN.fullmatch("".join(names)) else map(escape, names), "", object).tolist()


def _lines_to(file: IO[bytes], separator: str, escape: Callable[[str], str], names: Sequence[str] = ()) -> Write:
    header = [separator.join(map(escape, names))] if names else []  # held back, in case the first batch fails

    def write(columns: Sequence[NDArray | Labels]) -> None:
        cells = [_cells(column, escape) for column in columns]
        rows = cells[0] if len(cells) == 1 else map(separator.join, zip(*cells, strict=True))
        file.write("\n".join([*header, *rows, ""]).encode())
        header.clear()

    return write


@contextlib.contextmanager
def _parquet(path: str, sql_types: dict[str, str]) -> Iterator[Write]:
    scratch = Scratch()
    with open(scratch.new(), "wb") as rows:
        yield _lines_to(rows, ",", _quoted)
        rows.flush()
        columns = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in sql_types.items())
        with replacing(path) as draft, connected(f"Cannot write {path}") as connection:
            connection.execute(
                f"COPY (FROM read_csv({one_file(rows.name)}, auto_detect = false, header = false, new_line = '\\n', "
                """delim = ',', quote = '"', escape = '"', """
                f"max_line_size = {2 * MAX_LINE}, columns = {{{columns}}})) "
                f"TO {literal(str(draft))} (FORMAT parquet, USE_TMP_FILE false)"
            )


@contextlib.contextmanager
def writing(path: str | None, sql_types: dict[str, str]) -> Iterator[Write]:
    """The file's ending chooses the format, and no path means CSV on standard output.

    `sql_types` has the columns' names and, for Parquet, their types. A file appears only when it is whole.
    """
    name = (path or "").lower()
    if re.search(r"\.(xlsx?|ods|jsonl?|ndjson|feather|arrow|zip|bz2|xz|zst)$", name):
        raise SettingError(f"Cannot write {path} in that format. End its name in .csv, .tsv, .csv.gz or .parquet.")
    with contextlib.ExitStack() as stack:
        if path and name.endswith((".parquet", ".pq")):
            yield stack.enter_context(_parquet(path, sql_types))
            return
        file: Any = stack.enter_context(stack.enter_context(replacing(path)).open("wb")) if path else sys.stdout.buffer
        if name.endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0))
        yield _lines_to(file, "\t" if name.endswith((".tsv", ".tsv.gz")) else ",", spreadsheet_cell, list(sql_types))
        file.flush()
