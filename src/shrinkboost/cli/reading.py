"""The flags that say how to read a data file, for every command that takes one."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, get_args

import click

from shrinkboost.cli.flags import COLUMNS
from shrinkboost.data.files.options import DateOrder, Options
from shrinkboost.data.files.source import DataFile
from shrinkboost.errors import DataError

type Reading = Callable[[str], DataFile]


class ReadingFlag(click.Option):
    heading = "Reading files (worked out from each file unless given)"


_flag = functools.partial(click.option, cls=ReadingFlag)
_TARGET_FLAG = _flag("--skip-blank-targets", is_flag=True, help="Leave out the rows whose target is blank.")
_FLAGS = [
    _flag("--drop", **COLUMNS, help="Columns to leave out."),
    _flag("--text", **COLUMNS, help="Columns to read as text, whatever they look like."),
    _flag("--blank", "blanks", multiple=True, metavar="WORD", help="One more word or number for a blank."),
    _flag("--separator", metavar="CHARACTER", help="What stands between cells, such as ';' or tab."),
    _flag("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    _flag("--date-order", type=click.Choice(get_args(DateOrder.__value__)), help="Of day, month and year in 01/02/03."),
    _flag("--encoding", metavar="NAME", help="Such as utf-8 or cp1252."),
    _flag("--header/--no-header", default=None, help="Whether the table's first row holds names."),
    _flag("--skip-lines", type=click.IntRange(0), metavar="N", help="How many lines stand above the table."),
    _flag("--quotes/--no-quotes", default=None, help="Whether double quotes enclose cells."),
    _flag("--fill-short-rows", is_flag=True, help="Take the cells that a row lacks at its end as blank."),
    _flag("--sheet", metavar="NAME", help="The sheet of a workbook."),
]


def reading_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Put directly above the function. It gets one argument for them all, `reading`, which opens a path."""

    @functools.wraps(command)
    def with_reading(**flags: Any) -> Any:
        names = {field.name for field in dataclasses.fields(Options)} & flags.keys() - {"n_jobs"}
        options = {name: flags.pop(name) for name in names}
        options["text"] += (*(flags.get("categorical_features") or ()), *(flags.get("text_features") or ()))
        try:
            return command(reading=functools.partial(DataFile, **options, n_jobs=flags.get("n_jobs")), **flags)
        except DataError as error:
            if re.search(r"\brow \d", str(error)):
                raise DataError(f"{error} (Row 0 is the first row below the header.)") from error
            raise

    own = [_TARGET_FLAG, *_FLAGS] if "target" in inspect.signature(command).parameters else _FLAGS
    return functools.reduce(lambda decorated, flag: flag(decorated), reversed(own), with_reading)


def print_notes(file: DataFile) -> None:
    """Say how a file to learn from is read."""
    for note in file.notes():
        click.echo(note)
