"""One row's prediction, taken apart: from the base value, column by column, to the result."""

import operator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shrinkboost.data.table import Table
from shrinkboost.data.values import level_name
from shrinkboost.errors import DataError, SettingError, counted, suggestion
from shrinkboost.explain.bands import plain_columns, value_label
from shrinkboost.explain.checking import central_line
from shrinkboost.explain.contributions import contributions
from shrinkboost.explain.dependence import output_names
from shrinkboost.losses import links
from shrinkboost.model.base import Model
from shrinkboost.model.checks import figure

_BAR = 32  # characters


class Step(NamedTuple):
    name: str
    value: str
    contribution: float


@dataclass(frozen=True)
class Breakdown:
    """`base` plus the steps is the score. Under a log link, the exponential of each is a factor. Print it for a table.

    `subject` says what `prediction` is; a regressor's includes the exposure.
    """

    link: str
    base: float
    steps: tuple[Step, ...]
    exposure: float | None
    subject: str
    prediction: float
    output: int = 0  # its place among several classes or quantiles

    @property
    def running(self) -> list[float]:
        """The score before each step, and after the last."""
        return np.cumsum([self.base, *(step.contribution for step in self.steps)]).tolist()

    def _bars(self) -> list[str]:
        running = self.running
        places = np.rint(np.subtract(running, min(running)) / (np.ptp(running) or 1) * (_BAR - 1)).astype(int)
        return [
            " " * min(a, b) + ("+" if step.contribution > 0 else "-") * abs(b - a) or " " * a
            for a, b, step in zip(places, places[1:], self.steps, strict=False)
        ]

    def __repr__(self) -> str:
        running, factors = self.running, self.link == "log"
        lines = [["column", "value", "contribution", "score", "factor", "product", ""]]
        lines.append(["(base value)", "", "", figure(self.base, 5), "", figure(np.exp(self.base * factors), 5), ""])
        for (name, value, part), score, bar in zip(self.steps, running[1:], self._bars(), strict=True):
            product = f"x {np.exp(part * factors):.4f}", figure(np.exp(score * factors), 5)
            lines.append([name, value, "+" * (part > 0) + figure(part), figure(score, 5), *product, bar])
        if factors and self.exposure is not None:
            lines.append(["(exposure)", "", "", "", f"x {self.exposure:.4f}", figure(self.prediction, 5), ""])
        shown = [[_printable(cell) for cell in (line if factors else [*line[:4], line[6]])] for line in lines]
        widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
        pads = [str.ljust] * 2 + [str.rjust] * (len(widths) - 3) + [str.ljust]
        aligned = ("  ".join(map(operator.call, pads, line, widths, strict=True)).rstrip() for line in shown)
        times = "" if self.exposure is None else f", for an exposure of {figure(self.exposure)}"
        return "\n".join([*aligned, f"{_printable(self.subject)}: {self.prediction:,.6g}{times}"])


def _printable(text: str) -> str:
    """A cell's control characters must not reach a terminal."""
    return text if text.isprintable() else repr(text)


def row_of(table: Table, row: int) -> Table:
    """So that what is wrong or strange in other rows plays no part. `row` counts as the table's messages do."""
    if not (isinstance(row, int | np.integer) and table.first_row <= row < table.first_row + table.rows):
        rows = counted(table.first_row + table.rows, "row")
        raise DataError(f"There is no row {row!r}: the data has {rows}, counted from 0.")
    own = slice(row - table.first_row, row - table.first_row + 1)
    matrix = None if table.matrix is None else table.matrix[own]
    return replace(table, rows=1, column=lambda i: table.column(i).take(own), matrix=matrix, first_row=row)


def _chosen_output(model: Model, predicted: Any, output: Any) -> int:
    names = output_names(model)
    if output is None:
        return 0 if not names else central_line(model.task.loss) if model.task.classes is None else predicted.argmax()
    if model.task.loss.link == links.LOGIT:
        raise SettingError("Of two classes, the second is explained: the first's contributions are the opposite.")
    if level_name(output) not in names:
        hint = suggestion("", names) if names else "It has one, so leave that out."
        raise SettingError(f"The model has no output {output!r}. {hint}")
    return names.index(level_name(output))


def break_down(model: Model, row: Table, output: Any = None, most: int = 15) -> Breakdown:
    """`output` is a class or a quantile: by default the likeliest, or the most central."""
    rows = model.read(row)
    task, values = model.task, contributions(model, rows)[0]
    predicted = model.predictions(values.sum(axis=0)[:, None], rows.exposure).ravel()
    line, names = _chosen_output(model, predicted, output), output_names(model)
    parts, offset = values[:-1, line], 0.0 if rows.offset is None else float(rows.offset[0])
    order = np.argsort(-np.abs(parts), kind="stable")
    shown, rest = np.split(order, [most if len(order) > most + 1 else len(order)])
    cells = plain_columns(rows.cells, shown.tolist())
    steps = [] if rows.offset is None else [Step(f"(offset) {task.schema.offset}", figure(offset), offset)]
    for index in shown.tolist():
        column = task.schema.columns[index]
        label = value_label(column, float(cells[index][0]), 6) if index in cells else "(hashed)"
        steps.append(Step(column.name, label, float(parts[index])))
    if len(rest):
        steps.append(Step(f"({len(rest):,} other columns)", "", float(parts[rest].sum())))
    if task.classes is None:
        subject = f"Quantile {names[line]}" if names else "Prediction"
    else:
        subject = f"Probability of {names[line] if names else level_name(task.classes[-1])}"
    if task.loss.name == "hinge":  # it has no probabilities
        subject, predicted = subject.replace("Probability", "Margin"), values.sum(axis=0)
    exposure = None if rows.exposure is None else float(rows.exposure[0])
    base, result = float(values[-1, line]) - offset, float(predicted[line if names else -1])
    return Breakdown(task.loss.link.name, base, tuple(steps), exposure, subject, result, int(line))
