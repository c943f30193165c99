"""A trial: shapes at one rate on some folds, run until the held-out loss has shown its best."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from shrinkboost.boosting import stopping
from shrinkboost.boosting.journal import Journal
from shrinkboost.boosting.run import Fold, Run
from shrinkboost.boosting.shape import Shape
from shrinkboost.data.examples import Task
from shrinkboost.data.features import Feature, Pair
from shrinkboost.machine.exact import derive_seed
from shrinkboost.model.boosted import merged_features
from shrinkboost.model.forest import Forest, Round, Term
from shrinkboost.model.path import leaving_each_out, paired_errors
from shrinkboost.selection import cost
from shrinkboost.settings.boost import MAX_ROUNDS, BoostSettings
from shrinkboost.watch import Watch

_CHUNK_WORK, _CHUNK_ROUNDS = 0.02, 8  # seconds, as `cost` reckons them, and rounds between looks at the curve
_ROUNDING = 1e-9  # of the constant's loss; a smaller fall is no reason to keep a round


@dataclass(frozen=True)
class Folds:
    """`complete` says that the average of these folds' trees uses all rows evenly, and so can be the model."""

    each: Sequence[Fold]
    words: str  # which rows are held out; empty if none
    complete: bool
    origin: Any = None  # for whoever made them


class Rows(Protocol):
    task: Task
    count: int
    seed: int
    has_validation: bool

    @property
    def pairs(self) -> Sequence[Pair]:
        """The pairs of category columns that may be worth features of their own."""

    def whole(self, paired: bool = False) -> Folds:
        """All rows to train on, with the user's validation rows, if any, held out."""

    def folds(self, count: int, used: int | None = None, share: float = 1.0, paired: bool = False) -> Folds:
        """`used` of `count` folds, each cut to a share of its rows. The user's `cv` or validation rows come first."""


@dataclass(frozen=True, eq=False)
class Trial:
    """`kept` has each fold's rounds up to the best one. `work` is a round's, over all folds, as `cost` reckons it."""

    folds: Folds
    shapes: Sequence[Shape]
    rate: float  # of the last round kept
    kept: Sequence[Sequence[Round]]
    training_curve: NDArray
    curve: NDArray  # on held-out rows; empty if there are none
    ending: Literal["settled", "count", "time"]
    work: float
    seconds: float

    @property
    def best(self) -> int:
        return len(self.kept[0])

    @property
    def loss(self) -> float:
        return float(self.curve[self.best])

    @property
    def explained(self) -> float:
        return 1 - self.loss / self.curve[0] if self.curve[0] > 0 else 0.0

    @property
    def rounds_run(self) -> int:
        return len(self.training_curve) - 1

    @property
    def falling(self) -> bool:
        return self.ending != "settled" and int(self.curve.argmin()) >= 0.9 * self.rounds_run > 0

    @property
    def boosting_time(self) -> float:
        """Rate x rounds, which hardly depends on the rate. If the run ended too soon, a guess."""
        return self.rate * max(self.best, 1) * (1.5 if self.falling else 1.0)

    @cached_property
    def forests(self) -> list[Forest]:
        return [Forest.of(rounds) for rounds in self.kept]

    def bucket_sums(self, forests: Sequence[Forest]) -> NDArray:
        return np.sum([fold.bucket_sums(each) for fold, each in zip(self.folds.each, forests, strict=True)], axis=0)

    @cached_property
    def replicates(self) -> NDArray:
        """The held-out loss at the best round, with each bucket of rows left out in turn."""
        return leaving_each_out(*self.bucket_sums(self.forests))

    def error_against(self, other: Trial) -> float:
        """The paired standard error of the difference in loss, for two trials on the same held-out rows."""
        return float(paired_errors(np.array([self.replicates, other.replicates]), 0)[1])

    def average(self) -> tuple[tuple[Feature, ...], Forest]:
        """One forest in which each round is the mean of the folds' rounds."""
        features, places = merged_features([fold.features for fold in self.folds.each])
        share, firsts = 1 / len(self.kept), np.cumsum([0, *map(len, places)])
        together = list(zip(*self.kept, strict=True))
        terms = ([Term(tree, step, share) for each in same for tree, step, _ in each.terms] for same in together)
        forest = Forest.of([Round(same[0].rate, own) for same, own in zip(together, terms, strict=True)])
        by_tree = [first for same in together for first, each in zip(firsts, same, strict=False) for _ in each.terms]
        return features, forest.renumbered(np.concatenate(places), np.array(by_tree, np.int64))


