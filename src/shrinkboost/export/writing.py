"""From a model and a file's name to the file."""

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path

from shrinkboost.atomic import replacing
from shrinkboost.data.examples import Task
from shrinkboost.errors import warn
from shrinkboost.export import ExportError
from shrinkboost.export.sql import to_sql
from shrinkboost.losses.custom import OwnLoss
from shrinkboost.model.base import Model

MAX_COLUMNS = 10_000  # each is an input of its own


def _refuse_unfit(task: Task) -> None:
    if isinstance(task.loss, OwnLoss):
        raise ExportError("A model with a custom loss cannot be exported. Fit with a built-in loss, or use save().")
    if len(columns := task.schema.columns) > MAX_COLUMNS:
        raise ExportError(
            f"An export takes at most {MAX_COLUMNS:,} columns, and this model has {len(columns):,}. Use save()."
        )
    if hashed := [repr(column.name) for column in columns if column.buckets]:
        raise ExportError(
            f"Hashed columns cannot be exported: {', '.join(hashed)}. "
            "Drop them, or group their values into fewer levels, and fit again."
        )


def _onnx(model: Model, matrix: bool) -> bytes:
    if importlib.util.find_spec("onnx") is None:
        raise ExportError("ONNX export needs the onnx package. Run: pip install onnx")
    from shrinkboost.export.onnx import to_onnx

    return to_onnx(model, matrix)


def _content(model: Model, path: Path, options: dict, matrix: bool) -> bytes:
    match path.suffix.lower():
        case ".sql" if matrix:
            raise ExportError("matrix applies to ONNX alone. Leave it out, or export to a .onnx file.")
        case ".sql":
            return to_sql(model, **options).encode()
        case ".onnx" if options:
            raise ExportError(f"{next(iter(options))} applies to SQL alone. Leave it out, or export to a .sql file.")
        case ".onnx":
            return _onnx(model, matrix)
    raise ExportError(f"The name {path.name!r} does not tell the format. End it in .onnx or .sql.")


def export_model(
    model: Model,
    path: str | os.PathLike[str],
    dialect: str | None = None,
    table: str | Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    matrix: bool = False,
) -> None:
    _refuse_unfit(model.task)
    given = {"dialect": dialect, "table": table, "keep": [keep] if isinstance(keep, str) else keep}
    options = {name: value for name, value in given.items() if value is not None}
    try:
        content = _content(model, Path(path), options, matrix)
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise ExportError(f"A name or a level is not valid Unicode, near {near!a}. Mend it and fit again.") from error
    with replacing(path) as draft:
        draft.write_bytes(content)
    if (habits := model.task.schema.habits) and habits.blanks:
        warn(
            f"The fit read {', '.join(map(repr, habits.blanks))} in its file as blank, and an export does not. "
            "Turn such cells into blanks (NULL in SQL) before you run it."
        )
