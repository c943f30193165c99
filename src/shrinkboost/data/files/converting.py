"""Workbooks and JSON Lines written out as CSV, so that one set of rules decides what their cells mean."""

import contextlib
import csv
import datetime
import json
from typing import Any

from shrinkboost.data.files.engine import connected, literal, one_file
from shrinkboost.data.files.inputs import Input, Scratch
from shrinkboost.data.files.options import Options
from shrinkboost.errors import DataError, suggestion


def _cell_text(cell: Any, decimal: str) -> Any:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return cell.replace("\r\n", " ").replace("\n", " ") if isinstance(cell, str) else cell  # a row stays a line


def write_sheet(source: Input, options: Options, path: str) -> list[str]:
    """Write the chosen sheet, or the first visible one with a table. Return its name, then those of its rivals."""
    import python_calamine as calamine

    try:
        with source.open() as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise DataError(
                f"{source.name} has no sheet {options.sheet!r}. {suggestion(options.sheet, book.sheet_names)}"
            )
        visible = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
        names = visible if options.sheet is None else [options.sheet]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        filled = [each for each in sheets if each.start is not None]
    except calamine.CalamineError as error:
        raise DataError(
            f"{source.name} is no workbook that can be read ({error}). Unzip it, or save it again."
        ) from error
    if not filled:
        raise DataError(f"{source.name} is empty. Export it again.")
    sheet, *rivals = [each for each in filled if min(each.height, each.width) > 1] or filled
    with open(path, "w", encoding="utf-8", newline="") as out:
        decimal = options.decimal or "."
        csv.writer(out).writerows([_cell_text(cell, decimal) for cell in row] for row in sheet.iter_rows())
    return [each.name for each in (sheet, *rivals)]


def write_records(source: Input, scratch: Scratch, path: str) -> None:
    """Write a column for each key that any record has. A nested value is written as its JSON."""
    with source.open() as file, open(plain := scratch.new(), "wb") as out:
        while lines := file.read(1 << 22) + file.readline():
            out.write(source.as_utf8(lines))
    try:
        _copy_records(plain, path, f"Cannot read {source.name} as JSON Lines")
    except DataError:
        _refuse_bad_line(plain, source.name)
        raise


def _copy_records(plain: str, path: str, failure: str) -> None:
    with connected(failure) as connection:
        keys = connection.sql(
            f"SELECT key FROM (SELECT unnest(json_keys(json)) AS key, generate_subscripts(json_keys(json), 1) AS place "
            f"FROM read_json_objects({one_file(plain)}, format = 'auto')) GROUP BY key ORDER BY max(place), key"
        ).fetchall()
        columns = ", ".join(f"{literal(key)}: 'VARCHAR'" for (key,) in keys)
        records = f"read_json({one_file(plain)}, format = 'auto', records = true, columns = {{{columns}}})"
        connection.execute(f"COPY (FROM {records}) TO {literal(path)} (FORMAT csv, HEADER, USE_TMP_FILE false)")


def _refuse_bad_line(path: str, name: str) -> None:
    """DuckDB's own message names our copy of the file, and counts lines otherwise."""
    with open(path, encoding="utf-8") as file:
        for number, line in enumerate(file, 1):
            with contextlib.suppress(ValueError, RecursionError):
                if not line.strip() or isinstance(json.loads(line), dict):
                    continue
            raise DataError(f"Line {number} of {name} ({line[:40].strip()!r}) is not a JSON object. Mend or remove it.")
