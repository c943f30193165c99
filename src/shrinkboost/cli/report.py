"""`shrinkboost report`."""

from dataclasses import replace

import click

from shrinkboost.cli.flags import n_jobs_flag, weight_flag
from shrinkboost.cli.outputs import check_output
from shrinkboost.cli.reading import Reading, reading_flags
from shrinkboost.data.examples import Given
from shrinkboost.data.table import Table
from shrinkboost.explain.bands import WeightedRows
from shrinkboost.explain.judging import NO_HELD_OUT_ROWS, Trial, saved_checks
from shrinkboost.model.base import Model
from shrinkboost.model.storage import load_model
from shrinkboost.report.page import Report


def _write(made: Report, path: str) -> None:
    made.write(path)
    click.echo(NO_HELD_OUT_ROWS if made.checks is None else f"On {made.checks.source}: {made.checks.verdict}")
    click.echo(f"Wrote the report to {path}.")


def report_on_fit(
    model: Model, path: str, training: Given | None, test: Trial | None, target: str | None, n_jobs: int | None
) -> None:
    """Without test rows, any training rows show what drives predictions, and judge nothing."""
    rows = WeightedRows.of(model.task.examples(training)) if training and not test else None
    made = Report.of_trial(test) if test else Report(model, saved_checks(model), rows, "training")
    _write(replace(made, target=target, n_jobs=n_jobs), path)


def _only_spare_column(model: Model, table: Table, weight: str | None) -> str:
    spare = [name for name in table.names if name not in (*model.task.schema.names, weight)]
    if len(spare) != 1:
        raise click.UsageError("Name the test file's column of outcomes with --target.")
    click.echo(f"Taking {spare[0]!r} as the target, since the model knows every other column.")
    return spare[0]


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data", required=False)
@click.option("-o", "--output", default="report.html", show_default=True, type=click.Path(dir_okay=False))
@click.option(
    "--test", metavar="FILE", help="Rows with outcomes that the fit never saw; the same as DATA with --target."
)
@click.option("--target", metavar="COLUMN", help="The column of outcomes.")
@weight_flag
@n_jobs_flag
@reading_flags
def report(
    model_file: str,
    data: str | None,
    output: str,
    test: str | None,
    target: str | None,
    weight: str | None,
    n_jobs: int | None,
    reading: Reading,
) -> None:
    """Write one HTML file that explains and checks MODEL.

    The checks are on test rows if there are any, and otherwise on the rows that the fit held out.
    DATA without --target only shows what drives predictions.
    """
    if data and test:
        raise click.UsageError("Give DATA or --test, not both.")
    file = reading(path) if (path := test or data) else None
    if file is None and (target or weight):
        raise click.UsageError("--target and --weight name columns of a file. Give it with --test.")
    check_output(output, model_file, *(file.paths() if file else ()))
    model = load_model(model_file)
    table = file.table(model.task.schema) if file else None
    if test and table and not target:
        target = _only_spare_column(model, table, weight)
    _write(Report.gather(model, table, target, weight, n_jobs), output)
