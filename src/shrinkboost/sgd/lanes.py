"""The learner with eight lanes: it runs the sweep, and reviews the lanes and the scales as the rows go by."""

import copy
import operator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import counted
from shrinkboost.losses import formulas, links
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Target
from shrinkboost.machine.team import ALONE, Crew, Team, thread_count
from shrinkboost.model.container import Contents, require
from shrinkboost.model.nesting import nested, part
from shrinkboost.model.path import RatePath, leaving_each_out
from shrinkboost.sgd import warmup
from shrinkboost.sgd.batch import Batch, join
from shrinkboost.sgd.guard import clipped_y
from shrinkboost.sgd.ladder import Ladder, rate_path
from shrinkboost.sgd.learner import RUNAWAY, Diverged, Learner, regrouping, touched
from shrinkboost.sgd.scaling import LANES, LINE
from shrinkboost.sgd.slots import Slots
from shrinkboost.sgd.sweep import AHEAD, BUCKETS, Job, Rule, Tally, Weights, mass, sweep

_KEPT = 0.75  # the share of the tallies that outlasts a review
_REVIEW_GAP = 256, 1 << 20  # rows; within these bounds, a quarter of those seen
_CHUNK_ENTRIES = 8192  # prepared at a time, so that they stay in cache
_WORTH_A_THREAD, _ROW_WORK = 8 << 20, 100  # bytes of rows, and what each row counts for besides its own
_UNBENT = (formulas.PINBALL, formulas.HINGE)
_NO_SCORES = np.empty((0, 1, LANES))


