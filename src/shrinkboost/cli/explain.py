"""`shrinkboost explain`."""

import warnings
from dataclasses import replace

import click
import numpy as np

from shrinkboost.cli.outputs import check_output
from shrinkboost.cli.pictures import plot_flag, save_picture
from shrinkboost.cli.reading import Reading, reading_flags
from shrinkboost.data.files.source import DataFile
from shrinkboost.data.table import Table
from shrinkboost.errors import ShrinkboostWarning
from shrinkboost.explain.breakdown import Breakdown, break_down, row_of
from shrinkboost.model.base import Model
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.ledger import Ledger, ledger_of
from shrinkboost.model.storage import load_model
from shrinkboost.model.tables import aligned


def _find_row(model: Model, file: DataFile, row: int) -> Table:
    """The file is read only as far as the row."""
    first = 0  # an svmlight file's batches do not say where they begin
    for batch in file.batches_to_predict(model.task.schema):
        batch, first = replace(batch, first_row=first), first + batch.rows
        if row < first:
            break
    return row_of(batch, row)


def _ledger(model: BoostedModel, row: Table, breakdown: Breakdown) -> Ledger:
    """Of the one output that is explained."""
    with warnings.catch_warnings(action="ignore", category=ShrinkboostWarning):  # the breakdown gave them
        ledger = replace(ledger_of(model, model.read(row)), prediction=breakdown.prediction)
    if len(model.start) == 1:
        return ledger
    line = np.argsort(ledger.score)[breakdown.output] if model.task.classes is None else breakdown.output
    rounds = tuple(entry._replace(output=entry.output[line], score=entry.score[line]) for entry in ledger)
    return replace(ledger, start=ledger.start[line], rounds=rounds, score=ledger.score[line])


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@click.option("--row", default=0, show_default=True, type=click.IntRange(0), help="Counted from 0, below the header.")
@click.option(
    "--of", "output", metavar="LABEL", help="The class or quantile; by default the likeliest, or the central."
)
@click.option("--columns", default=15, show_default=True, type=click.IntRange(1), help="How many to list one by one.")
@click.option("--rounds", default=5, show_default=True, type=click.IntRange(1), help="How many to list at each end.")
@plot_flag("the waterfall")
@reading_flags
def explain(
    model_file: str,
    data: str,
    row: int,
    output: str | None,
    columns: int,
    rounds: int,
    plot: str | None,
    reading: Reading,
) -> None:
    """Take one row's prediction apart: by column, and round by round."""
    file = reading(data)
    check_output(plot, model_file, *file.paths())
    model = load_model(model_file)
    table = _find_row(model, file, row)
    breakdown = break_down(model, table, output, columns)
    click.echo(f"Row {row}, by column:\n{breakdown}")
    if isinstance(model, BoostedModel):
        click.echo(f"\nRound by round:\n{aligned(_ledger(model, table, breakdown).text_table(rounds))}")
    if plot:
        from shrinkboost.report.charts import plot_waterfall

        inches = 8, 1.4 + 0.32 * len(breakdown.steps)
        save_picture(plot, inches, lambda figure: plot_waterfall(breakdown, figure.add_subplot()))
