"""Epochs over a spool: a race that held-out rows judge, then the winner's run over all rows."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.examples import Task
from shrinkboost.errors import counted, warn
from shrinkboost.explain.judging import gather_evidence
from shrinkboost.model.container import Contents, require
from shrinkboost.model.linear import LinearModel
from shrinkboost.model.nesting import nested, part
from shrinkboost.model.path import RatePath, path_contents, read_path
from shrinkboost.sgd.batch import Batch
from shrinkboost.sgd.encoder import Encoder
from shrinkboost.sgd.ladder import Ladder
from shrinkboost.sgd.learner import Learner
from shrinkboost.sgd.spool import Spool
from shrinkboost.training.stream import Stream
from shrinkboost.training.stream_checkpoint import Checkpoint
from shrinkboost.training.stream_classes import weigh_classes
from shrinkboost.training.stream_judge import Judge
from shrinkboost.watch import Watch

MAX_EPOCHS = 1024
_CHECKS = sorted({factor << power for factor in (1, 3) for power in range(20)})  # 1, 2, 3, 4, 6, 8, 12, ...
_LEAST_UPDATES = 50_000  # before a flat curve counts as the end; so few cost no time
_NEXT_TO_NOTHING = 0.01  # of a constant's loss; classes that can be told apart would else gain for ever
_NOT_MISSED = 0.02  # a held-out share so small is not worth a second run


@dataclass(eq=False)
class Epochs:
    """`chosen` is 0 during the race, and then the count of epochs that won. `place` counts the parts of an epoch."""

    stream: Stream
    encoder: Encoder
    spool: Spool
    factors: NDArray | None
    judge: Judge | None
    checkpoint: Checkpoint
    watch: Watch
    epoch: int = 0
    place: int = 0
    chosen: int = 0
    path: RatePath | None = None
    best_scores: NDArray = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def learner(self) -> Learner:
        assert self.stream.learner
        return self.stream.learner

    @property
    def _task(self) -> Task:
        return replace(self.encoder.task, loss=self.learner.loss)

    def begin(self, ladder: Ladder | None = None) -> None:
        """Start from no weights. A given ladder is kept as it is."""
        self.stream.learner, self.epoch = self.stream.new_learner(self.encoder), 0
        if ladder is not None:
            self.learner.ladder, self.learner.racing = ladder, False

    def fit(self) -> LinearModel:
        if not self.chosen and self.race():
            self._choose()
        if self.chosen:
            # Rows from outside the fit judge the same race again, which then ends where it was best.
            self._run(self.chosen, judged=self.judge is not None and not self.judge.share, may_stop=False)
        return self._model()

    def race(self) -> bool:
        """False if it was interrupted."""
        given = self.stream.settings.max_iter
        return self._run(MAX_EPOCHS if given == "auto" else int(given), self.judge is not None, given == "auto")

    def _run(self, epochs: int, judged: bool, may_stop: bool) -> bool:
        settings, left_out = self.stream.settings, self.judge.share if self.judge and judged else 0.0
        while self.epoch < epochs:
            if self.epoch and not self.place:
                self.learner.start_epoch()
            parts = self.spool.parts(self.epoch, left_out, settings.batch_size)
            for batch in itertools.islice(parts, self.place, None):
                self._learn(batch)
                self.place += 1
                self.watch.progress(
                    "Final run" if self.chosen else "Learning",
                    self.learner.rows,
                    None if may_stop else epochs * self.spool.rows * (1 - left_out),
                )
                self.checkpoint.write(self.contents, now=self.watch.interrupted)
                if self.watch.interrupted:
                    return False
            self.epoch, self.place = self.epoch + 1, 0
            self.learner.catch_up()
            if judged and (self.epoch in _CHECKS or self.epoch == epochs):
                self._check(keep_best=settings.max_iter == "auto")
                if may_stop and self._has_levelled():
                    return True
                if self.epoch < epochs:
                    self.learner.restart(self.learner.ladder.move())
            elif not judged and self.epoch < epochs:
                self.learner.racing = False  # the rows are no longer new to it
        if may_stop and not self.chosen:
            warn(f"Held-out loss was still falling after {MAX_EPOCHS:,} epochs. For more, set max_iter.")
        return True

    def _learn(self, batch: Batch) -> None:
        self.stream.learn(self.encoder, weigh_classes(batch, self.factors))

    def _check(self, keep_best: bool) -> None:
        assert self.judge
        learner = self.learner
        if learner.racing:
            learner.ladder, learner.racing = learner.ladder.afresh(), False
        scores, ladder = learner.scores(self.judge.batch), learner.ladder
        ladder.note(learner.rows, *self.judge.measure(self._task, scores), keep_best)
        if ladder.best[ladder.winner] == len(ladder.positions) - 1:
            self.best_scores = scores[ladder.winner].copy()

    def _has_levelled(self) -> bool:
        ladder = self.learner.ladder
        if self.epoch < 2 or self.learner.updates < min(_LEAST_UPDATES, 64 * self.learner.updates // self.epoch):
            return False
        halfway = float(np.nanmin(ladder.losses[: _CHECKS.index(self.epoch) - (1 if self.epoch > 2 else 0)]))
        size = max(abs(halfway), _NEXT_TO_NOTHING * self.judge.constant_loss(self.learner.loss) if self.judge else 0)
        return not halfway - float(ladder.standings.min()) > self.stream.settings.tol * size

    def _choose(self) -> None:
        self.chosen, learner, judge = self.epoch, self.learner, self.judge
        if judge is None:
            return
        ladder = learner.ladder
        if judge.share:
            ladder.prefer_latest(judge.measure(self._task, scores := learner.scores(judge.batch))[1])
            if ladder.best[ladder.winner] == len(ladder.positions) - 1:
                self.best_scores = scores[ladder.winner].copy()
        self.path = judge.path([ladder], learner.loss)
        earlier = ladder.best[ladder.winner] < len(ladder.positions) - 1
        if earlier:
            self.chosen = _CHECKS[ladder.best[ladder.winner]]
        if earlier or judge.share > _NOT_MISSED:
            self.begin(ladder.afresh() if judge.share else None)

    def _model(self) -> LinearModel:
        self.stream.changed()
        model, judge = replace(self.stream.model(), epochs=self.chosen or self.epoch + 1), self.judge
        if judge is None or not self.chosen:
            return model
        found = {"learning_rate": f"rate {model.learning_rate:g}", "max_iter": counted(self.chosen, "epoch")}
        chose = [words for name, words in found.items() if getattr(self.stream.settings, name) == "auto"]
        reasons = [f"Chose {' and '.join(chose)}, judged by {judge.words}."] * bool(chose)
        if judge.share and self.learner.rows >= self.chosen * self.spool.rows:
            reasons.append("The model was then fitted again on all rows.")
        model = replace(model, path=self.path, reasons=(*reasons, *self.learner.notes()))
        sound = self.best_scores.shape == (self.learner.loss.outputs, len(judge.batch))  # they may come from a file
        if not (judge.held_out and sound and np.isfinite(self.best_scores).all()):
            return model
        held_out = self.encoder.decode(judge.batch)
        return replace(model, evidence=gather_evidence(model, held_out, self.best_scores, judge.words))

    def contents(self) -> Contents:
        own = Contents({"epoch": self.epoch, "place": self.place, "chosen": self.chosen}, {"scores": self.best_scores})
        return nested(own, learner=self.learner.contents(), race=path_contents(self.path))

    def restore(self, contents: Contents) -> None:
        self.begin()
        self.epoch, self.place, self.chosen = (int(contents.header[name]) for name in ("epoch", "place", "chosen"))
        most = MAX_EPOCHS if self.stream.settings.max_iter == "auto" else int(self.stream.settings.max_iter)
        in_range = 0 <= self.epoch <= most and 0 <= self.chosen <= most and 0 <= self.place <= self.spool.rows
        require(in_range, "its place in the fit is out of range")
        self.learner.restore(part(contents, "learner"), self.encoder.slots)
        self.best_scores, self.path = contents.arrays["scores"], read_path(part(contents, "race"))
