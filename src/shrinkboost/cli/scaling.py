"""Where a command's rows go: into memory, into scratch files or to a cluster."""

from contextlib import ExitStack
from typing import Any, NamedTuple

import click

from shrinkboost.cli.flags import settings_for
from shrinkboost.cli.reading import print_notes
from shrinkboost.data.examples import Given
from shrinkboost.data.files.source import DataFile
from shrinkboost.errors import DataError, counted
from shrinkboost.settings.boost import BoostClassifierSettings, BoostRegressorSettings, BoostSettings
from shrinkboost.training.batches import Batches, task_of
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
            '--scheduler needs Dask. Run: pip install "dask[array,dataframe,distributed]"'
        ) from error
    try:
        client = stack.enter_context(Client(address, timeout=_PATIENCE))
    except (OSError, ValueError) as error:
        raise click.ClickException(f"No Dask scheduler answers at {address}. Check the address. ({error})") from error
    workers = len(client.nthreads())
    click.echo(f"Connected to {address}, with {counted(workers, 'worker')}.{'' if workers else ' Waiting for one.'}")


def blank_targets(given: Given | Batches) -> int:
    if isinstance(given, Batches):
        return int(given.pool.total(lambda batch: blank_targets(batch.given)))
    return int(given.y.blanks().sum())


def _training_rows(
    stack: ExitStack, flags: dict[str, Any], file: DataFile, target: str, weight: str | None
) -> Given | Batches:
    if flags["scheduler"]:
        connect(stack, flags["scheduler"])
    print_notes(file)
    given = gathered(stack, flags, file, target, weight)
    if not given.rows:
        raise DataError(f"{file.path} has no rows below its header, so there is nothing to learn from.")
    where = " on the workers" if flags["scheduler"] else " into scratch files, to stay within the memory limit"
    click.echo(f"Read {counted(given.rows, 'row')}{'' if isinstance(given, Given) else where}.")
    if file.options.skip_blank_targets:
        click.echo(f"Leaving out {counted(blank_targets(given), 'row')} with a blank target.")
    return given


class Inputs(NamedTuple):
    """What boosting starts from. `at_hand` are all of the training rows, or a few if they are elsewhere."""

    settings: BoostSettings
    training: Given | Batches
    at_hand: Given
    validation: Given | Batches | None = None
    test: Given | None = None


def read_inputs(
    stack: ExitStack, flags: dict[str, Any], scheduler: str | None, target: str, weight: str | None,
    file: DataFile, validating: DataFile | None, testing: DataFile | None = None,
) -> Inputs:  # fmt: skip
    """The test rows are checked now, and not after a long fit."""
    placing, validation, test = flags | {"scheduler": scheduler}, None, None
    given = _training_rows(stack, placing, file, target, weight)
    at_hand = given if isinstance(given, Given) else given.glimpse()
    settings: BoostSettings = settings_for(at_hand, flags, BoostRegressorSettings, BoostClassifierSettings)
    if not (validating or testing):
        return Inputs(settings, given, at_hand)
    task = task_of(given, settings)
    if validating:
        validation = gathered(stack, placing, validating, target, weight, task.schema, validating=True)
    if testing:
        test = Given.gather(testing, target, weight, task.schema)
        test.require_rows("check")
        task.examples(test, task.schema.held_out_roles(settings.groups, test.names))
    return Inputs(settings, given, at_hand, validation, test)
