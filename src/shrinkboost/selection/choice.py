"""Settling whatever the user left automatic, and saying why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shrinkboost.boosting.shape import Shape
from shrinkboost.errors import counted, warn
from shrinkboost.model.path import RatePath
from shrinkboost.selection.comparison import path_of
from shrinkboost.selection.race import DEPTHS, Race, given_shape, pilot_rate
from shrinkboost.selection.rates import RateSearch, Searched
from shrinkboost.selection.trial import Folds, Trial, Trials

_PLAIN_RATE = 0.1  # where no held-out rows can choose one
_RATE_FOR_TEN_FOLDS = 0.06  # if they are affordable at this rate, more rows a fold pay better than a lower one
_FEWER_FOLDS, _ONE_FOLD = 100_000, 300_000  # rows
_TIME_SHARE, _TIME_SHARE_BEFORE_REFIT = 0.88, 0.55  # the rest goes to putting the model together


@dataclass(frozen=True)
class Choice:
    """`final` holds the model's trees, and `judged` is the trial, if any, whose held-out rows speak for it."""

    final: Trial
    judged: Trial | None = None
    path: RatePath | None = None
    reasons: tuple[str, ...] = ()


def choose(trials: Trials, first_round: int = 0, earlier_shape: Shape | None = None) -> Choice:
    """Under a warm start there are `first_round` rounds already, and their shape stands."""
    settings, rows = trials.settings, trials.rows
    has_count, has_rate = settings.n_estimators != "auto", settings.learning_rate != "auto"
    most = max(int(settings.n_estimators if has_count else settings.max_estimators) - first_round, 0)
    shape = replace(earlier_shape or Shape(), **given_shape(settings))
    one_class = rows.task.classes is not None and len(rows.task.classes) == 1
    if (has_count and has_rate) or not most or one_class or (rows.count < 2 and not rows.has_validation):
        rate, most = None if has_rate else _PLAIN_RATE, most if has_count else 0
        trial = trials.run("Boosting", rows.whole(), [shape], rate, most)
        _warn_if_cut_short(trials, trial, most, has_count)
        return Choice(trial, trial, path_of([trial], rows.task)) if rows.has_validation else Choice(trial)
    race = Race(trials, most)
    race.run(earlier_shape)
    if trials.watch.interrupted or (trials.watch.should_stop(_TIME_SHARE) and not (has_count or has_rate)):
        return _best_pilot(race)
    return _Final(trials, race, most, has_count, has_rate).choose()


def _best_pilot(race: Race) -> Choice:
    pilot = race.leader
    path = path_of([pilot], race.trials.rows.task)
    return Choice(pilot, pilot, path, ("The fit had to end early, so the model is the best of its pilots.",))


def _warn_if_cut_short(trials: Trials, trial: Trial, most: int, has_count: bool) -> None:
    settings = trials.settings
    if has_count and trial.ending == "time" and not trials.watch.interrupted:
        warn(f"time_limit ended the fit after {trial.rounds_run:,} of its {most:,} rounds. Raise it to get them all.")
    if not has_count and trial.ending == "count" and trial.rounds_run == most and most and trial.falling:
        warn(
            f"The held-out loss was still improving at max_estimators={settings.max_estimators:,}, with rate "
            f"{trial.rate:g}. Raise max_estimators or learning_rate."
        )


