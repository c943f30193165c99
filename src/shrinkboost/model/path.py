"""The evidence on the learning rate: held-out curves, their paired errors, and a verdict."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.model.container import Contents, require
from shrinkboost.model.tables import aligned, html_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FALSE_ALARMS = 0.035  # the nominal rate, all comparisons together; benchmarks/verdict.py checks the true one against 5%


@dataclass(frozen=True, eq=False)
class Curve:
    """One rate's held-out metric at each of `positions`, which count rounds, or rows seen.

    `best` is the place that the rate is judged at, and `error` the standard error of its difference
    from the best rate there, on the same rows. `falling` says that the run ended while it still gained.
    """

    rate: float
    positions: NDArray[np.int64]
    losses: NDArray[np.float64]
    best: int
    error: float = 0.0
    falling: bool = False
    seconds: float | None = None

    @property
    def loss(self) -> float:
        return float(self.losses[self.best])

    @property
    def best_round(self) -> int:
        return int(self.positions[self.best])


def leaving_each_out(sums: NDArray, weights: NDArray) -> NDArray:
    """From buckets' summed losses, (..., buckets), and their weights: the mean loss without each bucket in turn."""
    sums, weights = sums[..., weights > 0], weights[weights > 0]
    return (sums.sum(axis=-1, keepdims=True) - sums) / np.maximum(weights.sum() - weights, 1e-300)


def paired_errors(replicates: NDArray, reference: int, by_fold: NDArray | None = None) -> NDArray:
    """Jackknife standard errors of each line's difference from one of them.

    `replicates` is (lines, buckets): the metric with each bucket of rows left out. Rows that are not
    independent, such as those of one group, belong in one bucket. The rows cannot show the chance in
    training itself; where the folds' metrics, (lines, folds), scatter more than they explain, the errors grow to match.
    """
    unit = np.abs(replicates).max() or 1.0  # so that no square can overflow
    errors = ((replicates - replicates[reference]) / unit).std(axis=1) * np.sqrt(replicates.shape[1] - 1)
    if by_fold is None or by_fold.shape[1] < 3 or not errors.any():
        return errors * unit
    scatter = ((by_fold - by_fold[reference]) / unit).var(axis=1, ddof=1) / by_fold.shape[1]
    # A few folds say little of one line's scatter, so the lines pool theirs, those nearest the reference counting most.
    variances = errors[errors > 0] ** 2
    excess = np.average(scatter[errors > 0] / variances, weights=variances.min() / variances)
    return errors * unit * np.sqrt(max(excess, 1.0))


def student_limit(freedom: int, tail: float) -> float:
    """The t that is exceeded with this chance. SciPy's would add its import to every command."""
    angles = np.linspace(np.pi / 2, 0, 8193)  # t is the root of `freedom` times the tangent of one
    beyond = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(2 * tail * beyond[-1], np.append(0, beyond), angles)))


