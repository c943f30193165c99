"""Checks of the files that a command will write, made before any long work."""

import os
from collections.abc import Iterable
from pathlib import Path

import click

from shrinkboost.data.files.source import DataFile


def check_output(output: str | None, *inputs: str | None) -> None:
    """The output must have a folder to go in, and must not be one of the inputs."""
    if output is None:
        return
    if not Path(output).absolute().parent.is_dir():
        raise click.UsageError(f"The folder of {output} does not exist. Make it, or write elsewhere.")
    if os.path.isfile(output) and any(
        each and os.path.exists(each) and os.path.samefile(each, output) for each in inputs
    ):
        raise click.UsageError(f"Writing {output} would destroy an input. Choose another name.")


def check_fit_outputs(
    model: str, report: str | None, checkpoint: str | None, inputs: Iterable[DataFile | None]
) -> None:
    paths = [path for file in inputs if file for path in file.paths()]
    for output in (model, report, checkpoint):
        check_output(output, *paths)
    if report and os.path.realpath(report) == os.path.realpath(model):
        raise click.UsageError("The report would replace the model. Give each its own name.")
    if checkpoint and os.path.realpath(checkpoint) in (os.path.realpath(each) for each in (model, report) if each):
        raise click.UsageError("The checkpoint is deleted at the end, so it cannot be an output. Give it another name.")
    if checkpoint and os.path.exists(checkpoint):
        click.echo(f"Resuming from {checkpoint}.")
