"""The method that exports a fitted estimator."""

import os
from collections.abc import Sequence
from typing import Any


class Exporting:
    def export(
        self: Any,
        path: str | os.PathLike[str],
        dialect: str | None = None,
        table: str | Sequence[str] | None = None,
        keep: str | Sequence[str] | None = None,
        matrix: bool = False,
    ) -> None:
        """Write the model as ONNX or as one SQL SELECT, as `path` ends in .onnx or .sql. Both take the fit's columns.

        For SQL, `dialect` is "duckdb" (the default), "postgresql" or "sqlite". `table` is the one to read: "data" by
        default, with a dot after any schema, or as a list of such parts. `keep` names its columns to carry into the
        result, such as an id.

        For ONNX, each column is an input of its own. With `matrix`, a model of numbers alone takes them as one.
        """
        from shrinkboost.export.writing import export_model

        export_model(self._current(), path, dialect, table, keep, matrix)
