"""`shrinkboost stream`."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import click
import numpy as np

from shrinkboost.atomic import discard
from shrinkboost.cli.flags import check_output, setting_flags, settings_for
from shrinkboost.cli.progress import watching
from shrinkboost.cli.reading import Reading, print_notes, reading_flags
from shrinkboost.cli.scaling import check_checkpoint, connect, scheduler_flag
from shrinkboost.data import svmlight
from shrinkboost.data.examples import Given
from shrinkboost.data.files.source import DataFile
from shrinkboost.data.values import Numbers
from shrinkboost.errors import DataError, counted
from shrinkboost.model.linear import LinearModel
from shrinkboost.model.storage import save_model
from shrinkboost.settings.stream import StreamClassifierSettings, StreamRegressorSettings, StreamSettings
from shrinkboost.sgd.guard import looks_sorted
from shrinkboost.training.stream_fit import fit_stream
from shrinkboost.training.stream_sources import source_of

INTERRUPTED = 130


def _telling_sample(first: Given, batches: Callable[[], Iterator[Given]]) -> Given:
    """A target that shows whether to classify. The opening rows of a sorted file do not, so it is searched."""
    if not isinstance(first.y, Numbers):
        return first
    y = first.y.values[first.counted & ~first.y.blanks()].astype(np.float64)
    found = np.unique(y)
    if len(found) > 2 or (len(found) == 2 and not looks_sorted(y, np.zeros(6))):
        return first
    for given in batches():
        found = np.union1d(found, given.y.take(given.counted & ~given.y.blanks()).values)  # type: ignore[union-attr]
        if len(found) > 2:
            break
    return Given(replace(first.table, rows=len(found)), Numbers(found, first.y.kind), first.y_name, None)


def _report_test(model: LinearModel, file: DataFile, target: str | None, weight: str | None) -> None:
    schema, loss, losses, weights = model.task.schema, model.task.loss, 0.0, 0.0
    if svmlight.is_svmlight(file.path):
        width = len(schema.names)
        batches = (Given.gather(X[:, :width], y) for X, y in svmlight.batches(file.path, width))
    else:
        batches = (Given.gather(table, target, weight) for table in file.batches(schema=schema))
    for given in batches:
        if given.counted.any():
            rows, scores = model.scored(given)
            losses += rows.weighted(loss.row_losses(rows.y, scores)).sum()
            weights += rows.weighted(np.ones(len(rows))).sum()
    if not weights:
        raise DataError(f"{file.path} has no rows to score.")
    click.echo(f"On the test file, {loss.metric} is {losses / weights:.6g}.")


@click.command()
@click.argument("data")
@click.option("--target", metavar="COLUMN", help="The column to predict. An svmlight file needs none.")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False), help="Where to save the model.")
@click.option("--weight", metavar="COLUMN", help="The column of row weights.")
@click.option("--test", metavar="FILE", help="Rows to score the finished model on. They play no part in the fit.")
@scheduler_flag
@setting_flags(StreamRegressorSettings, StreamClassifierSettings)
@reading_flags
def stream(
    data: str,
    target: str | None,
    output: str,
    weight: str | None,
    test: str | None,
    scheduler: str | None,
    reading: Reading,
    **flags: Any,
) -> None:
    """Fit a linear model to the file DATA, however large, and save the model."""
    file, tested = reading(data), reading(test) if test else None
    inputs = [path for each in (file, tested) if each for path in each.paths()]
    check_output(output, *inputs)
    check_checkpoint(flags["checkpoint"], inputs, [output])
    if not svmlight.is_svmlight(data):
        if target is None:
            raise click.UsageError("Missing option '--target'.")
        print_notes(file)

    source = source_of(file, target, weight, flags["n_jobs"])
    batches = iter(source.batches)
    if (first := next(batches, None)) is None:
        raise DataError(f"{data} has 0 rows, so there is nothing to learn from.")
    sample = (
        first
        if flags["loss"]
        else _telling_sample(first, lambda: iter(source_of(file, target, weight, flags["n_jobs"]).batches))
    )
    settings: StreamSettings = settings_for(sample, flags, StreamRegressorSettings, StreamClassifierSettings)
    with ExitStack() as stack:
        source = replace(source, batches=itertools.chain([first], batches))
        if scheduler:
            connect(stack, scheduler)
            from shrinkboost.training.partitions import of_parquet

            source = replace(source, partitions=of_parquet(file, target, weight))
        watch = stack.enter_context(watching())
        fitted = fit_stream(settings, source, None, watch)
        model = fitted.model()
        save_model(replace(model, state=fitted.contents()), output)

    for line in (*filter(None, [model.path]), *model.reasons):
        click.echo(line)
    saved = "Interrupted; saved the model so far," if watch.interrupted else "Saved a model"
    click.echo(f"{saved} of {counted(model.rows_seen, 'row')} seen at rate {model.learning_rate:g}, to {output}.")
    if watch.interrupted:
        raise click.exceptions.Exit(INTERRUPTED)
    discard(settings.checkpoint)
    if tested:
        _report_test(model, tested, target, weight)
