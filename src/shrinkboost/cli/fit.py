"""`shrinkboost fit`."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import click
import numpy as np

from shrinkboost.atomic import discard
from shrinkboost.cli.flags import setting_flags, weight_flag
from shrinkboost.cli.outputs import check_fit_outputs
from shrinkboost.cli.progress import INTERRUPTED, watching
from shrinkboost.cli.reading import Reading, reading_flags
from shrinkboost.cli.scaling import read_inputs, scheduler_flag
from shrinkboost.errors import counted
from shrinkboost.explain.judging import Trial
from shrinkboost.losses.target import Statistics
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.storage import save_model
from shrinkboost.model.tables import aligned
from shrinkboost.settings.boost import BoostClassifierSettings, BoostRegressorSettings
from shrinkboost.training.boost import fit_boosted


def _comparison(model: BoostedModel, rows: str, loss: float, constant: float) -> str:
    explained = f" ({1 - loss / constant:.1%} explained)" if constant > 0 else ""
    metric = model.task.loss.metric
    baseline = "a constant" if model.task.schema.offset is None else "the offset and a constant"
    return f"{metric[0].upper()}{metric[1:]} {rows}: {loss:.6g}, against {constant:.6g} for {baseline}{explained}."


def _print_losses(model: BoostedModel, test: Trial | None) -> None:
    history, loss = model.history, model.task.loss
    if len(history.held_out_loss):
        best = history.held_out_loss[min(len(model.forest.rates), len(history.held_out_loss) - 1)]
        click.echo(_comparison(model, f"held out, by {history.held_out_rows}", best, history.held_out_loss[0]))
    elif test is None:
        click.echo("With the rate and the count both given, no rows were held out. Pass --test for a held-out score.")
    if test and test.seen_by_fit:
        click.echo(
            "The test file holds the fit's own rows, so it gives no held-out score. Pass rows that it never saw."
        )
    elif test:
        target = test.examples.target
        scores = np.sort(test.scores, axis=0) if model.task.classes is None else test.scores  # quantiles, as predicted
        constant = loss.mean_loss(target, target.scores(loss.best_constant(Statistics(target.add_up))))  # as in score
        click.echo(_comparison(model, "held out, on the test file", loss.mean_loss(target, scores), constant))


@click.command()
@click.argument("data")
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False), help="Where to save the model.")
@weight_flag
@click.option("--validation", metavar="FILE", help="Rows that judge the automatic choices, in place of folds.")
@click.option("--test", metavar="FILE", help="Rows to score the finished model on. No tree learns from them.")
@click.option("--report", metavar="FILE", type=click.Path(dir_okay=False), help="Where to write an HTML report.")
@scheduler_flag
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
    scheduler: str | None,
    reading: Reading,
    **flags: Any,
) -> None:
    """Fit boosted trees to the file DATA, and save the model."""
    file, (validating, testing) = reading(data), (reading(path) if path else None for path in (validation, test))
    check_fit_outputs(output, report, flags["checkpoint"], [file, validating, testing])
    with ExitStack() as stack:
        inputs = read_inputs(stack, flags, scheduler, target, weight, file, validating, testing)
        settings, watch = inputs.settings, stack.enter_context(watching())
        model = fit_boosted(settings, inputs.training, inputs.validation, watch=watch)
        tested = Trial.of(model, inputs.test, settings.n_jobs) if inputs.test else None
        if tested and model.evidence is None:  # a plain fit's intervals come from the test rows
            model = replace(model, evidence=tested.evidence())
        save_model(model, output)
    if not watch.interrupted:
        discard(settings.checkpoint)
    for reason in model.history.reasons:
        click.echo(reason)
    if (path := model.history.path) and len(path.curves) > 1:
        answer = "No: all that were tried tie." if len(path.ties) == len(path.curves) else "Yes."
        click.echo(f"\nDoes the rate matter? {answer}\n{aligned(path.text_table())}\n{path.verdict}\n")
    rounds = f"{counted(len(model.forest.rates), 'round')} at rate {model.history.learning_rate:.3g}"
    click.echo(f"{'Interrupted; saved the best model so far,' if watch.interrupted else 'Saved'} {rounds} to {output}.")
    _print_losses(model, tested)
    if watch.interrupted:
        raise click.exceptions.Exit(INTERRUPTED)
    if report:
        from shrinkboost.cli.report import report_on_fit  # which imports matplotlib

        report_on_fit(model, report, inputs.at_hand, tested, target, settings.n_jobs)
