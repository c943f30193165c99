"""The race of shapes: short pilots at high rates, each a step from the best so far."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np

from shrinkboost.boosting.shape import Shape
from shrinkboost.losses import links
from shrinkboost.selection import cost
from shrinkboost.selection.trial import Folds, Trial, Trials
from shrinkboost.settings.boost import BoostSettings

_FOR_NUMBERS = Shape(4, 2, l2_regularization=3.0, max_features=0.6, splitter="mixed", class_trees="shared")
_FOR_CLASSES = replace(_FOR_NUMBERS, max_depth=6, splitter="random")  # log loss punishes a boundary that is too sharp
DEPTHS = (1, 2, 4, 6, 9, 12)
_PILOT_WORK = 0.05  # of the final fit's allowance. Equal for all pilots, so a costly shape must earn its cost
# Standard errors by which a shape must beat the leader to take over. A pilot judges one fold's trees, and best
# cuts gain least from the average of folds, so they must do more.
_MARGIN, _MARGIN_OF_BEST_CUTS = 0.5, 2.0
_TRAINING_ROWS, _HELD_OUT_ROWS = 60_000, 20_000  # enough for a pilot
_TIME_SHARE = 0.35
_LONG_PILOT_FOLDS = 2
_FEWEST_ROWS = 10  # fewer cannot show that any split is real, so the automatic shape makes none
_BLENDED = 4
_FURTHER: dict[str, tuple[Any, ...]] = {  # what a time limit buys
    "max_features": (1.0, 0.25),
    "min_samples_leaf": (1, 20, 80),
    "l2_regularization": (0.3, 30.0),
    "subsample": (0.7,),
}


def given_shape(settings: BoostSettings) -> dict[str, Any]:
    """The parts of the shape that the user has set."""
    values = {each.name: getattr(settings, each.name, "auto") for each in fields(Shape)}
    return {name: np.asarray(value).item() for name, value in values.items() if value != "auto"}


def pilot_rate(shape: Shape) -> float:
    """Deeper trees take more of the signal each round, and want smaller steps."""
    return round(min(1.6 / (2 + shape.max_depth), 0.3), 2)


@dataclass
class Race:
    """`most` caps a pilot's rounds."""

    trials: Trials
    most: int
    paired: bool = False
    leader: Trial = field(init=False)
    pilots: dict[Shape, Trial] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._used = min(math.ceil(5 * _HELD_OUT_ROWS / self.trials.rows.count), 5)
        self._given, self._folds = given_shape(self.trials.settings), self._pilot_folds(False)
        rows, watch = self.trials.rows, self.trials.watch
        self.allowance = cost.allowance(rows.count, self._folds.each[0])
        self._work = _PILOT_WORK * (self.allowance if watch.limit is None else watch.limit / 3)

    @property
    def share(self) -> float:
        """Of the rows that a pilot sees."""
        return min(_TRAINING_ROWS / (0.8 * self.trials.rows.count), 1.0)

    def _pilot_folds(self, paired: bool) -> Folds:
        rows = self.trials.rows
        return rows.folds(5, self._used, self.share, paired)

    def _pilot(self, shape: Shape, folds: Folds) -> Trial:
        work = self._work * len(folds.each[0].features) / len(self._folds.each[0].features)
        rate = pilot_rate(shape)
        return self.trials.run("Trying shapes", folds, [shape], rate, self.most, time_share=_TIME_SHARE, work=work)

    @property
    def _out_of_time(self) -> bool:
        """Whether one more pilot, perhaps twice as slow as the leader, would pass the race's share of the time."""
        watch = self.trials.watch
        return watch.should_stop(_TIME_SHARE - 2 * self.leader.seconds / (watch.limit or math.inf))

    def _doubt(self, pilot: Trial, errors: float) -> float:
        """So many standard errors of the gap to the leader, and no less than one misclassified row could make."""
        held_out = sum(fold.objective.rows for fold in self._folds.each) / 4 + 1
        surprise = 0.0 if self.trials.rows.task.classes is None else math.log(held_out) / held_out
        return max(errors * pilot.error_against(self.leader), surprise)

    def _try(self, **changes: Any) -> bool:
        """Change the leader's shape, where the user has not set it, and say whether that takes the lead."""
        leader = self.leader
        shape = replace(leader.shapes[0], **(changes | self._given))
        if shape not in self.pilots and not self._out_of_time:
            self.pilots[shape] = pilot = self._pilot(shape, self._folds)
            margin = _MARGIN_OF_BEST_CUTS if changes.get("splitter") == "best" else _MARGIN
            if pilot.loss < leader.loss and pilot.loss < leader.loss - self._doubt(pilot, margin):
                self.leader = pilot
        return self.leader is not leader

    def _lengthen(self) -> None:
        """Where the signal takes long to learn, a few long pilots tell more than many that are cut short."""
        first, used = self.leader, _LONG_PILOT_FOLDS
        if used < len(self._folds.each) and first.falling and first.rounds_run < self.most and not self._out_of_time:
            self._used, self._work = used, 1.5 * self._work
            self._folds = self._pilot_folds(False)
            self.pilots[first.shapes[0]] = self.leader = self._pilot(first.shapes[0], self._folds)

    def _try_pairs(self) -> None:
        if not self.trials.rows.pairs or self._out_of_time:
            return
        plain, folds = self.leader, self._pilot_folds(True)
        pilot = self._pilot(plain.shapes[0], folds)
        if pilot.loss < plain.loss - pilot.error_against(plain):  # pairs are costly, so they must clearly pay
            self._work *= len(folds.each[0].features) / len(self._folds.each[0].features)
            self.paired, self._folds, self.leader, self.pilots = True, folds, pilot, {plain.shapes[0]: pilot}

    def _climb_depths(self) -> None:
        start = self.leader.shapes[0].max_depth
        for ladder in ([d for d in DEPTHS if d > start], [d for d in DEPTHS[::-1] if d < start]):
            for depth in ladder:
                if not self._try(max_depth=depth):
                    break
            if self.leader.shapes[0].max_depth != start:
                return

    def _variations(self) -> Iterator[dict[str, Any]]:
        yield from ({"splitter": splitter} for splitter in ("random", "mixed", "symmetric", "best"))
        if self.trials.rows.task.classes is not None and self.leader.explained > 0.5:  # curvature is scarce by then
            yield {"l2_regularization": 0.3}
        if self.trials.rows.task.loss.link == links.SOFTMAX:
            yield {"class_trees": "separate", "max_depth": min(self.leader.shapes[0].max_depth, 9)}
        if self.trials.watch.limit is not None:
            yield from ({name: value} for name, values in _FURTHER.items() for value in values)
            yield from ({"max_depth": max(self.leader.shapes[0].max_depth + change, 1)} for change in (1, -1))

    def run(self, settled: Shape | None) -> None:
        """`settled` is the shape of a model that is being carried on."""
        self._given = (asdict(settled) if settled else {}) | self._given
        if self.trials.rows.count < _FEWEST_ROWS:
            self._given.setdefault("min_samples_leaf", _FEWEST_ROWS)
        first = replace(_FOR_NUMBERS if self.trials.rows.task.classes is None else _FOR_CLASSES, **self._given)
        self.pilots[first] = self.leader = self._pilot(first, self._folds)
        self._lengthen()
        self._try_pairs()
        self._climb_depths()
        for changes in self._variations():
            self._try(**changes)

    def finalists(self) -> list[Trial]:
        """The leader, and a few that are close to it in loss and in boosting time. Their average tends to beat each."""
        leader = self.leader
        others = sorted((pilot for pilot in self.pilots.values() if pilot is not leader), key=lambda pilot: pilot.loss)
        close = [
            pilot
            for pilot in others[:_BLENDED]
            if pilot.loss - leader.loss <= 2 * pilot.error_against(leader)
            and 0.4 <= pilot.boosting_time / leader.boosting_time <= 2.5
        ]
        return [leader, *close][:_BLENDED]
