"""`shrinkboost export`."""

import click

from shrinkboost.cli.flags import COLUMNS
from shrinkboost.cli.outputs import check_output
from shrinkboost.export.writing import export_model
from shrinkboost.model.storage import load_model


@click.command(short_help="Write a model as ONNX or SQL.")
@click.argument("model_file", metavar="MODEL")
@click.argument("file", required=False, type=click.Path(dir_okay=False))
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Another way to give FILE.")
@click.option("--dialect", metavar="NAME", help="For SQL: duckdb (the default), postgresql or sqlite.")
@click.option("--table", metavar="NAME", help="For SQL: the table to read, after any schema and a dot. Default: data.")
@click.option("--keep", **COLUMNS, help="For SQL: columns to carry along.")
@click.option("--matrix", is_flag=True, help="For ONNX: take a model's numbers as one input, and not one each.")
def export(
    model_file: str, file: str | None, output: str | None, dialect: str | None, table: str | None,
    keep: tuple[str, ...], matrix: bool,
) -> None:  # fmt: skip
    """Write MODEL as ONNX or as one SQL SELECT, as the name of FILE ends in .onnx or .sql."""
    path = file or output
    if not path or (file and output):
        raise click.UsageError("Name one file to write, such as -o model.onnx or -o model.sql.")
    check_output(path, model_file)
    export_model(load_model(model_file), path, dialect, table, keep or None, matrix)
