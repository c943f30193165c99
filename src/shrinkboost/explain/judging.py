"""Which rows may judge a model, and the evidence that they give."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.examples import Examples, Given
from shrinkboost.errors import SettingError
from shrinkboost.explain.bands import plain_columns, sample
from shrinkboost.explain.checking import run_checks
from shrinkboost.explain.contributions import leading_columns
from shrinkboost.explain.intervals import calibrate
from shrinkboost.model.base import Model
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.checks import Checks
from shrinkboost.model.evidence import Evidence

TEST_ROWS = "a test set"
NO_HELD_OUT_ROWS = (
    "The fit held no rows out, and training rows cannot stand in for them. Fit with X_val and y_val, or pass rows that "
    "the fit never saw: X and y in Python, --test on the command line."
)
# A fit keeps little, to stay quick and small. Checks on rows that the user passes can afford more.
_KEPT_COLUMNS, _KEPT_LEVELS = 12, 24
_ASKED_COLUMNS, _ASKED_LEVELS = 200, 1000
_NOISE_COLUMNS, _CALIBRATION_ROWS = 32, 20_000
_MARKS, _HASHED_COLUMNS = 32, 8


def _row_hashes(model: Model, examples: Examples) -> NDArray[np.uint32]:
    """Of the outcome and a few columns, at the precision that every kind of model keeps."""
    cells, count = examples.cells, len(model.task.schema.columns)
    lines = [examples.target.y, *plain_columns(cells, range(0, count, -(-count // _HASHED_COLUMNS))).values()]
    if cells.sparse:  # not by `matrix != 0`, which first sorts the user's matrix in place
        matrix = cells.matrix
        lines.append(type(matrix)((matrix.data != 0, matrix.indices, matrix.indptr), matrix.shape) @ np.arange(count))
    hashes = np.zeros(len(examples), np.uint32)
    with np.errstate(over="ignore"):
        for line in lines:
            hashes ^= np.fmax(line.astype(np.float32), -np.inf).view(np.uint32)  # blanks vary in their bits
            hashes *= np.uint32(0x9E3779B1)
            hashes ^= hashes >> np.uint32(15)
    return hashes


def _marks(model: Model, examples: Examples) -> NDArray:
    hashes, counts = np.unique(_row_hashes(model, examples), return_counts=True)
    rarest = np.minimum(counts, 255).astype(np.uint8).argsort(kind="stable")[:_MARKS]
    return np.array([hashes[rarest], counts[rarest]], np.int64)


def _bears_marks(model: Model, examples: Examples, marks: NDArray) -> bool:
    """New rows may repeat old ones, but seldom just as often: at best 37% of the time, for each mark."""
    hashes = np.sort(_row_hashes(model, examples)).astype(np.int64)
    counts = hashes.searchsorted(marks[0], "right") - hashes.searchsorted(marks[0])
    return bool(np.mean(counts == marks[1]) >= 0.75)


def gather_evidence(model: Model, held_out: Examples, scores: NDArray, judged_on: str) -> Evidence:
    """`scores` include the offset, and come from trees or weights that never saw those rows."""
    columns, spread = leading_columns(model, held_out.cells, _NOISE_COLUMNS), None
    if model.task.classes is None:
        rows = sample(len(held_out), _CALIBRATION_ROWS)
        some = held_out if len(rows) == len(held_out) else held_out.take(rows)
        spread = calibrate(model, some, scores[:, rows], columns)
    checks = run_checks(model, held_out, scores, judged_on, columns[:_KEPT_COLUMNS], _KEPT_LEVELS)
    return Evidence(checks, spread, _marks(model, held_out))


def _has_training_loss(model: Model, examples: Examples, scores: NDArray) -> bool:
    """Whether the rows give the very losses that one sequence of trees recorded while it was fitted."""
    if not isinstance(model, BoostedModel) or not len(model.forest.rates):
        return False
    target, loss, recorded = examples.target, model.task.loss, model.history.training_loss
    try:
        before, after = (loss.mean_loss(target, each) for each in (target.scores(model.start), scores - model.balance))
    except SettingError:  # a custom loss that the file did not keep
        return False
    # Many-level categories score training rows apart from new ones, so only the first loss need match. That one
    # says too little of a classifier, since stratified test rows share it.
    same_start, same_end = np.isclose([before, after], recorded[[0, -1]], rtol=1e-8, atol=0)
    return bool(same_end or (same_start and model.task.classes is None and len(np.unique(target.y)) > 2))


@dataclass(frozen=True)
class Trial:
    """Rows with known outcomes, scored by the finished model."""

    model: Model
    examples: Examples
    scores: NDArray

    @classmethod
    def of(cls, model: Model, given: Given, n_jobs: int | None) -> Trial:
        given.require_rows("check")
        roles = model.task.schema.held_out_roles(model.settings.get("groups"), given.table.names)
        examples = model.task.examples(given, roles)
        return cls(model, examples, model.scores(examples.cells, examples.target.offset, n_jobs))

    @cached_property
    def seen_by_fit(self) -> bool:
        evidence = self.model.evidence
        if evidence is not None and _bears_marks(self.model, self.examples, evidence.marks):
            # Test rows that the saved checks were taken from are test rows still, unless others have joined them.
            return (evidence.checks.judged_on, evidence.checks.rows) != (TEST_ROWS, len(self.examples))
        return _has_training_loss(self.model, self.examples, self.scores)

    def checks(self) -> Checks | None:
        """The fit's own rows give way to what it kept of those it held out, which may be nothing."""
        if self.seen_by_fit:
            return saved_checks(self.model)
        columns = leading_columns(self.model, self.examples.cells, _ASKED_COLUMNS)
        return run_checks(self.model, self.examples, self.scores, TEST_ROWS, columns, _ASKED_LEVELS)

    def evidence(self) -> Evidence | None:
        if self.seen_by_fit:
            return self.model.evidence
        return gather_evidence(self.model, self.examples, self.scores, TEST_ROWS)


def saved_checks(model: Model) -> Checks | None:
    """At the model's present threshold, which may have been set since the fit."""
    checks = model.evidence.checks if model.evidence else None
    if checks is None or checks.classes is None:
        return checks
    return replace(checks, classes=replace(checks.classes, threshold=model.threshold))
