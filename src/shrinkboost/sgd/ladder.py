"""The ladder: which rate each lane has, how each has done, and when to move."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.model.container import Contents, require
from shrinkboost.model.path import Curve, RatePath, paired_errors
from shrinkboost.sgd.scaling import LANES

_EACH_LANE = np.arange(LANES)
_HIGHEST, _LOWEST = 8, -40  # rungs
_WORTH_MOVING = 1e-4  # the least share of the loss that an edge must win by
_DIVERGED = 10.0  # times the winner's loss
_LUCK = 1.0  # paired standard errors
_STILL_FALLING = 0.01  # the share of its loss that a curve gained over the later half of its rows


def rung_rate(rung: int) -> float:
    """Rungs are half a decade apart: ..., 0.1, 0.3, 1, 3, 10, ... Rung 0 is 1."""
    return float(f"{3 if rung % 2 else 1}e{rung // 2}")


@dataclass(eq=False)
class Ladder:
    """Lanes keep their places as the ladder moves, so `rates` are in no order. Lower losses are better.

    `losses` has a line for each check, with NaN where a lane was not yet at its rate. Each lane is judged at
    its `best` check, and `replicates` has its loss there with each bucket of rows left out.
    """

    rates: NDArray[np.float64]
    movable: bool = False
    winner: int = 0
    positions: list[int] = field(default_factory=list)
    losses: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, LANES)))
    best: NDArray[np.int64] = field(default_factory=lambda: np.zeros(LANES, np.int64))
    replicates: NDArray[np.float64] = field(default_factory=lambda: np.empty((LANES, 0)))

    @classmethod
    def from_top(cls, rung: int) -> Self:
        return cls(np.array([rung_rate(rung - lane) for lane in range(LANES)]), movable=True, winner=LANES // 2)

    @classmethod
    def fixed(cls, rates: Sequence[float]) -> Self:
        """Spare lanes repeat the last rate."""
        return cls(np.array([*rates, *[rates[-1]] * (LANES - len(rates))], np.float64))

    def afresh(self) -> Self:
        return type(self)(self.rates.copy(), self.movable, self.winner)

    @property
    def standings(self) -> NDArray:
        return np.fmin(self.losses[self.best, _EACH_LANE], np.inf)  # NaN counts as infinite

    def note(self, position: int, losses: NDArray, replicates: NDArray, keep_best: bool = False) -> None:
        """Record a check. Each lane is judged at it, or with `keep_best` at its lowest so far."""
        losses = np.where(np.isfinite(losses), losses, np.inf)
        best = np.full(LANES, len(self.positions))
        if keep_best and self.positions:
            now = losses < self.standings
            best, replicates = np.where(now, best, self.best), np.where(now[:, None], replicates, self.replicates)
        self.best, self.replicates = best, replicates
        self.positions, self.losses = [*self.positions, position], np.concatenate([self.losses, losses[None]])
        self.winner = self.leader(self.standings)

    def leader(self, losses: NDArray) -> int:
        """The lane of least finite loss. The winner so far keeps a tie."""
        own = [each if math.isfinite(each) else math.inf for each in losses.tolist()]
        return self.winner if own[self.winner] == (least := min(own)) else own.index(least)

    def prefer_latest(self, replicates: NDArray) -> None:
        """Judge every lane at the last check, whose `replicates` these are, unless an earlier one was clearly better.

        Of many near ties the lowest is mostly luck, and weights that have had longer to converge are the safer choice.
        """
        latest = np.nan_to_num(self.losses[-1], nan=np.inf)
        lane = int(latest.argmin())
        error = paired_errors(np.array([self.replicates[self.winner], replicates[lane]]), 0)[1]
        if latest[lane] - self.standings[self.winner] <= _LUCK * error:
            self.best, self.replicates, self.winner = np.full(LANES, len(self.positions) - 1), replicates, lane

    def move(self) -> list[int]:
        """Give lanes at one end new rates past the other. Returns those that must start again from the winner."""
        if not self.movable or self.best[self.winner] < len(self.positions) - 1:
            return []
        order, latest = np.argsort(-self.rates).tolist(), self.losses[-1]
        top, place = round(2 * np.log10(self.rates[order[0]])), order.index(self.winner)
        rungs = {}
        if place == 0 and top < _HIGHEST and self._clearly_beats(order[1]):
            rungs = {order[-1]: top + 1, order[-2]: top + 2}
        elif place > 3 and top - LANES > _LOWEST:
            edge = place == LANES - 1 and self._clearly_beats(order[-2])
            if edge or latest[order[1]] > _DIVERGED * abs(latest[self.winner]):
                rungs = {order[0]: top - LANES, order[1]: top - LANES - 1}
        lanes = sorted(rungs.keys() | set(np.flatnonzero(latest == np.inf).tolist()) - {self.winner})
        for lane, rung in rungs.items():
            self.rates[lane], self.losses[:, lane] = rung_rate(rung), np.nan
        return lanes

    def _clearly_beats(self, lane: int) -> bool:
        own, other = self.standings[[self.winner, lane]]
        if other == np.inf or not self.replicates.shape[1]:
            return bool(own < other)
        error = paired_errors(self.replicates[[self.winner, lane]], 0)[1]
        return bool(other - own > max(error, _WORTH_MOVING * abs(own)))

    def contents(self) -> Contents:
        header = {"movable": self.movable, "winner": self.winner, "positions": self.positions}
        return Contents(header, {name: getattr(self, name) for name in ("rates", "losses", "best", "replicates")})

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header, positions = contents.header, [int(position) for position in contents.header["positions"]]
        losses, replicates = (np.array(contents.arrays[name], np.float64) for name in ("losses", "replicates"))
        rates, best = contents.array("rates", np.float64, LANES), contents.array("best", np.int64, LANES)
        sound = losses.shape == (len(positions), LANES) and len(replicates) == LANES and 0 <= header["winner"] < LANES
        require(sound, "its ladder is malformed")
        return cls(rates, bool(header["movable"]), int(header["winner"]), positions, losses, best, replicates)


def rate_path(
    ladders: Sequence[Ladder], metric: str, judged_on: str, higher_is_better: bool = False
) -> RatePath | None:
    """A curve for each rate that has a finite loss. If higher is better, the ladders hold the metric's negative."""
    lanes = {
        float(ladder.rates[lane]): (ladder, lane)
        for ladder in ladders
        if ladder.positions
        for lane in np.flatnonzero(ladder.standings < np.inf)[::-1]
    }
    if not lanes:
        return None
    replicates = np.array([ladder.replicates[lane] for ladder, lane in lanes.values()])
    reference = int(np.argmin([ladder.standings[lane] for ladder, lane in lanes.values()]))
    errors = paired_errors(replicates, reference) if replicates.shape[1] > 1 else np.zeros(len(lanes))
    curves = []
    for (rate, (ladder, lane)), error in zip(lanes.items(), np.nan_to_num(errors).tolist(), strict=True):
        known = np.isfinite(ladder.losses[:, lane])
        positions, losses = np.array(ladder.positions, np.int64)[known], ladder.losses[known, lane]
        best = int(known[: ladder.best[lane]].sum())
        halfway = losses[max(np.searchsorted(positions, positions[-1] // 2, "right") - 1, 0)]
        falling = best == len(losses) - 1 and bool(halfway - losses[-1] > _STILL_FALLING * abs(losses[-1]))
        curves.append(Curve(rate, positions, -losses if higher_is_better else losses, best, error, falling))
    curves.sort(key=lambda curve: -curve.rate)
    return RatePath(tuple(curves), metric, judged_on, replicates.shape[1], "row", higher_is_better)
