"""The two searches for a rate: down a ladder when the count is free, and around a bracket when it is given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from shrinkboost.boosting.shape import Shape
from shrinkboost.selection.trial import Folds, Trial, Trials

_RUNG, _SMALLEST_RUNG = 3.0, 1.4  # ratios between one rate and the next
_LOWEST, _LOWEST_WITH_TIME = 0.025, 0.002
_NEGLIGIBLE, _NEGLIGIBLE_OF_EXPLAINED = 1e-3, 1e-2  # a gain is, below both these shares of the loss and of its fall
_HIGHEST_RUNG = 0.5
_BRACKET, _WIDEN, _MOST_RATES = (2.0, 4.5, 10.0), 2.2, 10
_OVERRUN = 1.25  # rounds run for each round kept


@dataclass(frozen=True)
class Searched:
    trials: Sequence[Trial]
    chosen: Trial
    why: str


def _rounded(rate: float) -> float:
    return float(f"{min(rate, 1.0):.2g}")


def _expected_gain(higher: Trial, lower: Trial) -> float:
    """What all lower rates could still gain, erring high. Near 0, held-out loss is close to linear in the rate."""
    return (higher.loss - lower.loss + lower.error_against(higher) / 2) * lower.rate / (higher.rate - lower.rate)


def _is_worse(trial: Trial, other: Trial) -> bool:
    """Measurably so or, if the trial was cut short, at all."""
    return trial.loss - other.loss > (2 * trial.error_against(other) if trial.ending == "settled" else 0.0)


@dataclass(frozen=True)
class RateSearch:
    """`most` caps the rounds, and `time_share` is the part of any time limit by which the search must end."""

    trials: Trials
    folds: Folds
    shapes: Sequence[Shape]
    most: int
    time_share: float

    def _run(self, rate: float, most: int, keep_all: bool = False, work: float = math.inf) -> Trial:
        stage = f"Boosting at rate {rate:g}"
        return self.trials.run(
            stage, self.folds, self.shapes, rate, most, keep_all=keep_all, work=work, time_share=self.time_share
        )

    def _affordable(self, last: Trial, allowance: float) -> float:
        """The lowest rate whose run would fit in what is left."""
        watch, rounds = self.trials.watch, allowance / last.work
        if watch.limit is not None:
            rounds = (self.time_share * watch.limit - watch.elapsed) * last.rounds_run / last.seconds
        return last.boosting_time / max(min(rounds / _OVERRUN, self.most / 1.2), 1e-9)

    def descend(self, rate: float, work: float, allowance: float) -> Searched:
        """From a high rate down, until the gain in sight is negligible or the next run would cost too much.

        `work` is what a run is expected to cost, times its rate.
        """
        timed = self.trials.watch.limit is not None
        lowest = _LOWEST_WITH_TIME if timed else _LOWEST
        alone = work * _OVERRUN / allowance  # the lowest rate, if there were only one run
        if timed and alone * (1 + _RUNG) > _HIGHEST_RUNG:
            rate = min(1.1 * alone, _HIGHEST_RUNG)
        else:
            rate = max(rate, min(alone * (1 + _RUNG), _HIGHEST_RUNG))  # high enough to leave room for a second
        allowance = math.inf if timed else allowance
        done = [self._run(_rounded(rate), self.most, work=allowance / 3)]
        while True:
            last = done[-1]
            allowance -= last.work * last.rounds_run
            best = min(done, key=lambda trial: trial.loss)
            if last.ending == "time":
                return Searched(done, best, "it was the best when the fit had to end")
            if _is_worse(last, best):
                return Searched(done, best, f"the lower rate {last.rate:g} did worse")
            if len(done) > 1 and not timed:
                negligible = min(_NEGLIGIBLE * abs(last.loss), _NEGLIGIBLE_OF_EXPLAINED * (last.curve[0] - last.loss))
                if (gain := _expected_gain(done[-2], last)) <= negligible or not last.best:
                    share = max(gain / abs(last.loss or 1), 1e-4)
                    return Searched(done, last, f"all lower rates together are expected to gain {share:.2%} or less")
            floor = max(self._affordable(last, allowance), lowest)
            if floor > last.rate / _SMALLEST_RUNG and (timed or len(done) > 1):
                reason = "a lower one would not fit in the time limit" if timed else "a lower one would cost far more"
                return Searched(done, last, "it is the lowest that is tried" if floor == lowest else reason)
            # Leave out a rung if taking it would leave too little for the one after.
            rate = last.rate / _RUNG if floor < last.rate / _RUNG / (1 + _SMALLEST_RUNG) else floor
            rate = _rounded(min(rate, last.rate / (_SMALLEST_RUNG if len(done) > 1 else 2)))
            done.append(self._run(rate, self.most, work=1.3 * max(allowance, 2 * last.work * last.rounds_run)))

    def bracket(self, keep_all: bool) -> Searched:
        """From 2 to 10 over the count, and further out while the winner is at an edge."""
        done: list[Trial] = []
        waiting = sorted({_rounded(share / max(self.most, 1)) for share in _BRACKET}, key=lambda rate: -rate)
        waiting = waiting[1:2] + waiting[:1] + waiting[2:]  # the middle first, in case time runs out
        while waiting and len(done) < _MOST_RATES and not (done and self.trials.watch.should_stop(self.time_share)):
            done.append(self._run(waiting.pop(0), self.most, keep_all))
            best = min(done, key=lambda trial: (trial.ending == "time", trial.loss))
            rates = [trial.rate for trial in done]
            gained = min((trial.loss for trial in done if trial is not best), default=best.loss + 1) - best.loss
            if not waiting and gained > 0.1 * _NEGLIGIBLE * abs(best.loss):
                if best.rate == max(rates) < 1:
                    waiting.append(_rounded(best.rate * _WIDEN))
                elif best.rate == min(rates):
                    waiting.append(_rounded(best.rate / _WIDEN))
        return Searched(done, best, f"it has the lowest held-out loss of the {len(done)} tried for that count")
