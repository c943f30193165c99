"""The `shrinkboost` command, and how its errors and warnings are shown."""

import functools
import importlib
import warnings
from typing import Any

import click

import shrinkboost
from shrinkboost.errors import ShrinkboostError

_COMMANDS = ("fit", "predict", "rates", "stream", "explain", "report", "export")  # each in its own module


def _one_line(message: object) -> str:
    return " ".join(str(message).split())


def _list_options(command: click.Command, ctx: click.Context, formatter: click.HelpFormatter) -> None:
    """Each under its heading, since a command has up to fifty."""
    sections: dict[str, list[tuple[str, str]]] = {}
    for flag in command.get_params(ctx):
        if isinstance(flag, click.Option) and (record := flag.get_help_record(ctx)):
            sections.setdefault(getattr(flag, "heading", "Options"), []).append(record)
    for heading, records in sections.items():
        with formatter.section(heading):
            formatter.write_dl(records)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command = getattr(importlib.import_module(f"shrinkboost.cli.{cmd_name}"), cmd_name)
        command.format_options = functools.partial(_list_options, command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {_one_line(message)}", err=True)
            try:
                return super().invoke(ctx)
            except click.UsageError as error:
                raise click.UsageError(_one_line(error.format_message())) from error  # without the usage lines
            except BrokenPipeError:
                raise
            except OSError as error:
                raise click.ClickException(
                    f"{error.filename}: {error.strerror}." if error.filename else str(error)
                ) from error
            except (ShrinkboostError, MemoryError) as error:
                raise click.ClickException(_one_line(error) or "Out of memory.") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(shrinkboost.__version__)
def main() -> None:
    """Boosted trees and streaming linear models that choose their own learning rate, and show why."""