def _run_key(folds: Folds, shapes: Sequence[Shape], rate: float | None, repeat: int) -> str:
    """The same for two runs of one fit only if they grow the same rounds."""
    sizes = [(fold.objective.rows, len(fold.features), fold.held_out_totals) for fold in folds.each]
    return hashlib.sha256(repr((folds.words, sizes, list(shapes), rate, repeat)).encode()).hexdigest()[:16]


class _Referee:
    """Follows a run's held-out curve. `best` is the round of the lowest loss, unless `observe` prefers another."""

    def __init__(self, run: Run, n_iter_no_change: int | str, observe: Callable[[Run], int] | None) -> None:
        self._run, self._observe, self._seen = run, observe, 0
        self._wait = 0 if n_iter_no_change == "auto" else int(n_iter_no_change)
        self.best = self._lowest = 0
        if observe:
            observe(run)

    @property
    def next_look(self) -> int:
        """The round that the run must not pass unseen, so that a given wait ends exactly."""
        return self._seen + 1 if self._observe else self._lowest + (self._wait or MAX_ROUNDS)

    def has_settled(self, rate: float) -> bool:
        """Take in the rounds since the last look. `rate` is the latest one's."""
        curve, rounds = self._run.held_out_curve, self._run.rounds
        for number in range(self._seen + 1, rounds + 1):
            if curve[number] < curve[self._lowest] - _ROUNDING * abs(curve[0]):
                self._lowest = number
        self._seen, self.best = rounds, self._observe(self._run) if self._observe else self._lowest
        wait = self._wait or stopping.patience(rate, self._lowest)
        agreed = self.best == self._lowest or rounds - self.best >= wait
        return agreed and stopping.has_settled(curve, self._lowest, wait, strict=bool(self._wait))


@dataclass(frozen=True)
class Trials:
    """Runs a fit's trials."""

    settings: BoostSettings
    rows: Rows
    watch: Watch
    journal: Journal = field(default_factory=Journal)

    def run(
        self, stage: str, folds: Folds, shapes: Sequence[Shape], rate: float | None, most: int, *,
        keep_all: bool = False, time_share: float = 1.0, work: float = np.inf, repeat: int = 0,
        observe: Callable[[Run], int] | None = None,
    ) -> Trial:  # fmt: skip
        """At most `most` rounds at `rate`, or at the user's if it is None, for at most `work`.

        The rounds up to the best are kept, or with `keep_all` every one. `repeat` varies the seed. `observe` sees
        the run at its start and after every round, and returns the round that is best in its eyes.
        """
        settings, began, first = self.settings, self.watch.elapsed, folds.each[0].first_round
        rate_of = settings.rate_of if rate is None else lambda _: rate
        key, seconds = _run_key(folds, shapes, rate, repeat), 0.0
        records = self.journal.records(key, [len(fold.features) for fold in folds.each])
        seed = derive_seed(self.rows.seed, repeat)
        run = Run(folds.each, shapes, rate_of, float(settings.step_bounds[1]), seed, records)
        referee = _Referee(run, settings.n_iter_no_change, observe) if folds.words and not keep_all else None
        chunk = int(min(_CHUNK_WORK / cost.of_run(folds.each, run), _CHUNK_ROUNDS - 1)) + 1
        ending: Literal["settled", "count", "time"] = "count"
        while run.rounds < most and work > 0:
            if self.watch.should_stop(time_share):
                ending = "time"
                break
            count = max(min(run.rounds + chunk, most, referee.next_look if referee else most) - run.rounds, 1)
            run.advance(count)
            work -= count * cost.of_run(folds.each, run) if work < np.inf else 0
            seconds = self.journal.note(key, run.boosters, self.watch.elapsed - began)
            self.watch.progress(stage, run.rounds, None if referee else most)
            if referee and referee.has_settled(rate_of(first + run.rounds - 1)):
                ending = "settled"
                break
        best = referee.best if referee else run.rounds
        return Trial(
            folds, shapes, rate_of(max(first + best - 1, 0)), [booster.rounds[:best] for booster in run.boosters],
            np.array(run.training_curve), np.array(run.held_out_curve), ending, cost.of_run(folds.each, run),
            seconds or self.watch.elapsed - began,
        )  # fmt: skip
