"""The batches in whatever a streaming fit was given."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from shrinkboost.data import svmlight
from shrinkboost.data.examples import Given
from shrinkboost.data.files.source import as_file, batch_rows, opened
from shrinkboost.data.lazy import is_dask
from shrinkboost.data.suspicions import warn_of_order
from shrinkboost.data.table import as_table
from shrinkboost.errors import DataError
from shrinkboost.machine.team import thread_count

_READERS = 4  # threads, about, that read text as fast as one learns from it
_SMALLER = 4  # than a file's usual batches, each of which would need fresh pages from the system


@dataclass(frozen=True)
class Source:
    """`whole` says that the one batch is already in memory, and `widens` that later batches may have more columns."""

    batches: Iterable[Given]
    whole: bool = False
    widens: bool = False
    takes_cores: bool = False  # whether its reading, which runs beside the learning, leaves no core free
    partitions: Any = None  # in place of batches, for rows that stay on Dask workers


def _holds_batches(X: Any) -> bool:
    is_table = isinstance(X, Mapping) or any(hasattr(X, name) for name in ("shape", "columns", "__array__"))
    return isinstance(X, Iterable) and not is_table


def _from_items(items: Iterable[Any], y: Any, sample_weight: Any) -> Iterator[Given]:
    rows = 0
    for item in items:
        if y is None and not (
            isinstance(item, tuple | list) and len(item) in (2, 3) and not isinstance(item[0], float | int)
        ):
            raise DataError(
                "This requires y to be passed, but the target y is None. "
                "Give values or a column's name, or batches that are (X, y) or (X, y, sample_weight)."
            )
        X, *rest = (*item, sample_weight)[:3] if y is None else (item, y, sample_weight)
        warn_of_order(X, *rest)
        given = Given.gather(replace(as_table(X), first_row=rows), *rest)
        rows += given.table.rows
        yield given


def _read_ahead(items: Iterator[Any]) -> Iterator[Any]:
    """Past the first, each item is fetched while the one before is in use."""
    yield from itertools.islice(items, 1)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def source_of(X: Any, y: Any, sample_weight: Any, n_jobs: int | None, text: Sequence[Any] = ()) -> Source:
    """`text` names columns of a file that are to be read as text."""
    if is_dask(X):
        from shrinkboost.training.partitions import of_collection

        return Source((), partitions=of_collection(X, y, sample_weight))
    file = as_file(opened(X, text, n_jobs))
    by_name = all(each is None or isinstance(each, str) for each in (y, sample_weight))
    threads = thread_count(n_jobs) if file else 1
    ahead: Any = _read_ahead if threads > 1 else iter
    if file and svmlight.is_svmlight(file.path):
        if y is not None or sample_weight is not None:
            raise DataError("An svmlight file holds its own labels and no weights. Give no target and no weight.")
        matrices = ahead(svmlight.batches(file.path, threads=threads))
        return Source(_from_items(matrices, None, None), widens=True, takes_cores=threads <= _READERS)
    if by_name and y is not None and file:
        tables = ahead(file.batches(batch_rows(len(file.reader().names)) // _SMALLER))
        return Source((Given.gather(table, y, sample_weight) for table in tables), takes_cores=threads <= _READERS)
    if by_name and not file and _holds_batches(X):
        return Source(_from_items(X, y, sample_weight))
    return Source([Given.gather(file or X, y, sample_weight)], whole=True)
