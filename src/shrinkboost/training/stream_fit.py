"""A whole streaming fit: one pass as the rows come, or epochs over a spool of them."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from shrinkboost.data.examples import Given
from shrinkboost.data.schema import Schema
from shrinkboost.errors import DataError, SettingError
from shrinkboost.model.metrics import resolve_metric
from shrinkboost.model.path import RatePath
from shrinkboost.settings.rules import POSITIVE, is_list
from shrinkboost.settings.stream import StreamSettings
from shrinkboost.sgd.batch import Batch, join
from shrinkboost.sgd.encoder import Encoder
from shrinkboost.sgd.ladder import Ladder
from shrinkboost.sgd.scaling import LANES
from shrinkboost.sgd.spool import Spool
from shrinkboost.training.stream import NOTHING, Stream, own_copy
from shrinkboost.training.stream_checkpoint import Checkpoint
from shrinkboost.training.stream_classes import class_factors, class_totals, weigh_classes
from shrinkboost.training.stream_epochs import Epochs
from shrinkboost.training.stream_judge import Judge
from shrinkboost.training.stream_sources import Source
from shrinkboost.watch import Watch

_HELD_SHARE, _HELD_ROWS, _HELD_BYTES, _HELD_SCORES = 0.2, 50_000, 32 << 20, 500_000
_TOO_FEW = 5  # held-out rows
type Validation = Callable[[Schema], Given]  # reads the rows that judge a fit, as that fit reads its own


def fit_stream(
    settings: StreamSettings, source: Source, validation: Validation | None, watch: Watch | None = None
) -> Stream:
    """The stream's `model` is the result. Any checkpoint stays until the caller discards it."""
    stream, watch = Stream(settings), watch or Watch()
    balanced = isinstance(getattr(settings, "class_weight", None), str)
    if settings.max_iter == 1 and not (settings.shuffle or balanced or validation or source.partitions):
        _one_pass(stream, source, Checkpoint(stream.settings), watch)
        stream.conclude()
        return stream
    in_one_race = settings.max_iter == 1 and not source.partitions  # which scores each row before learning from it
    judged = settings.max_iter == "auto" or (not in_one_race and settings.learning_rate == "auto")
    with _spooled(stream, source, validation, judged, watch) as epochs:
        if epochs.checkpoint.rows:
            with epochs.checkpoint.resuming() as contents:
                epochs.restore(contents)
        else:
            epochs.begin()
        stream.finished = epochs.fit()
    stream.conclude()
    return stream


def _one_pass(stream: Stream, source: Source, checkpoint: Checkpoint, watch: Watch) -> None:
    for given in source.batches:
        if not (encoded := stream.encode(given, widens=source.widens)):
            continue
        resuming = checkpoint.behind
        checkpoint.note(encoded[1])
        if resuming:
            stream.encoder = encoder = encoded[0]
            if not checkpoint.behind:
                with checkpoint.resuming() as contents:
                    stream.restore(encoder, contents)
            continue
        stream.learn_in_order(*encoded)
        if stream.learner:
            stream.learner.may_share = not source.takes_cores
            watch.progress("Learning", stream.learner.rows, None)
            checkpoint.write(stream.contents, now=watch.interrupted)
            if watch.interrupted:
                return
    if checkpoint.behind:
        raise checkpoint.foreign("data")
    if not stream.learner:
        raise DataError(NOTHING)


