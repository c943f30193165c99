"""Dask collections, and Parquet files that workers read, as batches that stay on the workers."""

import contextlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
from distributed import Client, get_client

from shrinkboost.data.examples import Given
from shrinkboost.data.files.parquet import ParquetReader
from shrinkboost.data.files.pieces import batched, joined
from shrinkboost.data.files.source import DataFile
from shrinkboost.data.frames import as_vector
from shrinkboost.data.order import in_another_order
from shrinkboost.data.schema import Schema
from shrinkboost.data.table import Table, as_table
from shrinkboost.data.values import Labels, level_name
from shrinkboost.errors import DataError, SettingError
from shrinkboost.shards.cluster import Cluster
from shrinkboost.training.batches import Batch, Batches, checked, in_full, own_part

_TARGETS = "y", "sample_weight"
_PARTITION_CELLS = 1 << 25
_CHECKED_ROWS = 1000  # of a partition, spread evenly


def current_client() -> Client:
    try:
        return get_client()
    except ValueError as error:
        raise SettingError(
            "A Dask collection needs a distributed.Client. Start one first, or pass X.compute()."
        ) from error


def _row_chunks(collection: Any) -> Any:
    """An array with whole rows in each chunk."""
    return collection.rechunk({1: -1}) if hasattr(collection, "chunks") and collection.ndim == 2 else collection


def _partitions(collection: Any) -> list[Any]:
    delayed = _row_chunks(collection).to_delayed()
    return delayed if isinstance(delayed, list) else delayed.ravel().tolist()


def _with_known_chunks(collection: Any) -> Any:
    if not hasattr(collection, "chunks"):
        return collection.to_dask_array(lengths=True)
    return collection.copy().compute_chunk_sizes() if np.isnan(collection.shape[0]) else collection


def _divided_like(X: Any, values: Any, purpose: str) -> list[Any]:
    """Where the sizes are unknown and the counts of partitions agree, the sizes are checked once they are computed."""
    sizes = [each.chunks[0] if hasattr(each, "chunks") else (np.nan,) * each.npartitions for each in (X, values)]
    if len(sizes[0]) == len(sizes[1]) and not np.nan_to_num(np.subtract(*sizes)).any():
        return _partitions(values)
    rows, values = dask.compute(*map(dask.delayed(_rows), _partitions(X))), _with_known_chunks(values)
    if len(values) != sum(rows):
        raise DataError(f"X has {sum(rows):,} rows but {purpose} has {len(values):,}. Give a value for each row.")
    return _partitions(values.rechunk({0: rows}))


def _rows(X: Any) -> int:
    return X.rows if isinstance(X, Table) else X.shape[0]


def _together(*parts: Any) -> tuple:
    return parts


def _describe(partition: tuple) -> tuple[int, int]:
    """Its count of rows, and a checksum of some of them."""
    rows, checksum = _rows(partition[0]), 0
    table, some = as_table(partition[0]), slice(None, None, rows // _CHECKED_ROWS + 1)
    for position in range(min(len(table.names), 16)):
        with contextlib.suppress(DataError):
            values = table.column(position).take(some)
            if isinstance(values, Labels):
                names = (level_name(values.levels[code]) for code in values.codes.tolist() if code >= 0)
                checksum = zlib.crc32(" ".join(names).encode(errors="replace"), checksum)
            else:
                checksum = zlib.crc32(values.values.tobytes(), checksum)
    return rows, checksum


def _check_order(X: Any, values: Any, purpose: str) -> None:
    """Dask computes each collection by itself, and a shuffle need not give the same order twice."""
    if len(values) != _rows(X):
        raise DataError(f"X and {purpose} are divided differently. Make {purpose} a column of X, and pass its name.")
    if in_another_order(X, values):
        raise DataError(
            f"X and {purpose} have their rows in different orders. Make it a column of X, and pass its name."
        )


def given_in(partition: tuple, first_row: int, targets: Sequence[Any]) -> Given:
    X, *own = partition
    table = replace(as_table(X), first_row=first_row)
    for place, purpose in enumerate(_TARGETS):
        if own[place] is None:
            own[place] = own_part(targets[place], table)
        else:
            _check_order(X, own[place], purpose)
    return Given.gather(table, *own)


@dataclass(frozen=True)
class Partitions:
    """`each` is delayed, and has X, then `y` and the weights if they are Dask's too. `targets` has them otherwise."""

    each: Sequence[Any]
    targets: Sequence[Any]

    def checked_targets(self, rows: int) -> list[Any]:
        return [in_full(values, purpose, rows) for values, purpose in zip(self.targets, _TARGETS, strict=True)]

    def batches(self, n_jobs: int | None) -> Batches:
        cluster = Cluster(current_client(), self.each, _describe, n_jobs)
        with contextlib.ExitStack() as on_error:
            on_error.callback(cluster.close)
            pool, sizes = cluster.open()
            firsts, targets = [0, *accumulate(sizes)], self.checked_targets(sum(sizes))
            batches = checked(pool, lambda item: Batch(item[0], given_in(item[1], firsts[item[0]], targets)))
            on_error.pop_all()
        return Batches(batches, sum(sizes))


def of_collection(X: Any, y: Any, weight: Any) -> Partitions:
    """`y` and the weights are columns' names, Dask collections or values at hand."""
    current_client()
    lazy = [dask.is_dask_collection(values) for values in (y, weight)]
    # Dask joins the files of a frame that keeps few of their columns, so `y` would have fewer partitions than it says.
    with dask.config.set({"optimization.tune.active": False} if any(lazy) else {}):
        parts, targets = [_partitions(X)], list[Any]()
        for values, purpose, is_lazy in zip((y, weight), _TARGETS, lazy, strict=True):
            parts.append(_divided_like(X, values, purpose) if is_lazy else [None] * len(parts[0]))
            as_it_is = values is None or np.isscalar(values)
            targets.append(None if is_lazy else values if as_it_is else as_vector(values, purpose))
    return Partitions([dask.delayed(_together)(*each) for each in zip(*parts, strict=True)], targets)


def _read(reader: ParquetReader, start: int, stop: int) -> tuple[Table, None, None]:
    pieces = batched(reader.pieces(start), reader.kinds, stop - start) if stop > start else iter(())
    piece = next(pieces, None) or joined([], reader.kinds)
    return Table(reader.names, piece.rows, piece.column, habits=reader.habits), None, None


def of_parquet(file: DataFile, y: str | None, weight: str | None, schema: Schema | None = None) -> Partitions:
    """Each worker reads its own rows, so all must see the files under the same paths as this process does."""
    if not isinstance(reader := file.reader(schema), ParquetReader):
        raise DataError(f"Workers read Parquet only, and {file.path} is not. Convert it, or leave out --scheduler.")
    workers, rows = max(len(current_client().nthreads()), 1), reader.count_rows()
    count = workers * -(-rows * len(reader.names) // (workers * _PARTITION_CELLS)) or 1
    shared, ends = dask.delayed(reader, traverse=False), [rows * number // count for number in range(count + 1)]
    return Partitions([dask.delayed(_read)(shared, *span) for span in pairwise(ends)], (y, weight))
