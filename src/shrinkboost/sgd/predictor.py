"""Predictions between one batch and the next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import Cells
from shrinkboost.model.base import Model
from shrinkboost.model.linear import LinearModel
from shrinkboost.sgd.encoder import Encoder
from shrinkboost.sgd.learner import Learner

_DEARER = 8  # a weight looked up by itself, against one in a pass over them all


@dataclass(frozen=True, eq=False)
class Predictor(Model):
    """It gives what the stream's model would, but works out no more of that model than the rows need.

    `learner` is settled, and must not learn while this is in use.
    """

    encoder: Encoder
    learner: Learner

    @cached_property
    def linear(self) -> LinearModel:
        """With no settings and no evidence."""
        fields = self.encoder.model_fields(self.learner)
        return LinearModel(self.task, {}, **fields, learning_rate=self.learner.rate, rows_seen=self.learner.rows)

    def cell_scores(self, cells: Cells, n_jobs: int | None = None, quiet: bool = False) -> NDArray:
        matrix = cells.matrix
        few = cells.sparse and not cells.columns and _DEARER * matrix.nnz < matrix.shape[1]
        if not few or "linear" in vars(self) or not np.isfinite(matrix.data).all():
            return self.linear.cell_scores(cells, n_jobs, quiet)
        weights, intercept = self.learner.weights_of(matrix.indices)
        parts = matrix.data, np.arange(len(weights), dtype=matrix.indptr.dtype), matrix.indptr
        by_entry = type(matrix)(parts, shape=(cells.rows, len(weights)))
        return np.ascontiguousarray((by_entry @ weights + intercept).T)