@dataclass(frozen=True, eq=False)
class RatePath:
    """A curve for each rate, from the highest rate down. Print it for a table and a verdict.

    `buckets` is how many the errors rest on. `what_if` has two lines, rates and losses: the best rate's
    own trees held fixed, with only the rate changed.
    """

    curves: tuple[Curve, ...]
    metric: str
    judged_on: str
    buckets: int
    unit: str = "round"
    higher_is_better: bool = False
    what_if: NDArray[np.float64] | None = None

    @property
    def rates(self) -> NDArray[np.float64]:
        return np.array([curve.rate for curve in self.curves])

    @property
    def best(self) -> Curve:
        return (max if self.higher_is_better else min)(self.curves, key=lambda curve: curve.loss)

    @property
    def best_rate(self) -> float:
        return self.best.rate

    @property
    def ties(self) -> list[Curve]:
        """The curves that cannot be told from the best, which is among them.

        The best was picked after looking, so the limit allows for every ordered pair of the rates still in the
        contest. They leave it one at a time, the clearest loser first.
        """
        best = self.best
        if self.buckets < 2:
            return list(self.curves)
        left = sorted(self.curves, key=lambda curve: abs(curve.loss - best.loss) / (curve.error or 1e-300))
        while len(left) > 1:
            limit = student_limit(self.buckets - 1, FALSE_ALARMS / (len(left) * (len(left) - 1)))
            if abs(left[-1].loss - best.loss) <= limit * left[-1].error:
                break
            left.pop()
        return [curve for curve in self.curves if curve in left]

    @property
    def cheapest_tie(self) -> Curve:
        return min(self.ties, key=lambda curve: (curve.best_round, curve is not self.best))

    @property
    def verdict(self) -> str:
        best, cheapest, rates = self.best, self.cheapest_tie, self.rates
        if not best.best_round:
            return f"No rate beats a constant on held-out {self.metric}."
        tied = [curve for curve in self.ties if curve is not best]
        worse = [curve for curve in self.curves if curve is not best and curve not in tied]
        said = [f"Rate {best.rate:.3g} has the best held-out {self.metric}, at {self.unit} {best.best_round:,}."]
        if tied:
            said.append(f"It ties with {_listed(tied)}: the gap is within noise.")
        if cheapest is not best:
            said.append(f"The cheapest of the tie is {cheapest.rate:.3g}, at {self.unit} {cheapest.best_round:,}.")
        if worse:
            said.append(f"It is measurably better than {_listed(worse)}.")
        if worse and best.rate == rates.min():
            said.append("The winner is at the edge: a lower rate than any tried may do better.")
        elif worse and best.rate == rates.max() and (best.rate < 1 or self.unit != "round"):
            said.append("The winner is at the edge: a higher rate than any tried may do better.")
        if falling := [curve for curve in self.curves if curve.falling]:
            moving = "rising" if self.higher_is_better else "falling"
            more = "rounds" if self.unit == "round" else "epochs"
            said.append(f"The curve was still {moving} at the end for {_listed(falling)}; more {more} would help.")
        return " ".join(said)

    def table(self) -> list[dict[str, Any]]:
        """A record for each rate, ready for a data frame."""
        best, ties = self.best, self.ties
        return [
            {
                "rate": curve.rate,
                f"best_{self.unit}": curve.best_round,
                "loss": curve.loss,
                "difference": curve.loss - best.loss,
                "standard_error": curve.error,
                "cost": int(curve.positions[-1]),
                "seconds": curve.seconds,
                "verdict": "best" if curve is best else "tie" if curve in ties else "worse",
            }
            for curve in self.curves
        ]

    def text_table(self) -> list[list[str]]:
        """The headings, then the table's records as text."""
        headings = [
            "rate",
            f"best {self.unit}",
            self.metric,
            "vs best",
            "paired s.e.",
            f"{self.unit}s run",
            "seconds",
            "",
        ]
        forms = [".3g", ",", ".6g", "+.3g", ".3g", ",", ".2f", ""]
        records = [list(record.values()) for record in self.table()]
        shown = [place for place, value in enumerate(records[0]) if value is not None]
        lines = [[format(record[place], forms[place]) for place in shown] for record in records]
        return [[headings[place] for place in shown], *lines]

    def __repr__(self) -> str:
        return f"Held out by {self.judged_on}.\n{aligned(self.text_table())}\n{self.verdict}"

    def _repr_html_(self) -> str:
        caption, rows = html.escape(self.judged_on), html_rows(self.text_table())
        return f"<table><caption>Held out by {caption}</caption>{rows}</table><p>{html.escape(self.verdict)}</p>"

    def plot(self, axes: Sequence[Any] | None = None) -> "Figure":
        """Draw loss against rounds, against rate x rounds, and by rate, on as many `axes` as are given."""
        from shrinkboost.model.path_plot import plot_path

        return plot_path(self, axes)


def _listed(curves: Sequence[Curve]) -> str:
    *others, last = (f"{curve.rate:.3g}" for curve in curves)
    return f"{', '.join(others)} and {last}" if others else last


def path_contents(path: RatePath | None) -> Contents:
    if path is None:
        return Contents({"path": None}, {})
    header = {each.name: getattr(path, each.name) for each in fields(path) if each.name not in ("curves", "what_if")}
    header["curves"] = [[each.rate, each.best, each.error, each.falling] for each in path.curves]
    arrays: dict[str, NDArray] = {} if path.what_if is None else {"path.what_if": path.what_if}
    for number, curve in enumerate(path.curves):
        arrays |= {f"path.{number}.positions": curve.positions, f"path.{number}.losses": curve.losses}
    return Contents({"path": header}, arrays)


def read_path(contents: Contents) -> RatePath | None:
    if (header := contents.header["path"]) is None:
        return None
    curves = []
    for number, (rate, best, error, falling) in enumerate(header["curves"]):
        positions = contents.array(f"path.{number}.positions", np.int64, None)
        require(0 <= best < len(positions), "a curve's best lies outside it")
        losses = contents.array(f"path.{number}.losses", np.float64, len(positions))
        curves.append(Curve(float(rate), positions, losses, int(best), float(error), bool(falling)))
    require(curves, "its path has no curves")
    what_if = contents.array("path.what_if", np.float64, 2, None) if "path.what_if" in contents.arrays else None
    words = str(header["metric"]), str(header["judged_on"])
    return RatePath(
        tuple(curves), *words, int(header["buckets"]), str(header["unit"]), bool(header["higher_is_better"]), what_if
    )
