"""What both learners offer: the one with lanes, and the plain one."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import SettingError
from shrinkboost.losses.loss import Loss
from shrinkboost.model.container import Contents, require
from shrinkboost.model.nesting import nested, part
from shrinkboost.model.path import RatePath
from shrinkboost.settings.stream import StreamSettings
from shrinkboost.sgd.batch import Batch, class_places
from shrinkboost.sgd.ladder import Ladder

RUNAWAY = 1e6  # a score this many times the largest target has diverged
_RARE = 5.0  # how far a new class's score starts below the others'


class Diverged(SettingError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            "The weights diverged, so the model was left as it was. "
            "Lower learning_rate, or leave learning_rate and scale at their defaults."
        )


@dataclass(eq=False)
class Learner:
    """Subclasses keep their whole state in attributes: those named in `ARRAYS` and `NUMBERS`, for a file."""

    settings: StreamSettings
    loss: Loss
    classes: NDArray | None
    rows: int = 0
    updates: int = 0
    racing: bool = True  # whether the rows that it learns from also judge its lanes
    may_share: bool = True  # whether a second core is free for it

    ARRAYS: ClassVar[tuple[str, ...]] = ()
    NUMBERS: ClassVar[tuple[str, ...]] = ("rows", "updates", "racing")

    def __post_init__(self) -> None:
        rate, top = self.settings.learning_rate, 2 if self.settings.schedule == "adaptive" else -1
        self.ladder = Ladder.from_top(top) if rate == "auto" else Ladder.fixed([float(rate)])

    def learn(self, batch: Batch, slots: int, loss: Loss) -> Self:
        """The learner after these rows, which may bring more slots and classes. It may be this one, changed.

        If it raises, this one is as it was.
        """
        raise NotImplementedError

    def catch_up(self) -> None:
        """Learn from any rows that wait for more."""

    def caught_up(self) -> Self:
        """A learner whose weights reflect all rows so far. This one does not change."""
        return self

    def settled(self) -> Self:
        """As `caught_up`, with a ladder that reflects them too."""
        return self

    def start_epoch(self) -> None:
        """Called between one epoch and the next."""

    def race_again(self) -> None:
        """After epochs judged on held-out rows, go back to judging each row before learning from it."""
        self.racing = True

    def restart(self, lanes: list[int]) -> None:
        """These lanes go on from the winner's weights."""

    def scores(self, batch: Batch) -> NDArray:
        """(lanes, outputs, rows), with the offset."""
        raise NotImplementedError

    def weights_of(self, slots: NDArray | slice) -> tuple[NDArray, NDArray]:
        """Their weights, (slots, outputs), and the intercept, in the units of the batches."""
        raise NotImplementedError

    def fills_and_means(self, slots: int) -> tuple[NDArray, NDArray]:
        """For each slot, the value that a blank counts as, and the mean value with blanks so counted."""
        raise NotImplementedError

    @property
    def rate(self) -> float:
        return float(self.ladder.rates[self.ladder.winner])

    def path(self) -> RatePath | None:
        return None

    def notes(self) -> list[str]:
        return []

    def contents(self) -> Contents:
        numbers = {name: getattr(self, name) for name in self.NUMBERS} | {"parameters": self.loss.parameters}
        own = Contents(numbers, {name: getattr(self, name) for name in self.ARRAYS})
        return nested(own, ladder=self.ladder.contents())

    def restore(self, contents: Contents, slots: int) -> None:
        """Fill a new learner from its `contents`."""
        restore_like(self, contents, self.ARRAYS, self.NUMBERS)
        parameters = contents.header["parameters"]
        require(len(parameters) == self.loss.outputs, "its loss has other outputs")
        self.loss = replace(self.loss, parameters=tuple(map(float, parameters)))
        self.ladder = Ladder.from_contents(part(contents, "ladder"))


def restore_like(owner: Any, contents: Contents, arrays: tuple[str, ...], numbers: tuple[str, ...]) -> None:
    """Copy into arrays that already have the right type and shape: kernels trust both."""
    for name in arrays:
        own, found = getattr(owner, name), contents.arrays[name]
        require(own.shape == found.shape and own.dtype == found.dtype, f"{name} has the wrong type or size")
        own[...] = found
    for name in numbers:
        number = contents.header[name]
        require(isinstance(getattr(owner, name), float) or 0 <= number < 1 << 62, f"{name} is out of range")
        setattr(owner, name, type(getattr(owner, name))(number))


def touched(batch: Batch, slots: int) -> NDArray | slice:
    """At least the slots that the batch can change, the intercept's included, by the cheaper way to name them."""
    own = batch.slots[batch.entries]
    if slots < 8 * (len(own) + batch.dense.shape[1]):
        return slice(None)
    return np.concatenate([own, np.arange(-1, batch.dense.shape[1])])


def regrouping(old: NDArray, new: NDArray, loss: Loss) -> tuple[NDArray, NDArray]:
    """How scores carry over when classes are added: a matrix, (old outputs, new outputs), and a shift.

    The known classes keep their odds against each other, and each new one starts out rare.
    """
    one_against_rest, places = loss.name == "hinge", class_places(old, new)
    by_class = np.eye(len(old)) if len(old) > 2 else np.array([[-1.0, 1.0]])[:, : len(old)] / (2 - one_against_rest)
    matrix, shift = np.zeros((len(by_class), len(new))), np.full(len(new), -1.0 if one_against_rest else -_RARE)
    matrix[:, places], shift[places] = by_class, 0
    if len(new) > 2:
        return matrix, shift
    return np.diff(matrix) * (2 - one_against_rest), np.zeros(1)