@dataclass(eq=False)
class LaneLearner(Learner):
    """Reviews fall at fixed row counts, and the first rows wait until there are enough to set the scales by.
    So the model does not depend on how the rows were cut into batches.

    The first `numbers` slots are number columns. While `racing`, each review picks the winner and may move the ladder.
    """

    numbers: int = 0
    next_review: int = 0
    passed_over: int = 0
    clipped: int = 0
    mean_weight: float = 1.0
    floor_sum: float = 0.0  # of the losses of perfect predictions
    largest_y: float = 1.0

    ARRAYS = ("start", "gains", "guard", "losses", "weights", "moving", "tallied")
    NUMBERS = (
        *Learner.NUMBERS,
        *("numbers", "next_review", "passed_over", "clipped", "mean_weight", "floor_sum", "largest_y"),
    )

    def __post_init__(self) -> None:
        outputs, settings = self.loss.outputs, self.settings
        super().__post_init__()
        self.waiting: Batch | None = None
        self.slots = Slots(outputs, credited=settings.penalties[0] > 0)
        self.start, self.gains, self.guard = np.zeros(outputs), np.ones(outputs), np.zeros(3)
        self.losses, self.weights = np.zeros((BUCKETS, LANES)), np.zeros(BUCKETS)
        self.moving, self.tallied = np.zeros((outputs, 2, LANES)), np.zeros(1)

    @property
    def damped(self) -> bool:
        return self.settings.scale or self.settings.learning_rate == "auto"

    def learn(self, batch: Batch, slots: int, loss: Loss) -> Self:
        if self.damped:
            self._take(batch, slots, loss)
            return self
        large = self.slots.large()
        after, places = copy.deepcopy(self, {id(each): each for each in large}), touched(batch, slots)
        places = places if slots < len(large[0]) else slice(0)  # else the arrays are replaced by larger ones
        before = [each[places].copy() if len(each) else each for each in large]
        try:
            after._take(batch, slots, loss)
            after.largest_y = max(self.largest_y, float(np.abs(batch.target.y).max()))
            if not abs(after.moving[:, 0, 0].sum()) <= (RUNAWAY * after.largest_y) ** 2 * after.weights.sum():
                raise Diverged
        except Diverged:
            for each, saved in zip(large, before, strict=True):
                each[places if len(each) else slice(0)] = saved
            raise
        return after

    def _take(self, batch: Batch, slots: int, loss: Loss) -> None:
        self.slots.reserve(slots)
        if self.classes is not None and batch.classes is not None and len(batch.classes) > len(self.classes):
            self._add_classes(batch.classes, loss)
        if not self.next_review:
            batch = batch if self.waiting is None else join([self.waiting, batch])
            if len(batch) < warmup.ROWS and self.settings.scale:
                self.waiting = join([batch])
                return
            self.begin(batch.part(0, warmup.ROWS))
        self._run(batch)

    def catch_up(self) -> None:
        if (batch := self.waiting) is not None:
            batch = batch.relabelled(self.classes)
            self.begin(batch)
            self._run(batch)

    def _add_classes(self, classes: NDArray, loss: Loss) -> None:
        assert self.classes is not None
        matrix, shift = regrouping(self.classes, classes, loss)
        self.slots.regroup(matrix)
        self.start = self.start @ matrix + shift * self.settings.fit_intercept
        self.gains = np.full(loss.outputs, self.gains.mean())
        self.moving = np.repeat(self.moving.mean(axis=0, keepdims=True), loss.outputs, axis=0)
        self.classes, self.loss = classes, loss

    def begin(self, opening: Batch) -> None:
        settings, target = self.settings, opening.target
        if settings.scale and self.classes is None:
            self.guard = warmup.checked_guard(target, self.loss)
            target = Target(clipped_y(target, self.guard.copy()), target.weight, target.offset)
        self.loss = warmup.settled(target, self.loss)
        self.slots.lay_out(opening, self.numbers, settings.scale, settings.fit_intercept)
        if settings.scale:
            self.start = warmup.starting_scores(target, self.loss) * settings.fit_intercept
        value, gradient, _ = self.loss.evaluate(target.y, target.scores(self.start))
        weight = target.weighted(np.ones(len(target)))
        self._set_gains(value @ weight, gradient**2 @ weight**2, weight.sum(), len(target))
        self.waiting = None
        self._plan_review()

    def _plan_review(self) -> None:
        gap, size = min(max(self.rows // 4, _REVIEW_GAP[0]), _REVIEW_GAP[1]), self.settings.batch_size
        self.next_review = self.rows + -(-gap // size) * size

    def _set_gains(self, losses: NDArray, squares: NDArray, weight: float, rows: float) -> None:
        """Make a rate of 1 move a score by about one residual, or by 1 on the scale of a log or of log odds."""
        self.mean_weight = float(weight / rows)
        if not self.settings.scale:
            return
        gradient = np.sqrt(squares / rows) / self.mean_weight
        if self.classes is not None:
            gains = 1 / np.maximum(gradient, 0.03)
        elif self.loss.link == links.LOG:
            gains = 1 / np.where(gradient > 0, gradient, 1)
        elif self.loss.formula == formulas.PINBALL:
            gains = np.where(losses > 0, losses / weight / np.maximum(gradient, 0.01) ** 3, 1)
        else:
            gains = np.ones_like(gradient)
        if np.isfinite(gains).all():
            self.gains = gains / self.mean_weight

    def _job(self, batch: Batch, out: NDArray, batch_size: int) -> Job:
        starts, outputs = batch.starts, self.loss.outputs
        usual = int(starts[-1] - starts[0]) // len(batch) + len(self.slots.block_slots)
        chunk = min((_CHUNK_ENTRIES // usual // batch_size + 1) * batch_size, len(batch))
        ends = starts[::chunk].tolist()
        sparse = max(map(operator.sub, [*ends[1:], int(starts[-1])], ends, strict=True))
        size = sparse + chunk * len(self.slots.block_slots) + AHEAD + 2 * LINE
        room = np.empty((2, 3, size), np.int32), np.empty((2, 6, size), np.float32), self.slots.raw
        more = np.empty((4, outputs, LINE)), np.empty((batch_size, outputs, LINE), np.float32), np.zeros(1, np.int64)
        return Job(batch.for_kernel(), out, chunk, self.updates, self.slots.rows, self.mean_weight, *room, *more)

    def _sweep(self, batch: Batch, out: NDArray, crew: Crew = ALONE) -> int:
        """Returns how many rows were passed over."""
        settings, loss, slots = self.settings, self.loss, self.slots
        size = min(int(settings.batch_size) if out is _NO_SCORES else 1, len(batch))
        bend, caution = float(self.damped and loss.formula not in _UNBENT), self.damped / loss.link.largest_leaf
        rule = Rule(loss.formula, size, settings.decay, bool(settings.average), bend, caution, *settings.penalties)
        weights = Weights(slots.lines, slots.credits, self.start, self.ladder.rates, self.gains, loss.parameter_array)
        scales = slots.scales(bool(settings.scale), settings.schedule == "adaptive")
        tally = Tally(self.losses, self.weights, self.moving, np.zeros(1, np.int64))
        sweep(crew, self._job(batch, out, size), scales, weights, rule, tally)
        return int(tally.passed_over[0])

    def _run(self, batch: Batch) -> None:
        if batch.dense.shape[1]:
            self.slots.centre_latecomers(batch.dense)
        if self.settings.scale and self.classes is None:
            y = clipped_y(batch.target, self.guard)
            self.clipped += int(np.count_nonzero(y != batch.target.y))
            batch = batch.with_y(y)
        large = self.may_share and batch.bytes + _ROW_WORK * len(batch) >= _WORTH_A_THREAD
        if not large or thread_count(self.settings.n_jobs) == 1:
            return self._run_between_reviews(batch, ALONE)
        with Team(2) as team:
            return self._run_between_reviews(batch, team.crew)

    def _run_between_reviews(self, batch: Batch, crew: Crew) -> None:
        done = 0
        while done < len(batch):
            rows = batch.part(done, done + self.next_review - self.rows)
            count, passed_over = len(rows), self._sweep(rows, _NO_SCORES, crew)
            if self.loss.link == links.LOG and self.racing:
                self.floor_sum += float(rows.target.weighted(self.loss.floor(rows.target.y)).sum())
            self.rows, self.slots.rows, done = self.rows + count, self.slots.rows + count, done + count
            self.updates += -(-count // self.settings.batch_size)
            self.passed_over += passed_over
            self.tallied += count - passed_over
            if self.rows == self.next_review:
                self.review()

    def start_epoch(self) -> None:
        """Rows seen again could drive the weights of classes that never overlap without limit, so those decay.

        The automatic penalty weighs as one row in each epoch, so a single step can take all of it.
        """
        settings = self.settings
        if settings.alpha == "auto" and settings.scale and self.classes is not None and self.updates:
            pace = self.mean_weight * self.updates**-settings.decay / settings.batch_size
            lagging = mass.py_func(self.updates) * settings.average  # type: ignore[attr-defined]
            self.slots.decay(np.outer(self.gains * pace, self.ladder.rates), settings.schedule == "adaptive", lagging)

    def race_again(self) -> None:
        self.ladder, self.racing, self.floor_sum = self.ladder.afresh(), True, 0.0
        for tally in (self.losses, self.weights, self.moving, self.tallied):
            tally[...] = 0

    @np.errstate(all="ignore")
    def _latest_losses(self) -> NDArray | None:
        """Each lane's, unless the ladder has them already or takes no notice of them."""
        if not (self.racing and self.ladder.movable) or self.ladder.positions[-1:] == [self.rows]:
            return None
        total = np.add.reduce(self.weights)
        return self.loss.scale * (np.add.reduce(self.losses) - self.floor_sum) / total if total > 0 else None

    @np.errstate(all="ignore")
    def _judged(self) -> Ladder:
        """A copy of the ladder that knows of all rows so far."""
        ladder = copy.copy(self.ladder)
        if (losses := self._latest_losses()) is not None:
            ladder.note(self.rows, losses, self.loss.scale * leaving_each_out(self.losses.T, self.weights))
        return ladder

    def review(self) -> None:
        self.ladder = self._judged()
        if self.racing and self.ladder.positions:
            self.restart(self.ladder.move())
        if self.tallied[0] >= 1:
            losses, squares = self.moving[:, :, self.ladder.winner].T
            self._set_gains(losses, squares, self.weights.sum(), self.tallied[0])
        if self.settings.scale and self.settings.fit_intercept:
            self.slots.recentre()
        self.slots.forget()
        for tally in (self.losses, self.weights, self.moving, self.tallied):
            tally *= _KEPT
        self.floor_sum *= _KEPT
        self._plan_review()

    def restart(self, lanes: list[int]) -> None:
        if lanes:
            winner = self.ladder.winner
            self.slots.copy_lane(winner, lanes)
            self.losses[:, lanes], self.moving[..., lanes] = self.losses[:, [winner]], self.moving[..., [winner]]

    def scores(self, batch: Batch) -> NDArray:
        scores = np.empty((len(batch), self.loss.outputs, LANES))
        self._sweep(batch, scores)
        return scores.T

    def caught_up(self) -> Self:
        if self.waiting is None:
            return self
        view = copy.deepcopy(self, {id(each): each for each in (self.settings, self.loss, self.waiting)})
        view.catch_up()
        return view

    def settled(self) -> Self:
        view = copy.copy(self.caught_up())
        view.ladder = view._judged()
        return view

    def weights_of(self, slots: NDArray | slice) -> tuple[NDArray, NDArray]:
        unlag = 1 / mass.py_func(self.updates) if self.updates else 0.0  # type: ignore[attr-defined]
        lane = self.ladder.winner if (losses := self._latest_losses()) is None else self.ladder.leader(losses)
        weights, intercept = self.slots.weights(slots, lane, unlag)
        return weights, intercept + self.start

    def fills_and_means(self, slots: int) -> tuple[NDArray, NDArray]:
        return self.slots.fills_and_means(slots)

    def path(self) -> RatePath | None:
        if not self.ladder.movable:
            return None
        return rate_path([self.ladder], self.loss.metric, "scoring each row before learning from it")

    def notes(self) -> list[str]:
        notes = {
            "passed over for a value far outside its column's range": self.passed_over,
            "learnt from with an extreme target drawn in": self.clipped,
        }
        return [
            f"Of the rows seen, {counted(count, 'row')} {'was' if count == 1 else 'were'} {how}."
            for how, count in notes.items()
            if count
        ]

    def contents(self) -> Contents:
        waiting = Contents({}, {} if self.waiting is None else self.waiting.relabelled(self.classes).arrays())
        return nested(super().contents(), slots=self.slots.contents(), waiting=waiting)

    def restore(self, contents: Contents, slots: int) -> None:
        super().restore(contents, slots)
        self.slots.restore(part(contents, "slots"), slots)
        if waiting := part(contents, "waiting").arrays:
            self.waiting = Batch.from_arrays(waiting, self.classes)
            self.waiting.check(self.numbers, slots)
        begun = self.rows < self.next_review and self.waiting is None and len(self.slots.block_slots)
        require(self.slots.rows >= 0 and (begun or self.rows == self.next_review == 0), "its row counts disagree")
