"""A stream: an encoder and a learner, which take one batch after another."""

import threading
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np

from shrinkboost.data.examples import Given
from shrinkboost.data.schema import Roles, Schema
from shrinkboost.errors import DataError, ModelFileError, SettingError, warn
from shrinkboost.model.base import Model
from shrinkboost.model.container import Contents, require
from shrinkboost.model.linear import LinearModel
from shrinkboost.model.nesting import nested, part
from shrinkboost.settings.rules import restored
from shrinkboost.settings.stream import StreamClassifierSettings, StreamRegressorSettings, StreamSettings
from shrinkboost.sgd import growth
from shrinkboost.sgd.batch import Batch
from shrinkboost.sgd.encoder import Encoder
from shrinkboost.sgd.guard import looks_sorted
from shrinkboost.sgd.ladder import Ladder
from shrinkboost.sgd.lanes import LaneLearner
from shrinkboost.sgd.learner import Diverged, Learner
from shrinkboost.sgd.plain import PlainLearner
from shrinkboost.sgd.predictor import Predictor
from shrinkboost.sgd.scaling import LANES
from shrinkboost.training.stream_backlog import Backlog
from shrinkboost.training.stream_classes import class_factors, weigh_classes

NOTHING = "X has 0 rows, or every sample_weight or exposure is zero, so there is nothing to learn from."
_CLEARING = threading.RLock()  # several threads may predict at once, and only one may learn from the backlog
_FREE_TO_CHANGE = {"threshold", "max_iter", "tol", "shuffle", "random_state", "class_weight"}


def own_copy(settings: StreamSettings) -> StreamSettings:
    """The checked settings alone, apart from any estimator that they are part of."""
    settings.check()
    kind = StreamClassifierSettings if isinstance(settings, StreamClassifierSettings) else StreamRegressorSettings
    return kind(**{each.name: getattr(settings, each.name) for each in fields(kind)})


