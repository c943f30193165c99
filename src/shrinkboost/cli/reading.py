"""The flags that say how to read a data file, for every command that takes one."""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any, TypeAlias, get_args

import click

from shrinkboost.data.files.options import DateOrder, Options
from shrinkboost.data.files.source import DataFile
from shrinkboost.errors import DataError
from shrinkboost.settings.rules import split

Reading: TypeAlias = Callable[[str], DataFile]


def column_list(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """The callback of a flag that takes names with commas between, and may be repeated."""
    return tuple(name for each in given for name in split(each))


_COLUMNS: dict[str, Any] = {"multiple": True, "callback": column_list, "metavar": "A,B"}
_FLAGS = [
    click.option("--drop", **_COLUMNS, help="Columns to leave out."),
    click.option("--text", **_COLUMNS, help="Columns to read as text, whatever they look like."),
    click.option("--blank", "blanks", multiple=True, metavar="WORD", help="One more word or number for a blank."),
    click.option("--separator", metavar="CHARACTER", help="What stands between cells, such as ';' or tab."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--date-order", type=click.Choice(get_args(DateOrder)), help="Of day, month and year in 01/02/03."),
    click.option("--encoding", metavar="NAME", help="Such as utf-8 or cp1252."),
    click.option("--header/--no-header", default=None, help="Whether the table's first row holds names."),
    click.option("--skip-lines", type=click.IntRange(0), metavar="N", help="How many lines stand above the table."),
    click.option("--quotes/--no-quotes", default=None, help="Whether double quotes enclose cells."),
    click.option("--fill-short-rows", is_flag=True, help="Take the cells that a row lacks at its end as blank."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
]


def reading_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Put directly above the function. It gets one argument for them all, `reading`, which opens a path."""

    @functools.wraps(command)
    def with_reading(**flags: Any) -> Any:
        options = {field.name: flags.pop(field.name) for field in dataclasses.fields(Options) if field.name != "n_jobs"}
        options["text"] = (*options["text"], *(flags.get("categorical_features") or ()))
        try:
            return command(reading=functools.partial(DataFile, **options, n_jobs=flags.get("n_jobs")), **flags)
        except DataError as error:
            if re.search(r"\brow \d", str(error)):
                raise DataError(f"{error} (Row 0 is the first row below the header.)") from error
            raise

    return functools.reduce(lambda decorated, flag: flag(decorated), reversed(_FLAGS), with_reading)


def print_notes(file: DataFile) -> None:
    """Say how a file to learn from is read."""
    for note in file.notes():
        click.echo(note)
