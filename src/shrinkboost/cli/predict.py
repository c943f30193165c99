"""`shrinkboost predict`."""

import contextlib
import csv
import sys

import click
from numpy.typing import NDArray

from shrinkboost.atomic import replacing
from shrinkboost.cli.flags import check_output
from shrinkboost.data.values import level_name
from shrinkboost.model.base import Model
from shrinkboost.model.storage import load_model


def prediction_columns(model: Model, predicted: NDArray, threshold: float | None) -> dict[str, NDArray]:
    if model.task.classes is not None:
        labels = model.labels(predicted, model.settings.get("threshold", 0.5) if threshold is None else threshold)
        names = [f"probability_{level_name(label)}" for label in model.task.classes]
        return {"prediction": labels} | dict(zip(names, predicted.T, strict=True))
    if predicted.ndim == 1:
        return {"prediction": predicted}
    return dict(zip((f"prediction_{share:g}" for share in model.task.loss.parameters), predicted.T, strict=True))


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Where to write; by default, standard output.")
@click.option("--threshold", type=click.FloatRange(0, 1), help="In place of a two-class model's own.")
@click.option("--n-jobs", type=click.IntRange(1, 1024), help="Threads; by default, one for each core.")
def predict(model_file: str, data: str, output: str | None, threshold: float | None, n_jobs: int | None) -> None:
    """Write a prediction for each row of the file DATA, as CSV."""
    check_output(output, model_file, data)
    model = load_model(model_file)
    columns = prediction_columns(model, model.predict(data, n_jobs), threshold)
    with contextlib.ExitStack() as stack:
        file = (
            stack.enter_context(stack.enter_context(replacing(output)).open("w", encoding="utf-8"))
            if output
            else sys.stdout
        )
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        csv.writer(file, lineterminator="\n").writerows([list(columns), *rows])
