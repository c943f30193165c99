"""Streaming fits on Dask: each worker learns from its own rows, and their weights are averaged after each epoch.

An average is sound only if the workers' rows are alike. So `shuffle` first deals the rows out among the workers.
"""

import contextlib
import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import DataError, SettingError
from shrinkboost.machine.exact import derive_seed
from shrinkboost.settings.stream import StreamSettings
from shrinkboost.sgd import averaging, warmup
from shrinkboost.sgd.batch import Batch, join
from shrinkboost.sgd.encoder import Encoder
from shrinkboost.sgd.learner import Learner
from shrinkboost.sgd.spool import Spool
from shrinkboost.shards.cluster import Cluster
from shrinkboost.shards.pool import Pool
from shrinkboost.training.partitions import Partitions, current_client, given_in
from shrinkboost.training.stream import NOTHING, Stream
from shrinkboost.training.stream_classes import class_totals, weigh_classes
from shrinkboost.training.stream_epochs import Epochs


@dataclass(frozen=True)
class _Reading:
    """What passes from each partition to the next, so that all are encoded as one stream would encode them."""

    encoder: Encoder | None = None
    given_rows: int = 0
    rows: int = 0
    size: int = 0
    totals: Counter[str] = field(default_factory=Counter)


def _encode(read: _Reading, partition: tuple, targets: Any, settings: StreamSettings) -> tuple[_Reading, Batch | None]:
    stream, given = Stream(settings), given_in(partition, read.given_rows, targets)
    stream.encoder, given_rows = read.encoder, read.given_rows + given.table.rows
    if not (encoded := stream.encode(given)):
        return _Reading(read.encoder, given_rows, read.rows, read.size, read.totals), None
    (encoder, batch), totals = encoded, read.totals.copy()
    totals.update(class_totals(batch))
    return _Reading(encoder, given_rows, read.rows + len(batch), read.size + batch.bytes, totals), batch


def _dealt(batch: Batch | None, hands: int, seed: int) -> list[Batch | None]:
    if batch is None:
        return [None] * hands
    owners = (np.random.default_rng(seed).permutation(len(batch)) + seed) % hands
    return [batch.take(np.flatnonzero(owners == hand)) for hand in range(hands)]


def _hand(read: _Reading, *batches: Batch | None) -> Batch | None:
    own = [each for each in batches if each is not None]
    return join(own).relabelled(read.encoder.task.classes) if own and read.encoder else None


def _spooled(item: tuple[int, Batch | None], seed: int, shuffled: bool) -> tuple[Spool, NDArray] | None:
    number, batch = item
    if batch is None or not len(batch):
        return None
    spool = Spool(derive_seed(seed, number), shuffled)
    spool.add(batch, only=True)
    spool.finish(batch.classes)
    return spool, averaging.first_values(batch)


class Lesson(NamedTuple):
    """An epoch's rows, as the arguments of `Spool.parts`."""

    epoch: int
    left_out: float
    multiple: int


class Spools:
    """Stands in for a `Spool`, with one on each worker."""

    def __init__(self, pool: Pool, read: _Reading) -> None:
        self._pool, self.rows, self.read = pool, read.rows, read

    def each(self, function: Any) -> list[Any]:
        """`function(spool, first_values)`, from each worker that has rows."""
        return [found for found in self._pool.gather(lambda item: item and function(*item)) if found is not None]

    def lowest(self, share: float) -> Batch:
        return join(self.each(lambda spool, _: spool.lowest(share)))

    def parts(self, epoch: int, left_out: float = 0.0, multiple: int = 1) -> Iterator[Lesson]:
        yield Lesson(epoch, left_out, multiple)


class AveragedEpochs(Epochs):
    """A part is a whole epoch. Workers keep no weights between epochs, so one that is lost takes nothing with it."""

    def _learn(self, lesson: Any) -> None:
        spools: Any = self.spool
        before, slots, factors = self.learner, self.encoder.slots, self.factors

        def batches(spool: Spool) -> Iterator[Batch]:
            return filter(len, (weigh_classes(batch, factors) for batch in spool.parts(*lesson)))

        def opening(spool: Spool, firsts: NDArray) -> tuple[Batch, NDArray] | None:
            return next(((join([batch.part(0, warmup.ROWS)]), firsts) for batch in batches(spool)), None)

        def learnt(spool: Spool, _: NDArray) -> Learner:
            return averaging.learn_apart(copy.deepcopy(before), batches(spool), slots)

        if not before.rows:
            if not (found := spools.each(opening)):
                raise DataError(NOTHING)
            openings, firsts = zip(*found, strict=True)
            averaging.agree(before, join(openings), np.array(firsts), slots)
        self.stream.learner = averaging.averaged(before, spools.each(learnt))


def _hands(partitions: Partitions, settings: StreamSettings, seed: int, workers: int) -> tuple[Any, Sequence[Any]]:
    """Delayed: what was read, and each worker's rows."""
    read, batches = dask.delayed(_Reading(), traverse=False), []
    shared = dask.delayed(partitions.targets, traverse=False), dask.delayed(settings, traverse=False)
    for partition in partitions.each:
        read, batch = dask.delayed(_encode, nout=2)(read, partition, *shared)
        batches.append(batch)
    if settings.shuffle:
        deal = dask.delayed(_dealt, nout=workers)
        hands: Any = zip(*(deal(each, workers, derive_seed(seed, i)) for i, each in enumerate(batches)), strict=True)
    else:
        hands = [batches[len(batches) * i // workers : len(batches) * (i + 1) // workers] for i in range(workers)]
    return read, [dask.delayed(_hand)(read, *hand) for hand in hands]


@contextlib.contextmanager
def spooled_on_workers(partitions: Partitions, settings: StreamSettings, seed: int) -> Iterator[Spools]:
    if settings.checkpoint is not None:
        raise SettingError("A streaming fit on Dask keeps no checkpoint: it outlives its workers. Leave it out.")
    client = current_client()
    client.wait_for_workers(1)
    read, hands = _hands(partitions, settings, seed, max(len(client.nthreads()), 1))
    read, *hands = client.persist([read, *hands])
    if (read := client.compute(read).result()).encoder is None:
        raise DataError(NOTHING)
    partitions.checked_targets(read.given_rows)
    with contextlib.closing(Cluster(client, hands, lambda batch: (len(batch or ()), 0), 1)) as cluster:
        yield Spools(cluster.open()[0].derive(_spooled, seed, bool(settings.shuffle)), read)
