"""Where a boosted fit's rows will live: in memory, in scratch files or on Dask workers."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from shrinkboost.data.examples import Given
from shrinkboost.data.files.source import DataFile
from shrinkboost.data.lazy import is_dask
from shrinkboost.data.schema import Schema
from shrinkboost.training.batches import Batches
from shrinkboost.training.spill import Budget, read_within


def gathered(
    stack: ExitStack, settings: Mapping[str, Any], X: Any, y: Any, weight: Any, schema: Schema | None = None
) -> Given | Batches:
    """Batches last until the stack closes. `settings` are parameters or flags; `schema` is for a validation file."""
    if is_dask(X):
        from shrinkboost.training.partitions import of_collection

        return stack.enter_context(of_collection(X, y, weight).batches(settings.get("n_jobs")))
    if isinstance(X, DataFile) and settings.get("scheduler"):
        from shrinkboost.training.partitions import of_parquet

        return stack.enter_context(of_parquet(X, y, weight, schema).batches(settings.get("n_jobs")))
    if isinstance(X, DataFile) and isinstance(
        X := read_within(Budget.of(settings, validating=schema is not None), X, y, weight, schema), Batches
    ):
        return stack.enter_context(X)
    return Given.gather(X, y, weight)
