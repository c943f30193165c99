"""Small batches of a plain array, checked at once and learnt from later, together.

A call costs as much as a thousand rows do, and the model does not depend on how the rows were cut into calls.
"""

import math
from typing import Any

import numpy as np

from shrinkboost.data.cells import Cells
from shrinkboost.data.examples import Examples, Task
from shrinkboost.errors import DataError
from shrinkboost.losses.target import Target
from shrinkboost.sgd.batch import Batch
from shrinkboost.sgd.encoder import Encoder

_SMALL, _FULL = 1 << 15, 1 << 19  # bytes: of a batch that may wait, and of all that do


class Backlog:
    """It takes only what the stream would surely take: batches of the type and width of `like`, with sound targets."""

    def __init__(self, task: Task, like: np.ndarray) -> None:
        self._dtype, self._width, self._task = like.dtype, like.shape[1:], task
        classes = self._task.classes
        self._places = None if classes is None else {label: place for place, label in enumerate(classes.tolist())}
        self._cells, self.labels = bytearray(), list[Any]()

    def add(self, X: Any, y: Any, classes: Any) -> bool:
        """False if the batch must take the usual route."""
        if type(X) is not np.ndarray or X.dtype != self._dtype or X.shape[1:] != self._width or X.nbytes > _SMALL:
            return False
        if len(self._cells) >= _FULL or type(y) not in (np.ndarray, list):
            return False
        try:
            y = np.asarray(y)
            if y.shape != X.shape[:1] or y.dtype.kind not in "iufbUO":
                return False
            labels = y.tolist()
            if self._places is not None:
                sound = all(map(self._places.__contains__, labels if classes is None else labels + classes))
            elif sound := y.dtype.kind in "iuf" and math.isfinite(sum(labels)):
                self._task.loss.check_target(y, "", 0)
        except TypeError, ValueError, DataError:
            return False
        if sound:
            self._cells += X.tobytes()
            self.labels += labels
        return sound

    def encoded(self, encoder: Encoder) -> tuple[Encoder, Batch]:
        y = np.array(self.labels if self._places is None else [*map(self._places.get, self.labels)], np.float64)
        cells = Cells(len(y), {}, np.frombuffer(self._cells, self._dtype).reshape(len(y), -1))
        return encoder.encode(self._task, Examples(cells, Target(y), range(len(y))), True, False)

    def clear(self) -> None:
        self._cells, self.labels = bytearray(), []
