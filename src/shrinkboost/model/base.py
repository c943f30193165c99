"""What every fitted model does: read rows by its schema, score them, and turn scores into predictions."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import Cells
from shrinkboost.data.examples import MAX_CLASSES, Given, Task
from shrinkboost.data.files.source import as_file, opened
from shrinkboost.data.schema import Schema
from shrinkboost.data.table import as_table
from shrinkboost.data.unfamiliar import warning_once
from shrinkboost.data.values import FLOATS
from shrinkboost.losses import links
from shrinkboost.losses.catalogue import describe_loss, restore_loss
from shrinkboost.losses.target import Target
from shrinkboost.model.container import Contents, require
from shrinkboost.model.evidence import Evidence


class Rows(NamedTuple):
    """Rows to predict."""

    cells: Cells
    offset: NDArray | None
    exposure: NDArray | None


@dataclass(frozen=True, eq=False)
class Model:
    """`settings` are the estimator's parameters, as `Settings.storable` gives them.

    `evidence` is from held-out rows, if the fit had any. It describes this very model, so more training drops it.
    """

    task: Task
    settings: dict[str, Any]
    evidence: Evidence | None = field(default=None, kw_only=True)

    kind: ClassVar[str]

    def cell_scores(self, cells: Cells, n_jobs: int | None = None, quiet: bool = False) -> NDArray:
        """New scores, (outputs, rows), before any offset. Unless `quiet`, warn of values that the fit never met."""
        raise NotImplementedError

    def contents(self) -> Contents:
        """What a file must hold besides the task and the settings."""
        raise NotImplementedError

    @classmethod
    def from_contents(cls, task: Task, settings: dict[str, Any], contents: Contents) -> Self:
        raise NotImplementedError

    @property
    def threshold(self) -> float:
        return float(self.settings.get("threshold", 0.5))

    def read(self, X: Any) -> Rows:
        schema = self.task.schema
        if type(X) is np.ndarray and X.shape[1:] == schema.plain_shape and X.dtype in FLOATS:
            return Rows(Cells(len(X), {}, X), None, None)
        positions = schema.locate(table := as_table(X, schema))
        offset, exposure = schema.special("offset", table, positions), schema.special("exposure", table, positions)
        return Rows(schema.read(table, positions), offset, exposure)

    def scores(self, cells: Cells, offset: NDArray | None, n_jobs: int | None = None) -> NDArray:
        scores = self.cell_scores(cells, n_jobs)
        return scores if offset is None else scores + offset

    def predictions(self, scores: NDArray, exposure: NDArray | None = None) -> NDArray:
        """A regressor's values, with a column for each quantile if there are several; or class probabilities."""
        loss, classes = self.task.loss, self.task.classes
        values = loss.link.predict(scores)
        if classes is not None:
            return values.T if len(classes) > 1 else np.ones((scores.shape[1], 1))
        if exposure is not None:
            values = values * exposure
        return values[0] if len(values) == 1 else np.sort(values.T)

    def predict(self, X: Any, n_jobs: int | None = None) -> NDArray:
        if not isinstance(X, np.ndarray) and (file := as_file(opened(X, (), n_jobs))):
            with warning_once():
                return np.concatenate(
                    [self.predict(each, n_jobs) for each in file.batches_to_predict(self.task.schema)]
                )
        cells, offset, exposure = self.read(X)
        return self.predictions(self.scores(cells, offset, n_jobs), exposure)

    def labels(self, probabilities: NDArray, threshold: float) -> NDArray:
        assert self.task.classes is not None
        return self.task.classes.take(chosen_classes(probabilities, threshold))

    def scored(self, given: Given, n_jobs: int | None = None) -> tuple[Target, NDArray]:
        """The rows that count, and their scores: what the loss takes."""
        examples = self.task.examples(given)
        scores = self.scores(examples.cells, examples.target.offset, n_jobs)
        return examples.target, np.sort(scores, axis=0) if self.task.classes is None and len(scores) > 1 else scores


def chosen_classes(probabilities: NDArray, threshold: float) -> NDArray[np.intp]:
    """Each row's place among the classes."""
    two = probabilities.shape[1] == 2
    return (probabilities[:, 1] > threshold).astype(np.intp) if two else probabilities.argmax(axis=1)


def describe_task(task: Task) -> dict[str, Any]:
    classes = None if task.classes is None else task.classes.tolist()
    return {"schema": task.schema.describe(), "loss": describe_loss(task.loss), "classes": classes}


def restore_task(described: dict[str, Any]) -> Task:
    labels, classes = described["classes"], None
    if labels is not None:
        require(
            0 < len(labels) <= MAX_CLASSES and set(map(type, labels)) in ({str}, {int}, {float}, {bool}),
            "bad classes",
        )
        classes = np.array(labels, object if isinstance(labels[0], str) else None)
    loss = restore_loss(described["loss"], len(labels or ()))
    require((loss.link in (links.LOGIT, links.SOFTMAX)) == (labels is not None), "its link does not suit it")
    return Task(Schema.restore(described["schema"]), loss, classes)
