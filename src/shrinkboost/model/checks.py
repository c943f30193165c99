"""How predictions compare with what happened on held-out rows: sums and curves, and never the rows themselves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import SettingError, counted, suggestion
from shrinkboost.model.container import require

Z = 1.96  # standard errors in half a 95% interval
LORENZ_GRID = np.linspace(0, 1, 101)
ROC_GRID = np.linspace(0, 1, 65) ** 3  # dense where a good curve is steep


def figure(value: float, digits: int = 4) -> str:
    """A number for people: about `digits` significant ones, with no exponent at everyday sizes."""
    return f"{value:,.0f}" if 10 ** min(digits, 3) <= abs(value) < 1e15 else f"{value:.{digits}g}"


@dataclass(frozen=True, eq=False)
class Groups:
    """Sums over groups of rows. `weight` is the exposure times any sample weight, and the next three are totals.

    `variance` is that of `actual - expected`. `tariff` is what the offset alone expects, rebased to these rows.
    """

    labels: tuple[str, ...]
    rows: NDArray
    weight: NDArray
    actual: NDArray
    expected: NDArray
    variance: NDArray
    tariff: NDArray | None = None

    def __post_init__(self) -> None:
        lines = [line for name, line in vars(self).items() if name != "labels" and line is not None]
        require(all(line.shape == (len(self.labels),) for line in lines), "a check's groups differ in length")

    @property
    def margin(self) -> NDArray:
        """Half the 95% interval of each actual total."""
        return Z * np.sqrt(self.variance)

    def heaviest(self, count: int) -> Groups:
        """At most this many groups, in their order."""
        kept = np.sort(np.argsort(-self.weight, kind="stable")[:count]).tolist()
        lines = {name: line[kept] for name, line in vars(self).items() if isinstance(line, np.ndarray)}
        return Groups(tuple(self.labels[place] for place in kept), **lines)

    def table(self) -> list[dict[str, Any]]:
        """A record for each group, ready for a data frame. `low` and `high` bound actual over expected, at 95%."""
        divisor = np.where(self.expected > 0, self.expected, np.nan)
        columns = {"rows": self.rows, "weight": self.weight, "actual": self.actual, "expected": self.expected}
        columns |= {} if self.tariff is None else {"tariff": self.tariff}
        low = self.actual - self.margin
        columns |= {
            "ratio": self.actual / divisor,
            "low": np.where(self.actual >= 0, np.maximum(low, 0), low) / divisor,
            "high": (self.actual + self.margin) / divisor,
        }
        lines = zip(self.labels, *(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(["group", *columns], line, strict=True)) for line in lines]


@dataclass(frozen=True, eq=False)
class Curves:
    """Named curves, with a height at each point of a fixed grid, and the exact area under each."""

    names: tuple[str, ...]
    heights: NDArray
    areas: NDArray

    def __post_init__(self) -> None:
        require(len(self.names) == len(self.heights) == len(self.areas), "a check's curves are miscounted")


@dataclass(frozen=True)
class Losses:
    """Mean losses of the model and of the best constant added to any offset, and the standard error of their ratio."""

    metric: str
    model: float
    baseline: float
    error: float

    @property
    def explained(self) -> float:
        return 1 - self.model / self.baseline

    @property
    def margin(self) -> float:
        """Half the 95% interval of `explained`."""
        return Z * self.error


@dataclass(frozen=True, eq=False)
class Classes:
    """`counts` is the weight by threshold, actual class and predicted class. Only two classes have several."""

    names: tuple[str, ...]
    thresholds: NDArray
    counts: NDArray
    threshold: float
    accuracy: float | None  # kept past two classes, where `counts` may pool the rarest
    roc: Curves
    totals: Groups
    calibration: Groups

    def __post_init__(self) -> None:
        require(self.counts.shape == (len(self.thresholds), len(self.names), len(self.names)), "bad confusion counts")

    def nearest(self, threshold: float | None = None) -> int:
        return int(np.abs(self.thresholds - (self.threshold if threshold is None else threshold)).argmin())

    def confusion(self, threshold: float | None = None) -> NDArray:
        """Actual classes down, predicted across. A threshold other than the model's is rounded to 0.01."""
        return self.counts[self.nearest(threshold)]