@contextlib.contextmanager
def _spooled(
    stream: Stream, source: Source, validation: Validation | None, judged: bool, watch: Watch
) -> Iterator[Epochs]:
    checkpoint, totals, size, rows = Checkpoint(stream.settings), Counter[str](), 0, 0
    if source.partitions:
        from shrinkboost.training.stream_cluster import AveragedEpochs, spooled_on_workers

        with spooled_on_workers(source.partitions, stream.settings, checkpoint.seed) as spools:
            stream.encoder, totals, size = spools.read.encoder, spools.read.totals, spools.read.size
            yield AveragedEpochs(*_judging(stream, spools, totals, size, validation, judged), checkpoint, watch)
        return
    with contextlib.closing(Spool(checkpoint.seed, bool(stream.settings.shuffle))) as spool:
        for given in source.batches:
            if watch.interrupted:
                raise KeyboardInterrupt
            if encoded := stream.encode(given, widens=source.widens):
                stream.encoder, batch = encoded
                if validation and not (rows or source.whole or source.widens):  # now, and not after a long read
                    schema = encoded[0].task.schema
                    schema.locate(validation(schema).table)
                checkpoint.note(batch)
                spool.add(batch, only=source.whole)
                totals.update(class_totals(batch))
                size, rows = size + batch.bytes, rows + len(batch)
                watch.progress("Reading", rows, None)
        if (encoder := stream.encoder) is None:
            raise DataError(NOTHING)
        spool.finish(encoder.task.classes)
        epochs = Epochs(*_judging(stream, spool, totals, size, validation, judged), checkpoint, watch)
        if validation is not None and epochs.judge:
            checkpoint.note(epochs.judge.batch, counts=False)
        yield epochs


def _judging(
    stream: Stream, spool: Any, totals: dict[str, Any], size: int, validation: Validation | None, judged: bool
) -> tuple[Stream, Encoder, Spool, Any, Judge | None]:
    """The first fields of `Epochs`, for rows that take `size` bytes."""
    encoder = stream.encoder
    assert encoder
    factors, judge = class_factors(stream.settings, encoder.task, totals), None
    if validation is not None:
        judge = Judge(
            _outside_rows(encoder, validation(encoder.task.schema), stream.settings), 0.0, "the validation rows"
        )
    elif judged:
        most = min(_HELD_ROWS, _HELD_SCORES / encoder.task.loss.outputs, _HELD_BYTES * spool.rows / size)
        judge = _hold_out(spool, min(_HELD_SHARE, most / spool.rows))
    return stream, encoder, spool, factors, judge and replace(judge, batch=weigh_classes(judge.batch, factors))


def _hold_out(spool: Spool, share: float) -> Judge:
    held = spool.lowest(share)
    if _TOO_FEW <= len(held) <= spool.rows - _TOO_FEW:
        return Judge(held, share, "a random draw of the rows")
    return Judge(spool.lowest(1.0), 0.0, "the training rows themselves, too few to set any apart", held_out=False)


def _outside_rows(encoder: Encoder, given: Given, settings: StreamSettings) -> Batch:
    """Levels and blanks that the fit lacks have no weights, so they are left out."""
    if not given.table.rows:
        raise DataError("X_val has 0 rows. Give it some, or leave it out.")
    batch = join([encoder.encode(encoder.task, encoder.task.examples(given), True, settings.plain)[1]])
    unknown = batch.slots >= encoder.slots
    batch.slots[unknown], batch.values[unknown] = 0, 0
    return batch


def stream_rate_path(
    settings: StreamSettings, source: Source, rates: Sequence[float] | None, metric: Any, validation: Validation | None
) -> RatePath:
    """Race `rates`, eight at a time, or else the automatic ladder."""
    if rates is not None and not (is_list(rates) and len(rates) and all(map(POSITIVE.accepts, rates))):
        raise SettingError(f"rates must be a list of numbers above 0; it is {rates!r}.")
    stream, ladders = Stream(replace(own_copy(settings), learning_rate="auto", checkpoint=None)), []
    falling = [] if rates is None else sorted(set(map(float, rates)), reverse=True)
    with _spooled(stream, source, validation, True, Watch()) as epochs:
        assert epochs.judge
        chosen = resolve_metric(metric, epochs.encoder.task, getattr(settings, "threshold", 0.5))
        epochs.judge = judge = replace(epochs.judge, metric=chosen)
        for first in range(0, len(falling) or 1, LANES):
            epochs.begin(Ladder.fixed(falling[first : first + LANES]) if falling else None)
            epochs.race()
            ladders.append(epochs.learner.ladder)
    if not (path := judge.path(ladders, epochs.learner.loss)):
        raise SettingError("Every rate diverged. Try lower ones.")
    return path
