"""What the commands that learn need in order to go past memory: a cluster, and a checkpoint."""

import os
from contextlib import ExitStack
from typing import Any

import click

from shrinkboost.cli.flags import check_output
from shrinkboost.cli.reading import print_notes
from shrinkboost.data.examples import Given
from shrinkboost.data.files.source import DataFile
from shrinkboost.errors import DataError, counted
from shrinkboost.training.batches import Batches
from shrinkboost.training.gathering import gathered

_PATIENCE = 10  # seconds to reach a scheduler

scheduler_flag = click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask scheduler whose workers read the Parquet files and hold the rows."
)


def connect(stack: ExitStack, address: str) -> None:
    try:
        from distributed import Client
    except ImportError as error:
        raise click.ClickException(
            '--scheduler needs Dask. In shrinkboost\'s folder, run: pip install ".[dask]"'
        ) from error
    try:
        client = stack.enter_context(Client(address, timeout=_PATIENCE))
    except (OSError, ValueError) as error:
        raise click.ClickException(f"No Dask scheduler answers at {address}. Check the address. ({error})") from error
    workers = len(client.nthreads())
    click.echo(f"Connected to {address}, with {counted(workers, 'worker')}.{'' if workers else ' Waiting for one.'}")


def _blank_targets(given: Given) -> int:
    return int(given.y.blanks().sum())


def training_rows(
    stack: ExitStack, flags: dict[str, Any], file: DataFile, target: str, weight: str | None
) -> tuple[Given | Batches, Given]:
    """The rows, and those of them that are at hand."""
    if flags["scheduler"]:
        connect(stack, flags["scheduler"])
    print_notes(file)
    given = gathered(stack, flags, file, target, weight)
    if not given.rows:
        raise DataError(f"{file.path} has no rows below its header, so there is nothing to learn from.")
    where = " on the workers" if flags["scheduler"] else " into scratch files, to stay within the memory limit"
    click.echo(f"Read {counted(given.rows, 'row')}{'' if isinstance(given, Given) else where}.")
    if file.options.skip_blank_targets:
        blanks = (
            _blank_targets(given)
            if isinstance(given, Given)
            else given.pool.total(lambda batch: _blank_targets(batch.given))
        )
        click.echo(f"Leaving out {counted(blanks, 'row')} with a blank target.")
    return given, given if isinstance(given, Given) else given.glimpse()


def check_checkpoint(checkpoint: str | None, inputs: list[str], outputs: list[str | None]) -> None:
    check_output(checkpoint, *inputs)
    if checkpoint and os.path.realpath(checkpoint) in (os.path.realpath(each) for each in outputs if each):
        raise click.UsageError("The checkpoint is deleted at the end, so it cannot be an output. Give it another name.")
    if checkpoint and os.path.exists(checkpoint):
        click.echo(f"Resuming from {checkpoint}.")


def check_outputs(output: str, report: str | None, checkpoint: str | None, inputs: list[DataFile]) -> None:
    paths = [path for file in inputs for path in file.paths()]
    for written in (output, report):
        check_output(written, *paths)
    check_checkpoint(checkpoint, paths, [output, report])
    if report and os.path.realpath(report) == os.path.realpath(output):
        raise click.UsageError("The report would replace the model. Give each its own name.")
