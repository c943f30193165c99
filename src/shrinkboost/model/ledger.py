"""A model's arithmetic for one row, in the open. It runs through the code that predicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.binning import empty_codes
from shrinkboost.errors import DataError, SettingError
from shrinkboost.machine.team import ALONE
from shrinkboost.model.base import Rows
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.forest import Forest, Round, Term
from shrinkboost.model.tables import aligned, html_rows
from shrinkboost.model.tree import NO_CUT, NODE, Tree

_SHOWN = 12  # rounds printed from each end


def _running_scores(start: NDArray, forest: Forest, codes: NDArray) -> NDArray:
    """One row's scores before any round and after each: (rounds + 1, outputs)."""
    scores = start.astype(np.float64).reshape(-1, 1)
    return np.array([start, *(scores[:, 0].copy() for _ in forest.add_by_round(scores, codes, 1))])


def staged_sum(start: float, outputs: Sequence[float], learning_rate: float = 1.0, steps: Any = 1.0) -> NDArray:
    """The start, and then the score after each tree: start + rate * sum(step * output).

    The rate scales every tree and never the start. It may be 0 here, and may be a list with a rate for each tree.

    >>> staged_sum(12, [4, -2, 3], learning_rate=0.25)
    array([12.  , 13.  , 12.5 , 13.25])
    """
    try:
        lines = np.array(np.broadcast_arrays(np.asarray(outputs), learning_rate, steps), np.float64)
        (values, rates, steps), first = lines, np.array([start], np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(
            "staged_sum takes a number, a list of outputs, and one rate and step or one for each."
        ) from error
    if lines.ndim != 2 or first.ndim != 1 or not (np.isfinite(lines).all() and np.isfinite(first).all()):
        raise DataError("staged_sum takes a finite start and a flat list of finite outputs.")
    if not np.all((np.asarray(learning_rate) >= 0) & (np.asarray(learning_rate) <= 1)):
        raise SettingError(f"learning_rate must be from 0 to 1; it is {learning_rate!r}.")
    leaf = np.zeros(1, NODE)
    leaf["cut"] = NO_CUT
    trees = (Tree(leaf, 0, np.array([[value]]), np.ones(1)) for value in values)
    forest = Forest.of([Round(rate, [Term(tree, step)]) for rate, tree, step in zip(rates, trees, steps, strict=True)])
    return _running_scores(first, forest, empty_codes(1, 1))[:, 0]


class Entry(NamedTuple):
    """score = the previous score + rate * step * output. With several outputs, `output` and `score` are arrays."""

    round: int
    output: Any
    step: float
    rate: float
    score: Any


@dataclass(frozen=True, eq=False)
class Ledger:
    """score = start + offset + the rounds + balance. Iterating gives an `Entry` for each round.

    Where a round averages several folds' trees, its step is the mean of theirs, and its output is the mean of
    their outputs, weighted by step.
    """

    start: Any
    offset: float
    rounds: tuple[Entry, ...]
    balance: float
    score: Any
    exposure: float | None
    prediction: Any

    def __iter__(self) -> Any:
        return iter(self.rounds)

    def __len__(self) -> int:
        return len(self.rounds)

    def text_table(self, shown: int | None = _SHOWN) -> list[list[str]]:
        """The headings and the lines, with only `shown` rounds from each end."""

        def text(value: Any) -> str:
            return " ".join(f"{each:.6g}" for each in np.ravel(value))

        rounds = [[str(entry.round), *map(text, entry[1:])] for entry in self.rounds]
        if shown is not None and len(rounds) > 2 * shown + 1:
            rounds[shown:-shown] = [["..."] * 5]
        before = [["start", "", "", "", text(self.start)]]
        before += [["offset", text(self.offset), "", "", text(self.start + self.offset)]] if self.offset else []
        after = [["balance", text(self.balance), "", "", text(self.score)]] if self.balance else []
        after += [] if self.exposure is None else [["exposure", text(self.exposure), "", "", ""]]
        last = ["prediction", "", "", "", text(self.prediction)]
        return [["round", "tree output", "step", "rate", "score"], *before, *rounds, *after, last]

    def __repr__(self) -> str:
        return aligned(self.text_table())

    def _repr_html_(self) -> str:
        return f"<table>{html_rows(self.text_table())}</table>"


def one_row(row: Any) -> Any:
    """A table of one row, from a mapping, a pandas Series or a flat list. A table passes through."""
    if isinstance(row, Mapping) or nw.dependencies.is_pandas_series(row):
        return {name: value if np.ndim(value) else [value] for name, value in row.items()}
    if isinstance(row, list | tuple | np.ndarray) and np.ndim(np.array(row, object)) == 1:
        return row[None] if isinstance(row, np.ndarray) else [row]
    return row


def ledger_of(model: BoostedModel, row: Any) -> Ledger:
    """`row` is as `one_row` takes it, or already read."""
    cells, offsets, exposures = row if isinstance(row, Rows) else model.read(one_row(row))
    if cells.rows != 1:
        raise DataError(f"A ledger is for one row, and this has {cells.rows:,}. Pass a single row.")
    forest, codes, offset = model.forest, model.codes(cells), 0.0 if offsets is None else float(offsets[0])
    running, trees, plain = _running_scores(model.start, forest, codes), forest.trees, len(model.start) == 1
    shares = trees["step"] * trees["weight"] * trees["outputs"] / len(model.start)
    entries = []
    for number, step in enumerate(np.bincount(trees["round"], shares, len(forest.rates)).tolist()):
        added, rate = np.zeros((len(model.start), 1)), float(forest.rates[number])
        forest.add_to(added, codes, 1, ALONE, trees=slice(*forest.round_starts[number : number + 2]))
        output, score = added[:, 0] / (rate * step or 1.0), running[number + 1] + offset
        entries.append(
            Entry(number + 1, float(output[0]) if plain else output, step, rate, float(score[0]) if plain else score)
        )
    final = running[-1] + model.balance + offset
    prediction = model.predictions(final.reshape(-1, 1), exposures)[0]
    start, score = (float(each[0]) if plain else each for each in (model.start, final))
    exposure = None if exposures is None else float(exposures[0])
    return Ledger(start, offset, tuple(entries), model.balance, score, exposure, prediction)
