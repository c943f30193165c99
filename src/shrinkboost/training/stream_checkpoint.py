"""The file from which a streaming fit resumes.

It holds the learner, the place in the data, and a checksum of the rows read. A resumed fit reads and encodes those
rows again without learning from them, which rebuilds the encoder and the shuffle, and shows that the data are the same.
"""

import contextlib
import os
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from shrinkboost.errors import ModelFileError, SettingError
from shrinkboost.model import container
from shrinkboost.model.container import Contents
from shrinkboost.model.nesting import nested, part
from shrinkboost.settings.stream import StreamSettings
from shrinkboost.sgd.batch import Batch

_WRITING_SHARE = 0.1  # of a fit's time, at most
_KIND = "stream checkpoint"


class Checkpoint:
    """With no path, it does nothing. `rows` is how many had been read when the file was written; 0 if there is none."""

    def __init__(self, settings: StreamSettings) -> None:
        self.path, self._every = settings.checkpoint, settings.checkpoint_every
        self._settings = settings.storable("threshold")
        self.seed, self.rows, self._read, self._checksum, self._due = settings.seed(), 0, 0, 0, 0.0
        if self.path is None:
            return
        if not Path(self.path).absolute().parent.is_dir():
            raise SettingError(f"The folder of the checkpoint {self.path} does not exist. Make it, or name another.")
        if os.path.exists(self.path):
            with container.reading(self.path) as contents:
                header = contents.header
                if header.get("kind") != _KIND:
                    raise ModelFileError(f"{self.path} is not a stream's checkpoint. Name a file of its own.")
                self.seed, self.rows, self._expected = int(header["seed"]), int(header["rows"]), header["checksum"]
                container.require(self.seed >= 0, "its seed is negative")
                if header["settings"] != self._settings:
                    raise self.foreign("settings")

    def foreign(self, what: str) -> ModelFileError:
        return ModelFileError(f"The checkpoint {self.path} was made with other {what}. Delete it to start again.")

    def note(self, batch: Batch, counts: bool = True) -> None:
        """Take the rows into the checksum."""
        if self.path is not None:
            self._read += len(batch) * counts
            for array in batch.arrays().values():
                self._checksum = zlib.crc32(np.ascontiguousarray(array).reshape(-1).data, self._checksum)

    @property
    def behind(self) -> bool:
        """Whether the rows read so far fall short of the file's place."""
        return self._read < self.rows

    @contextlib.contextmanager
    def resuming(self) -> Iterator[Contents]:
        assert self.path is not None
        if (self._read, self._checksum) != (self.rows, self._expected):
            raise self.foreign("data")
        with container.reading(self.path) as contents:
            yield part(contents, "state")

    def write(self, state: Callable[[], Contents], now: bool = False) -> None:
        """Only if it is time, or `now`."""
        if self.path is None or not (now or time.monotonic() >= self._due):
            return
        began = time.monotonic()
        header = {"kind": _KIND, "settings": self._settings, "seed": self.seed}
        header |= {"rows": self._read, "checksum": self._checksum}
        container.write(self.path, nested(Contents(header, {}), state=state()))
        took = time.monotonic() - began
        self._due = began + (max(self._every, took / _WRITING_SHARE) if self._every else 0)
