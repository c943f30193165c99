"""`shrinkboost rates`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from shrinkboost.atomic import replacing
from shrinkboost.cli.flags import check_output, setting_flags, settings_for
from shrinkboost.cli.progress import watching
from shrinkboost.cli.reading import Reading, reading_flags
from shrinkboost.cli.scaling import scheduler_flag, training_rows
from shrinkboost.model.metrics import METRIC_NAMES
from shrinkboost.settings.boost import BoostClassifierSettings, BoostRegressorSettings, BoostSettings
from shrinkboost.settings.rules import split
from shrinkboost.training.batches import schema_of
from shrinkboost.training.boost import boosted_path
from shrinkboost.training.gathering import gathered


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
@click.option("--weight", metavar="COLUMN", help="The column of row weights.")
@click.option("--validation", metavar="FILE", help="Rows to judge on, in place of folds.")
@click.option("--plot", type=click.Path(dir_okay=False), help="Draw the curves in this PNG, SVG or PDF file.")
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
    if plot and Path(plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.UsageError(f"--plot writes a .png, .svg or .pdf file, not {plot}.")
    with ExitStack() as stack:
        placing, held_out = flags | {"scheduler": scheduler}, None
        given, at_hand = training_rows(stack, placing, reading(data), target, weight)
        settings: BoostSettings = settings_for(at_hand, flags, BoostRegressorSettings, BoostClassifierSettings)
        if validation:
            held_out = gathered(stack, placing, reading(validation), target, weight, schema_of(given, settings.roles()))
        path = boosted_path(settings, given, held_out, listed, metric, watch=stack.enter_context(watching()))
    click.echo(path)
    if plot:
        from matplotlib.figure import Figure

        with replacing(plot) as draft:
            path.plot(Figure((14, 4.2), layout="constrained").subplots(1, 3)).savefig(
                draft, format=Path(plot).suffix[1:]
            )
