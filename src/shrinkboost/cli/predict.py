"""`shrinkboost predict`."""

from collections.abc import Iterator

import click
import numpy as np
from numpy.typing import NDArray

from shrinkboost.cli.flags import COLUMNS, n_jobs_flag
from shrinkboost.cli.outputs import check_output
from shrinkboost.cli.reading import Reading, reading_flags
from shrinkboost.data.files.source import DataFile, batch_rows
from shrinkboost.data.files.writing import writing
from shrinkboost.data.schema import Schema
from shrinkboost.data.table import Table
from shrinkboost.data.unfamiliar import warning_once
from shrinkboost.data.values import Labels
from shrinkboost.explain.intervals import predict_interval
from shrinkboost.model.base import Model, chosen_classes
from shrinkboost.model.results import result_names
from shrinkboost.model.storage import load_model

_LABEL_TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE"}


def _own_columns(model: Model) -> dict[str, str]:
    """The names and SQL types of what the model gives for a row."""
    columns, classes = dict.fromkeys(result_names(model.task), "DOUBLE"), model.task.classes
    return columns if classes is None else columns | {"prediction": _LABEL_TYPES.get(classes.dtype.kind, "VARCHAR")}


def _own_values(model: Model, predicted: NDArray, threshold: float) -> list[NDArray | Labels]:
    if (classes := model.task.classes) is None:
        return list(np.atleast_2d(predicted.T))
    chosen = Labels(chosen_classes(predicted, threshold), classes.tolist())
    return [chosen, *(() if model.task.loss.name == "hinge" else predicted.T)]


def _threshold(model: Model, given: float | None) -> float:
    if given is not None and len(() if model.task.classes is None else model.task.classes) != 2:
        raise click.UsageError("--threshold serves a model of two classes, and this is not one. Leave it out.")
    return model.threshold if given is None else given


def _kept_columns(file: DataFile, schema: Schema, keep: tuple[str, ...], own: dict[str, str]) -> dict[str, str]:
    """Their names as the file spells them, and their SQL types."""
    reader, kept = file.reader(schema, keep, verbatim=True), {}
    table = Table(reader.names, 0, [].__getitem__, habits=reader.habits)
    for position in (table.position(name, "named in --keep") for name in keep):
        if (name := reader.names[position]).casefold() in map(str.casefold, own):
            raise click.UsageError(f"The output has its own column {name!r}, so that cannot be kept. Rename it.")
        kept[name] = reader.sql_types[position]
    return kept


def _kept_values(batches: Iterator[Table], names: list[str]) -> list[Labels]:
    batch = next(batches)
    return [batch.column(batch.names.index(name)).as_labels() for name in names]


@click.command(short_help="Predict each row of a file.")
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False), help="A .csv, .tsv, .csv.gz or .parquet file to write."
)
@click.option("--keep", **COLUMNS, help="Columns to copy to the output.")
@click.option("--threshold", type=click.FloatRange(0, 1), help="In place of a two-class model's own.")
@click.option("--coverage", type=float, metavar="SHARE", help="Add an interval's lower and upper ends; such as 0.9.")
@n_jobs_flag
@reading_flags
def predict(
    model_file: str,
    data: str,
    output: str | None,
    keep: tuple[str, ...],
    threshold: float | None,
    coverage: float | None,
    n_jobs: int | None,
    reading: Reading,
) -> None:
    """Predict each row of DATA, in order: by default as CSV on standard output."""
    file, output = reading(data), None if output == "-" else output
    check_output(output, model_file, *file.paths())
    model = load_model(model_file)
    schema, own, threshold = model.task.schema, _own_columns(model), _threshold(model, threshold)
    own |= {} if coverage is None else {"lower": "DOUBLE", "upper": "DOUBLE"}
    kept = _kept_columns(file, schema, keep, own) if keep else {}
    rows = batch_rows(len(schema.names) + 8 * len(kept | own))  # a cell of output is text, and so takes more room
    copied = file.batches(rows, schema=schema, only=keep, verbatim=True)
    with warning_once(), writing(output, kept | own) as write:
        for batch in file.batches_to_predict(schema, rows):
            values = _own_values(model, model.predict(batch, n_jobs), threshold)
            values += [] if coverage is None else list(predict_interval(model, batch, coverage, n_jobs, quiet=True).T)
            write([*(_kept_values(copied, list(kept)) if kept else ()), *values])
