"""Small batches of a plain array, checked at once and learnt from later, together.

A call costs as much as a thousand rows do, and the model does not depend on how the rows were cut into calls.
"""

import math
from typing import Any

import numpy as np

from shrinkboost.data.examples import Given, Task
from shrinkboost.errors import DataError

_SMALL, _FULL = 1 << 15, 1 << 19  # bytes: of a batch that may wait, and of all that do


class Backlog:
    """It takes only what the stream would surely take: batches of the type and width of `like`, with sound targets."""

    def __init__(self, task: Task, like: np.ndarray) -> None:
        self._dtype, self._width, self._task = like.dtype, like.shape[1:], task
        self._classes = None if task.classes is None else frozenset(task.classes.tolist())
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
            if self._classes is not None:
                sound = self._classes.issuperset(labels if classes is None else labels + classes)
            elif sound := y.dtype.kind in "iuf" and math.isfinite(sum(labels)):
                self._task.loss.check_target(y, "", 0)
        except (TypeError, ValueError, DataError):
            return False
        if sound:
            self._cells += X.tobytes()
            self.labels += labels
        return sound

    def rows(self) -> Given:
        y = np.array(self.labels, np.float64 if self._task.classes is None else self._task.classes.dtype)
        return Given.gather(np.frombuffer(self._cells, self._dtype).reshape(-1, *self._width), y)

    def clear(self) -> None:
        self._cells, self.labels = bytearray(), []
