"""Predictions between one batch and the next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import Cells
from shrinkboost.model.base import Model
from shrinkboost.model.linear import LinearModel, is_few_numbers, plain_scores
from shrinkboost.sgd.encoder import Encoder
from shrinkboost.sgd.learner import Learner

_DEARER = 8  # a weight looked up by itself, against one in a pass over them all


@dataclass(frozen=True, eq=False)
class Predictor(Model):
    """It gives what the stream's model would, but works out no more of that model than the rows need.

    `learner` has caught up, and must not learn while this is in use.
    """

    encoder: Encoder
    learner: Learner

    @cached_property
    def linear(self) -> LinearModel:
        """With no settings and no evidence."""
        learner = self.learner.settled()
        fields = self.encoder.model_fields(learner)
        return LinearModel(self.task, {}, **fields, learning_rate=learner.rate, rows_seen=learner.rows)

    @cached_property
    def _number_weights(self) -> tuple[NDArray, NDArray]:
        return self.learner.weights_of(slice(self.encoder.numbers))

    def cell_scores(self, cells: Cells, n_jobs: int | None = None, quiet: bool = False) -> NDArray:
        matrix, scores = cells.given, None
        if is_few_numbers(cells):
            scores = plain_scores(matrix, *self._number_weights)
        elif cells.sparse and not cells.columns and _DEARER * matrix.nnz < matrix.shape[1]:
            weights, intercept = self.learner.weights_of(matrix.indices)
            parts = matrix.data, np.arange(len(weights), dtype=matrix.indptr.dtype), matrix.indptr
            scores = plain_scores(type(matrix)(parts, shape=(cells.rows, len(weights))), weights, intercept)
        return self.linear.cell_scores(cells, n_jobs, quiet) if scores is None else scores