@dataclass
class _Final:
    """What follows the race."""

    trials: Trials
    race: Race
    most: int
    has_count: bool
    has_rate: bool

    def __post_init__(self) -> None:
        self._leader, self._keeps_count = self.race.leader, self.has_count and not self.trials.rows.has_validation

    def _allowance(self, time_share: float) -> float:
        """The work that may be done: a fixed amount, or what fits in the time that is left, at the pilots' pace."""
        watch, leader = self.trials.watch, self._leader
        if watch.limit is None:
            return self.race.allowance * (1.0 if time_share == _TIME_SHARE else 0.7)
        pace = leader.work * max(leader.rounds_run, 1) / max(leader.seconds, 1e-6)
        return max(time_share * watch.limit - watch.elapsed, 1e-6) * pace

    def _has_time_for(self, folds: Folds, runs: float) -> bool:
        """Whether so many runs on these folds, at the pilot's rate, fit in any time limit."""
        work = runs * self._run_work(folds) / self._leader.rate
        return self.trials.watch.limit is None or work < self._allowance(_TIME_SHARE)

    def _run_work(self, folds: Folds) -> float:
        """What a run on these folds is expected to cost, times its rate."""
        return self._leader.boosting_time * self._round_work(sum(fold.objective.rows for fold in folds.each))

    def _round_work(self, rows: float) -> float:
        """Of a round like the leader's, on so many training rows in all."""
        return self._leader.work * rows / sum(fold.objective.rows for fold in self._leader.folds.each)

    def _folds(self) -> Folds:
        """Ten folds, whose trees each see more rows, if they are affordable. On large data, one is enough to choose."""
        rows, paired, settings = self.trials.rows, self.race.paired, self.trials.settings
        if rows.count > _ONE_FOLD and isinstance(settings.cv, str):
            return rows.folds(10, used=1, paired=paired)
        work = self._round_work(9 * rows.count) * self._leader.boosting_time / _RATE_FOR_TEN_FOLDS
        many = work < self._allowance(_TIME_SHARE) and not (
            self.has_count or self.has_rate or settings.time is not None
        )
        return rows.folds(4 if rows.count > _FEWER_FOLDS else 10 if many else 5, paired=paired)

    def _deepened(self, folds: Folds, shape: Shape) -> Shape:
        """Pilots on a sample favour shallow trees, so the next depth gets a trial on all rows."""
        deeper = [depth for depth in DEPTHS if depth > shape.max_depth]
        if self.race.share > 0.4 or not deeper or "max_depth" in given_shape(self.trials.settings):
            return shape
        if not self._has_time_for(folds, 8):
            return shape
        one, most = replace(folds, each=folds.each[-1:]), min(self.most, 60)
        shapes = shape, replace(shape, max_depth=deeper[0])
        tried = [
            self.trials.run("Trying depths", one, [each], pilot_rate(shape), most, time_share=0.45) for each in shapes
        ]
        return min(tried, key=lambda trial: trial.loss).shapes[0]

    def _search(self, search: RateSearch) -> Searched:
        if self.has_rate:
            trial = self.trials.run(
                "Boosting", search.folds, search.shapes, None, self.most, time_share=search.time_share
            )
            return Searched([trial], trial, "")
        if self.has_count:
            return search.bracket(self._keeps_count)
        rate = min(map(pilot_rate, search.shapes))
        return search.descend(rate, self._run_work(search.folds), self._allowance(search.time_share))

    def choose(self) -> Choice:
        trials, rows, folds = self.trials, self.trials.rows, self._folds()
        refits = not rows.has_validation and (trials.settings.refit or not folds.complete)
        if len(folds.each) == 1 and not self._has_time_for(folds, 3):  # better one good run than two poor ones
            refits = False
        shapes = [pilot.shapes[0] for pilot in self.race.finalists()][: 1 if refits else 1 + len(folds.each) // 2]
        if (deepened := self._deepened(folds, shapes[0])) != shapes[0]:
            shapes = [deepened]
        turns = [each for other in shapes[1:] or shapes for each in (shapes[0], other)]  # the leader has half the folds
        found = self._search(
            RateSearch(trials, folds, turns, self.most, _TIME_SHARE_BEFORE_REFIT if refits else _TIME_SHARE)
        )
        final = judged = found.chosen
        behind = judged.ending == "time" and judged.explained < self._leader.explained
        if behind and (trials.watch.interrupted or not (self.has_rate or self.has_count)):
            return _best_pilot(self.race)
        if refits and not trials.watch.interrupted:
            rate, count = None if self.has_rate else judged.rate, self.most if self._keeps_count else judged.best
            refitted = trials.run("Refitting", rows.whole(self.race.paired), shapes, rate, count, time_share=0.95)
            final = refitted if refitted.best >= 0.8 * judged.best else judged
        _warn_if_cut_short(trials, final if self.has_count else judged, self.most, self.has_count)
        reasons = (
            _shape_reason(self.race, shapes),
            *_rate_reason(found, self._keeps_count),
            _model_reason(final, judged),
        )
        return Choice(final, judged, path_of(found.trials, rows.task), reasons)


def _shape_reason(race: Race, shapes: Sequence[Shape]) -> str:
    words = [f"depth {shape.max_depth} with {shape.splitter} cuts" for shape in shapes]
    pairs = " Pairs of many-level columns paid, so they are features too." if race.paired else ""
    if len(race.pilots) == 1:
        return f"The trees have {words[0]}.{pairs}"
    others = [each for each in dict.fromkeys(words[1:]) if each != words[0]]
    tied = f" Some folds use shapes that tied with it: {'; '.join(others)}." if others else ""
    return f"Of {len(race.pilots)} shapes tried in short pilots, the best was {words[0]}.{tied}{pairs}"


def _rate_reason(found: Searched, keeps_count: bool) -> list[str]:
    chosen = found.chosen
    said = [f"The rate is {chosen.rate:g}, since {found.why}."] if found.why else []
    if not chosen.best:
        return [*said, "No round improved on a constant, so the model has no trees."]
    finished = (trial for trial in found.trials if trial.ending != "time")
    if (leader := min(finished, key=lambda trial: trial.loss, default=chosen)).loss < chosen.loss:
        said.append(f"Rate {leader.rate:g} did better only within noise, and of two that tie the lower is kept.")
    if not keeps_count:
        still = ", and it was still falling" if chosen.falling else ""
        said.append(f"Held-out loss was lowest after {counted(chosen.best, 'round')}{still}.")
    return said


def _model_reason(final: Trial, judged: Trial) -> str:
    if final is not judged:
        return f"That was judged by {judged.folds.words}; the model was then fitted once on all rows."
    if len(final.kept) == 1:
        return f"That was judged on {judged.folds.words}."
    return f"That was judged by {judged.folds.words}, and the model is the average of the folds' trees."
