"""`shrinkboost stream`."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import click
import numpy as np

from shrinkboost.atomic import discard
from shrinkboost.cli.flags import setting_flags, settings_for, weight_flag
from shrinkboost.cli.outputs import check_fit_outputs
from shrinkboost.cli.progress import INTERRUPTED, watching
from shrinkboost.cli.reading import Reading, print_notes, reading_flags
from shrinkboost.cli.scaling import blank_targets, connect, scheduler_flag
from shrinkboost.data import svmlight
from shrinkboost.data.examples import Given
from shrinkboost.data.files.source import DataFile
from shrinkboost.data.schema import Schema
from shrinkboost.data.values import Numbers
from shrinkboost.errors import DataError, counted
from shrinkboost.explain.judging import Trial
from shrinkboost.model.linear import LinearModel
from shrinkboost.model.storage import save_model
from shrinkboost.settings.stream import StreamClassifierSettings, StreamRegressorSettings
from shrinkboost.sgd.guard import looks_sorted
from shrinkboost.training.stream_fit import fit_stream
from shrinkboost.training.stream_sources import Source, source_of


def _targets(file: DataFile, target: str | None, weight: str | None) -> Iterator[Given]:
    """A new pass, which converts no more columns than it must."""
    if target is None:
        yield from source_of(file, None, None, file.options.n_jobs).batches
        return
    for table in file.batches(only=list(filter(None, (target, weight)))):
        yield Given.gather(table, target, weight)


def _telling_sample(first: Given, batches: Iterator[Given]) -> Given:
    """A target that shows whether to classify. The opening rows of a sorted file do not, so it is searched."""
    if not isinstance(first.y, Numbers):
        return first
    y = first.y.values[first.counted & ~first.y.blanks()].astype(np.float64)
    found = np.unique(y)
    if len(found) > 2 or (len(found) == 2 and not looks_sorted(y, np.zeros(6))):
        return first
    for given in batches:
        found = np.union1d(found, given.y.take(given.counted & ~given.y.blanks()).values)  # type: ignore[union-attr]
        if len(found) > 2:
            break
    return Given(replace(first.table, rows=len(found)), Numbers(found, first.y.kind), first.y_name, None)


def _batches_for(schema: Schema, file: DataFile, target: str | None, weight: str | None) -> Iterator[Given]:
    if not svmlight.is_svmlight(file.path):
        return (Given.gather(table, target, weight) for table in file.batches(schema=schema))
    width = len(schema.names)
    return (Given.gather(X[:, :width], y) for X, y in svmlight.batches(file.path, width))


def _whole(file: DataFile, target: str | None, weight: str | None, schema: Schema) -> Given:
    if not svmlight.is_svmlight(file.path):
        return Given.gather(file.table(schema), target, weight)
    return Given.gather(file.table(schema), np.concatenate([y for _, y in svmlight.batches(file.path)]))


def _check_columns(schema: Schema, batches: Iterator[Given]) -> None:
    """Now, and not after a long fit."""
    for given in itertools.islice(batches, 1):
        schema.read(given.table, schema.locate(given.table))


def _test_loss(model: LinearModel, batches: Iterator[Given]) -> float:
    loss, losses, weights = model.task.loss, 0.0, 0.0
    for given in batches:
        if given.counted.any():
            rows, scores = model.scored(given)
            losses += rows.weighted(loss.row_losses(rows.y, scores)).sum()
            weights += rows.weighted(np.ones(len(rows))).sum()
    if not weights:
        raise DataError("The test file has no rows to score.")
    return losses / weights


def _counting_blanks(batches: Iterable[Given], counts: list[int]) -> Iterator[Given]:
    for given in batches:
        counts.append(blank_targets(given))
        yield given


def _opened(file: DataFile, target: str | None, weight: str | None, flags: dict[str, Any]) -> tuple[Source, Given, Any]:
    """The batches, the first of them, and the settings that the flags and the target call for."""
    if not svmlight.is_svmlight(file.path):
        if target is None:
            raise click.UsageError("Missing option '--target'.")
        print_notes(file)
    source = source_of(file, target, weight, flags["n_jobs"])
    batches = iter(source.batches)
    if (first := next(batches, None)) is None:
        raise DataError(f"{file.path} has 0 rows, so there is nothing to learn from.")
    sample = first if flags["loss"] else _telling_sample(first, _targets(file, target, weight))
    settings = settings_for(sample, flags, StreamRegressorSettings, StreamClassifierSettings)
    return replace(source, batches=itertools.chain([first], batches)), first, settings


@click.command()
@click.argument("data")
@click.option("--target", metavar="COLUMN", help="The column to predict. An svmlight file needs none.")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False), help="Where to save the model.")
@weight_flag
@click.option(
    "--validation", metavar="FILE", help="Rows that judge the rate and the epochs, in place of held-out ones."
)
@click.option("--test", metavar="FILE", help="Rows to score the finished model on. They play no part in the fit.")
@click.option("--report", metavar="FILE", type=click.Path(dir_okay=False), help="Where to write an HTML report.")
@scheduler_flag
@setting_flags(StreamRegressorSettings, StreamClassifierSettings)
@reading_flags
def stream(
    data: str,
    target: str | None,
    output: str,
    weight: str | None,
    validation: str | None,
    test: str | None,
    report: str | None,
    scheduler: str | None,
    reading: Reading,
    **flags: Any,
) -> None:
    """Fit a linear model to the file DATA, however large, and save the model."""
    file, (validating, tested) = reading(data), (reading(path) if path else None for path in (validation, test))
    check_fit_outputs(output, report, flags["checkpoint"], [file, validating, tested])
    source, first, settings = _opened(file, target, weight, flags)
    blanks: list[int] = []
    if file.options.skip_blank_targets:
        source = replace(source, batches=_counting_blanks(source.batches, blanks))
    if tested:
        schema = Schema.infer(first.table, settings.roles())
        _check_columns(schema, _batches_for(schema, tested, target, weight))
    held_out = functools.partial(_whole, validating, target, weight) if validating else None
    with ExitStack() as stack:
        if scheduler:
            connect(stack, scheduler)
            from shrinkboost.training.partitions import of_parquet

            source = replace(source, partitions=of_parquet(file, target, weight))
        watch = stack.enter_context(watching())
        fitted = fit_stream(settings, source, held_out, watch)
        model = fitted.model()
        save_model(replace(model, state=fitted.contents()), output)

    if blanks:
        click.echo(f"Left out {counted(sum(blanks), 'row')} with a blank target.")
    for line in (*filter(None, [model.path]), *model.reasons):
        click.echo(line)
    saved = "Interrupted; saved the model so far," if watch.interrupted else "Saved a model"
    epochs = f" over {model.epochs:,} epochs" * (model.epochs > 1)
    click.echo(
        f"{saved} of {counted(model.rows_seen, 'row')} seen{epochs} at rate {model.learning_rate:g}, to {output}."
    )
    if watch.interrupted:
        raise click.exceptions.Exit(INTERRUPTED)
    discard(settings.checkpoint)
    if tested:
        loss = _test_loss(model, _batches_for(model.task.schema, tested, target, weight))
        click.echo(f"On the test file, {model.task.loss.metric} is {loss:.6g}.")
    if report:
        from shrinkboost.cli.report import report_on_fit  # which imports matplotlib

        trial = Trial.of(model, _whole(tested, target, weight, model.task.schema), None) if tested else None
        report_on_fit(model, report, None, trial, target, settings.n_jobs)
