"""`shrinkboost fit`."""

import os
from dataclasses import replace
from typing import Any

import click

from shrinkboost.cli.flags import check_output, setting_flags, settings_for
from shrinkboost.cli.progress import watching
from shrinkboost.cli.reading import Reading, print_notes, reading_flags
from shrinkboost.data.examples import Given
from shrinkboost.data.files.source import DataFile
from shrinkboost.data.schema import Schema
from shrinkboost.errors import DataError, counted
from shrinkboost.explain.judging import Trial
from shrinkboost.losses.target import Statistics
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.storage import save_model
from shrinkboost.settings.boost import BoostClassifierSettings, BoostRegressorSettings, BoostSettings
from shrinkboost.training.boost import fit_boosted

INTERRUPTED = 130


def _comparison(model: BoostedModel, rows: str, loss: float, constant: float) -> str:
    explained = f" ({1 - loss / constant:.1%} explained)" if constant > 0 else ""
    metric = model.task.loss.metric
    return f"{metric[0].upper()}{metric[1:]} {rows}: {loss:.6g}, against {constant:.6g} for a constant{explained}."


def _report_losses(model: BoostedModel, test: Given | None) -> None:
    history, loss = model.history, model.task.loss
    if len(history.held_out_loss):
        best = history.held_out_loss[min(len(model.forest.rates), len(history.held_out_loss) - 1)]
        click.echo(_comparison(model, f"held out, by {history.held_out_rows}", best, history.held_out_loss[0]))
    elif test is None:
        click.echo("With the rate and the count both given, no rows were held out. Pass --test for a held-out score.")
    if test is not None:
        target, scores = model.scored(test)
        constant = loss.mean_loss(target, target.scores(loss.best_constant(Statistics(target.add_up))))  # as in score
        click.echo(_comparison(model, "held out, on the test file", loss.mean_loss(target, scores), constant))


def _check_outputs(output: str, report: str | None, inputs: list[DataFile]) -> None:
    for written in (output, report):
        check_output(written, *(path for file in inputs for path in file.paths()))
    if report and os.path.realpath(report) == os.path.realpath(output):
        raise click.UsageError("The report would replace the model. Give each its own name.")


def _training_rows(file: DataFile, target: str, weight: str | None) -> Given:
    print_notes(file)
    given = Given.gather(file, target, weight)
    if not given.table.rows:
        raise DataError(f"{file.path} has no rows below its header, so there is nothing to learn from.")
    click.echo(f"Read {counted(given.table.rows, 'row')}.")
    return given


def _like_the_fit(file: DataFile, schema: Any, target: str, weight: str | None) -> Given:
    """Held-out rows, whose columns are checked now and not after a long fit."""
    given = Given.gather(file.table(schema), target, weight)
    schema.read(given.table, schema.locate(given.table))
    return given


@click.command()
@click.argument("data")
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False), help="Where to save the model.")
@click.option("--weight", metavar="COLUMN", help="The column of row weights.")
@click.option("--validation", metavar="FILE", help="Rows that judge the automatic choices, in place of folds.")
@click.option("--test", metavar="FILE", help="Rows to score the finished model on. No tree learns from them.")
@click.option("--report", metavar="FILE", type=click.Path(dir_okay=False), help="Where to write an HTML report.")
@setting_flags(BoostRegressorSettings, BoostClassifierSettings, leave_out=("warm_start",))
@reading_flags
def fit(
    data: str,
    target: str,
    output: str,
    weight: str | None,
    validation: str | None,
    test: str | None,
    report: str | None,
    reading: Reading,
    **flags: Any,
) -> None:
    """Fit boosted trees to the file DATA, and save the model."""
    file, others = reading(data), [reading(path) if path else None for path in (validation, test)]
    _check_outputs(output, report, [each for each in (file, *others) if each])
    given = _training_rows(file, target, weight)
    settings: BoostSettings = settings_for(given, flags, BoostRegressorSettings, BoostClassifierSettings)
    schema = Schema.infer(given.table, settings.roles()) if any(others) else None
    held_out, tested = (_like_the_fit(each, schema, target, weight) if each else None for each in others)
    with watching() as watch:
        model = fit_boosted(settings, given, held_out, watch=watch)
        if tested is not None and model.evidence is None:  # a plain fit's intervals come from the test rows
            model = replace(model, evidence=Trial.of(model, tested, settings.n_jobs).evidence())
        save_model(model, output)
    for reason in model.history.reasons:
        click.echo(reason)
    rounds = f"{counted(len(model.forest.rates), 'round')} at rate {model.history.learning_rate:.3g}"
    click.echo(f"{'Interrupted; saved the best model so far,' if watch.interrupted else 'Saved'} {rounds} to {output}.")
    _report_losses(model, tested)
    if watch.interrupted:
        raise click.exceptions.Exit(INTERRUPTED)
    if report:
        from shrinkboost.cli.report import report_on_fit  # which imports matplotlib

        report_on_fit(model, report, given, tested, target)
