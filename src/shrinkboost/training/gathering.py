"""From what the user passed to a fit's rows: in memory, in scratch files or on Dask workers."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from shrinkboost.data.examples import Given
from shrinkboost.data.files.source import DataFile
from shrinkboost.data.lazy import is_dask
from shrinkboost.data.schema import Schema
from shrinkboost.data.suspicions import warn_of_order
from shrinkboost.data.table import as_table
from shrinkboost.errors import SettingError
from shrinkboost.training.batches import Batches
from shrinkboost.training.spill import Budget, read_within


def gathered(
    stack: ExitStack, settings: Mapping[str, Any], X: Any, y: Any, weight: Any, schema: Schema | None = None,
    validating: bool = False,
) -> Given | Batches:  # fmt: skip
    """Batches last until the stack closes. `settings` are parameters or flags; `schema` says how to read a file."""
    if is_dask(X):
        from shrinkboost.training.partitions import of_collection

        return stack.enter_context(of_collection(X, y, weight).batches(settings.get("n_jobs")))
    if isinstance(X, DataFile) and settings.get("scheduler"):
        from shrinkboost.training.partitions import of_parquet

        return stack.enter_context(of_parquet(X, y, weight, schema).batches(settings.get("n_jobs")))
    if isinstance(X, DataFile):
        X = read_within(Budget.of(settings, validating), X, y, weight, schema)
    return stack.enter_context(X) if isinstance(X, Batches) else Given.gather(X, y, weight)


def validation_rows(
    y: Any, X_val: Any, y_val: Any, sample_weight_val: Any, sample_weight: Any, schema: Schema | None = None
) -> Given | None:
    """Columns that `y` and `sample_weight` name are taken from `X_val` too, unless values are given."""
    if X_val is None:
        if y_val is not None or sample_weight_val is not None:
            raise SettingError("y_val and sample_weight_val need X_val. Pass it too.")
        return None
    table = as_table(X_val, schema)
    warn_of_order(X_val, y_val, sample_weight_val)
    return Given.gather(table, *validation_targets(table.names, y, y_val, sample_weight_val, sample_weight))


def validation_targets(names: Any, y: Any, y_val: Any, weight_val: Any, weight: Any) -> tuple[Any, Any]:
    """`y` and the weights for an `X_val` whose columns have these names."""
    if y_val is None and not isinstance(y, str):
        raise SettingError("X_val needs y_val. Pass it too.")
    if weight_val is None and isinstance(weight, str) and weight in names:
        weight_val = weight
    return y if y_val is None else y_val, weight_val