class Stream:
    """`encode` changes nothing, so that a batch which is refused at any point leaves no trace."""

    def __init__(self, settings: StreamSettings) -> None:
        self.settings = own_copy(settings)
        self.encoder: Encoder | None = None
        self.learner: Learner | None = None
        self.order, self.warned = np.zeros(6), False
        self.backlog: Backlog | None = None
        self.finished: LinearModel | None = None  # until the next batch
        self._predictor: Predictor | None = None  # likewise

    def changed(self) -> None:
        self.finished = self._predictor = None

    def encode(
        self, given: Given, classes: Any = None, widens: bool = False, trusting: bool = False
    ) -> tuple[Encoder, Batch] | None:
        """None if no row counts. A `trusting` call does not look for blanks among the numbers."""
        settings, encoder = self.settings, self.encoder
        counted = given.learnable(getattr(settings, "exposure", None))
        if not (rows := np.count_nonzero(counted)):
            return None
        if encoder is None:
            matrix = given.table.matrix
            encoder = Encoder.start(
                growth.first_task(settings, given), matrix is None or isinstance(matrix, np.ndarray)
            )
        elif widens and len(given.table.names) > encoder.slots == len(encoder.task.schema.names):
            encoder = Encoder.start(replace(encoder.task, schema=Schema.infer(given.table, Roles())), encoder.dense)
        task = growth.grown(encoder.task, given, slice(None) if rows == len(counted) else counted, settings)
        if classes is not None:
            task = growth.with_classes(task, classes, settings, "classes")
        try:
            examples = task.examples(given)
        except DataError:
            if task.classes is None:
                raise
            task = growth.with_classes(task, given.classes().tolist(), settings, given.y_name)
            examples = task.examples(given)
        return encoder.encode(task, examples, not trusting, fill_blanks=settings.plain)

    def new_learner(self, encoder: Encoder) -> Learner:
        task = encoder.task
        if self.settings.plain:
            return PlainLearner(self.settings, task.loss, task.classes)
        return LaneLearner(self.settings, task.loss, task.classes, numbers=encoder.numbers)

    def learn(self, encoder: Encoder, batch: Batch) -> None:
        if len(batch):
            learner = self.learner or self.new_learner(encoder)
            self.learner = learner.learn(batch, encoder.slots, encoder.task.loss)
            self.encoder = encoder
            self.changed()

    def take(self, given: Given, classes: Any = None) -> None:
        """Learn from one batch of the user's."""
        self._clear_backlog()
        self._take(given, classes)
        self.backlog = (
            Backlog(self.encoder.task, given.table.matrix) if self.encoder and self._may_wait(given) else None
        )

    def _may_wait(self, given: Given) -> bool:
        """Whether more batches like this one give the same model in any cut, and cannot fail."""
        assert self.encoder
        learner, schema, settings = self.learner, self.encoder.task.schema, self.settings
        if not (isinstance(learner, LaneLearner) and learner.damped and settings.batch_size == 1):
            return False
        if not learner.rows and learner.classes is None:  # the opening rows' targets may yet be refused
            return False
        plain = isinstance(given.table.matrix, np.ndarray) and not schema.named and self.encoder.dense
        return plain and self.encoder.numbers == len(schema.names) and getattr(settings, "class_weight", None) is None

    def _clear_backlog(self) -> None:
        if (backlog := self.backlog) and backlog.labels:
            with _CLEARING:
                try:
                    if backlog.labels and self.encoder:
                        self.learn_in_order(*backlog.encoded(self.encoder))
                finally:
                    backlog.clear()

    def _take(self, given: Given, classes: Any) -> None:
        if not (encoded := self.encode(given, classes, trusting=self.settings.plain)):
            return
        try:
            self.learn_in_order(*encoded)
        except Diverged:  # perhaps only at a blank, which is too rare to search every batch for
            self.learn_in_order(*self.encode(given, classes) or encoded)

    def learn_in_order(self, encoder: Encoder, batch: Batch) -> None:
        weighted = weigh_classes(batch, class_factors(self.settings, encoder.task))
        if self.learner and not self.learner.racing:
            self.learner.race_again()
        self.learn(encoder, weighted)
        if not self.warned and looks_sorted(batch.target.y, self.order):
            self.warned = True
            warn(
                "The rows look sorted by their target, so the model will lean towards the latest ones. "
                "Shuffle them, or use fit with shuffle on: it shuffles through disk."
            )

    def adopt(self, settings: StreamSettings) -> None:
        """Go on with these settings, which may differ in a given rate and in what does not shape the weights."""
        new, old = own_copy(settings), self.settings
        stored, earlier = new.storable(), old.storable()
        changed = {name for name in stored.keys() | earlier.keys() if stored.get(name) != earlier.get(name)}
        free = _FREE_TO_CHANGE | (set() if "auto" in (new.learning_rate, old.learning_rate) else {"learning_rate"})
        if fixed := changed - free:
            raise SettingError(
                f"{min(fixed)} cannot change once a stream has begun. Set it back, or start anew with fit."
            )
        self._clear_backlog()
        self.settings, self.backlog = new, None
        if self.learner:
            self.learner.settings = new
            if "learning_rate" in changed:
                self.learner.ladder = Ladder.fixed([float(new.learning_rate)])

    def predictor(self) -> Model:
        self._clear_backlog()
        return self.finished or self._settled()

    def _settled(self) -> Predictor:
        if self._predictor is None:
            assert self.encoder
            assert self.learner
            learner, task = self.learner.caught_up(), self.encoder.task
            task = task if learner.loss is task.loss else replace(task, loss=learner.loss)
            self._predictor = Predictor(task, {}, self.encoder, learner)
        return self._predictor

    def model(self) -> LinearModel:
        self._clear_backlog()
        if self.finished is None:
            model, learner = self._settled().linear, self._settled().learner.settled()
            path, rate = learner.path(), learner.rate
            chosen = [f"Rate {rate:g} did best on the later rows, each scored before it was learnt from."] * bool(path)
            reasons, self._predictor = (*chosen, *learner.notes()), None
            self.finished = replace(model, settings=self.settings.storable(), path=path, reasons=reasons)
        return self.finished

    def conclude(self) -> None:
        """End a fit. Only the winner's weights are kept, so later batches start a new race from them."""
        assert self.learner
        self.model()
        self.learner = self.learner.settled()
        self.learner.restart(list(range(LANES)))
        self.learner.racing, self.learner.may_share = False, True

    def contents(self) -> Contents:
        self._clear_backlog()
        assert self.encoder
        assert self.learner
        own = Contents({"settings": self.settings.storable("threshold"), "warned": self.warned}, {"order": self.order})
        return nested(own, encoder=self.encoder.contents(), learner=self.learner.contents())

    def restore(self, encoder: Encoder, contents: Contents) -> None:
        self.encoder, self.learner = encoder, self.new_learner(encoder)
        self.learner.restore(part(contents, "learner"), encoder.slots)
        waiting = getattr(self.learner, "waiting", None)
        require(waiting is None or waiting.dense.shape[1] == encoder.numbers * encoder.dense, "bad waiting rows")
        self.order, self.warned = contents.array("order", np.float64, 6).copy(), bool(contents.header["warned"])

    @classmethod
    def from_model(cls, model: LinearModel) -> Self:
        """Carry on from a model that was loaded."""
        kind = StreamRegressorSettings if model.task.classes is None else StreamClassifierSettings
        try:
            assert model.state, "it holds only the weights"
            stream = cls(kind(**restored(model.state.header["settings"])))
            stream.restore(Encoder.from_contents(model.task, part(model.state, "encoder")), model.state)
        except (AssertionError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise ModelFileError(f"This model cannot learn more ({error}). Restore its file, or fit again.") from error
        stream.finished = replace(model, state=None)
        return stream