@dataclass(frozen=True, eq=False)
class Checks:
    """Held-out checks, weighted by exposure. Print it for the verdict.

    `outcome` and `weighted_by` name what is summed. Past two classes, a row's actual is whether its likeliest class was
    right, and its expected is that class's probability. Of several quantiles, the one nearest the median is expected.
    """

    judged_on: str
    outcome: str
    weighted_by: str
    predicts_mean: bool
    total: Groups
    by_decile: Groups
    by_column: dict[str, Groups]
    blanks: dict[str, int]
    unseen: dict[str, int]
    losses: Losses | None = None
    lorenz: Curves | None = None
    double_lift: Groups | None = None
    classes: Classes | None = None
    shares_below: NDArray | None = None  # two lines: the quantiles, and the weight at or below each one's prediction

    @property
    def rows(self) -> int:
        return int(self.total.rows[0])

    @property
    def source(self) -> str:
        return f"{counted(self.rows, 'held-out row')} ({self.judged_on})"

    def by_level(self, column: str) -> Groups:
        """Actual against expected for each level of a category, or each band of a number."""
        if column not in self.by_column:
            raise SettingError(f"These checks have no column {column!r}. {suggestion(column, self.by_column)}")
        return self.by_column[column]

    @property
    def explained(self) -> float | None:
        """The share of deviance, or of the model's own loss, that it removes from the baseline's."""
        return None if self.losses is None else self.losses.explained

    @property
    def gini(self) -> float | None:
        """Twice the area between the Lorenz curve and the diagonal."""
        return None if self.lorenz is None else float(1 - 2 * self.lorenz.areas[0])

    @property
    def lift(self) -> float | None:
        """The actual mean in the highest decile of predictions, over that in the lowest."""
        means = self.by_decile.actual / self.by_decile.weight
        return float(means[-1] / means[0]) if len(means) > 1 and means.min() > 0 else None

    @property
    def auc(self) -> float | None:
        """Past two classes, the mean of each one's against the rest."""
        return float(self.classes.roc.areas.mean()) if self.classes and len(self.classes.roc.areas) else None

    @property
    def accuracy(self) -> float | None:
        if self.classes is None:
            return None
        if self.classes.accuracy is not None:
            return self.classes.accuracy
        return float(self.classes.confusion().trace() / self.classes.confusion().sum())

    @property
    def beats_baseline(self) -> bool:
        """Whether the loss is below the tariff's, or with no offset a constant's, by more than noise."""
        return self.losses is not None and self.losses.explained > max(self.losses.margin, 1e-9)

    @property
    def in_balance(self) -> bool:
        return bool(abs(self.total.actual - self.total.expected)[0] <= self.total.margin[0])

    @property
    def rival(self) -> str:
        return "a constant" if self.double_lift is None else "the tariff"

    @property
    def headline(self) -> str:
        rival, losses = self.rival, self.losses
        if losses is None:
            return f"These rows cannot show whether the model beats {rival}."
        if self.beats_baseline:
            return f"Yes, the model beats {rival}."
        if losses.explained < -max(losses.margin, 1e-9):
            return f"No, the model does not beat {rival}: it does worse."
        return f"No, the model does not beat {rival}: the gap is within noise."

    @property
    def findings(self) -> list[str]:
        said = []
        if losses := self.losses:
            rival = "the best constant" if self.double_lift is None else "the offset alone, rebased to these rows"
            low, high = (100 * (losses.explained + side * losses.margin) for side in (-1, 1))
            said.append(
                f"Its {losses.metric} is {figure(losses.model, 5)}, against {figure(losses.baseline, 5)} for {rival}: "
                f"{100 * losses.explained:.3g}% explained (95% interval {low:.3g}% to {min(high, 100):.3g}%)."
            )
        if self.shares_below is not None:
            asked, found = (", ".join(f"{share:.1%}" for share in line) for line in self.shares_below)
            said.append(f"The share of outcomes at or below the prediction should be {asked}, and is {found}.")
        elif self.predicts_mean:
            said.append(self._balance())
        return said

    def _balance(self) -> str:
        actual, expected = self.total.actual[0], self.total.expected[0]
        gap = "within noise" if self.in_balance else "more than noise explains"
        if self.classes is not None and len(self.classes.names) > 2:
            right, sure = actual / self.total.weight[0], expected / self.total.weight[0]
            return f"Its likeliest class is right {right:.1%} of the time, and it expects {sure:.1%}; the gap is {gap}."
        return f"The actual total is {figure(actual)}, and the model expects {figure(expected)}; the gap is {gap}."

    @property
    def verdict(self) -> str:
        return " ".join([self.headline, *self.findings])

    def __repr__(self) -> str:
        return "\n".join([f"On {self.source}:", self.headline, *self.findings])
