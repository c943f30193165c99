"""A journal: the rounds and losses of a fit's runs, from which the same fit goes on without growing them again.

A run's rounds follow from its rows, shapes, rate and seed alone, whenever and however often it is stopped.
"""

from collections.abc import Sequence
from typing import NamedTuple

from shrinkboost.boosting.booster import Booster, Ground
from shrinkboost.boosting.shape import Shape
from shrinkboost.model.forest import Forest, Round


class Record(NamedTuple):
    """One booster's lists."""

    rounds: list[Round]
    training_losses: list[float]
    held_out_losses: list[float]


class Diverged(Exception):
    """The rounds on record are not those that this fit would grow."""


class ResumedBooster(Booster):
    """Takes its rounds from a record while that lasts.

    It grows the first one all the same, which shows up whatever no checksum can see, such as another custom loss.
    """

    def __init__(
        self, record: Record, ground: Ground, shape: Shape, largest_step: float, seed: int, first_round: int
    ) -> None:
        super().__init__(ground, shape, largest_step, seed, first_round)
        self._record, self._scored = record, 0
        if record.held_out_losses[:1] != self.held_out_losses:
            raise Diverged

    def add_round(self, rate: float) -> None:
        done, (rounds, training, held_out) = len(self.rounds), self._record
        if 0 < done < len(rounds):
            self.rounds.append(rounds[done])
            self.training_losses.append(training[done + 1])
            self.held_out_losses += held_out[done + 1 : done + 2]
        else:
            self._catch_up()
            super().add_round(rate)
            self._scored = done + 1
        if done < len(rounds) and (rate != rounds[done].rate or self.training_losses[-1] != training[done + 1]):
            raise Diverged

    def _catch_up(self) -> None:
        """Adding the trees gives the scores bit for bit, and a move of no length gives their gradients."""
        if self._scored == len(self.rounds):
            return
        forest = Forest.of(self.rounds[self._scored :])
        for rows in (self._shard, self.held_out):
            if rows is not None:
                rows.add(forest)
        self._move(0.0)
        del self.held_out_losses[-1:]
        if self.training_losses.pop() != self.training_losses[-1]:
            raise Diverged


class Journal:
    """This one keeps nothing. A `key` tells a run from the fit's others."""

    def records(self, key: str, features: Sequence[int]) -> Sequence[Record]:
        """One for each booster of the run, given the count of features that each has; or none."""
        return ()

    def note(self, key: str, boosters: Sequence[Booster], seconds: float) -> float:
        """Called after every few rounds. Returns what the rounds so far took when they were first grown."""
        return seconds
