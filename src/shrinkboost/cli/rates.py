"""`shrinkboost rates`."""

from contextlib import ExitStack
from typing import Any

import click

from shrinkboost.cli.flags import setting_flags, weight_flag
from shrinkboost.cli.outputs import check_output
from shrinkboost.cli.pictures import plot_flag, save_picture
from shrinkboost.cli.progress import watching
from shrinkboost.cli.reading import Reading, reading_flags
from shrinkboost.cli.scaling import read_inputs, scheduler_flag
from shrinkboost.model.metrics import METRIC_NAMES
from shrinkboost.settings.boost import BoostClassifierSettings, BoostRegressorSettings
from shrinkboost.settings.rules import split
from shrinkboost.training.boost import boosted_path


def _numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in split(text)]
    except ValueError as error:
        raise click.BadParameter(f"write numbers with commas between them, not {text!r}.") from error


@click.command()
@click.argument("data")
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("--rates", "listed", metavar="R1,R2,...", callback=_numbers, help="By default, six from 0.8 to 0.025.")
@click.option("--metric", type=click.Choice(METRIC_NAMES, case_sensitive=False), help="What the rates are judged by.")
@weight_flag
@click.option("--validation", metavar="FILE", help="Rows to judge on, in place of folds.")
@plot_flag("the curves")
@scheduler_flag
@setting_flags(
    BoostRegressorSettings, BoostClassifierSettings, leave_out=("warm_start", "learning_rate", "refit", "checkpoint")
)
@reading_flags
def rates(
    data: str, target: str, listed: list[float] | None, metric: str | None, weight: str | None, validation: str | None,
    plot: str | None, scheduler: str | None, reading: Reading, **flags: Any,
) -> None:  # fmt: skip
    """Compare learning rates on held-out rows of the file DATA."""
    check_output(plot, data, validation)
    with ExitStack() as stack:
        file, validating = reading(data), reading(validation) if validation else None
        settings, given, _, held_out, _ = read_inputs(stack, flags, scheduler, target, weight, file, validating)
        path = boosted_path(settings, given, held_out, listed, metric, watch=stack.enter_context(watching()))
    click.echo(path)
    if plot:
        save_picture(plot, (14, 4.2), lambda figure: path.plot(figure.subplots(1, 3)))
