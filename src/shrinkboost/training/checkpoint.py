"""The file from which a boosted fit resumes: its journal, and checksums of its rows and settings."""

import contextlib
import os
import time
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.boosting.booster import Booster
from shrinkboost.boosting.journal import Diverged, Journal, Record
from shrinkboost.data.cells import Cells
from shrinkboost.errors import ModelFileError, SettingError
from shrinkboost.machine.exact import derive_seed, draws
from shrinkboost.model import container
from shrinkboost.model.base import describe_task
from shrinkboost.model.container import Contents, require
from shrinkboost.model.forest import Forest
from shrinkboost.model.forest_format import forest_arrays, read_forest
from shrinkboost.settings.boost import BoostSettings
from shrinkboost.training.source import Part, Source

_KIND = "boosting checkpoint"
_EVERY, _WRITING_SHARE = 1.0, 0.05  # seconds between writes, unless they would take more of the time than this
_WORD, _ALL = 1 << 64, slice(None)


def _columns(cells: Cells) -> Iterator[tuple[Any, NDArray, NDArray | slice]]:
    """Each column's index, values and their rows. A sparse matrix's zeros are left out."""
    yield from ((index, values, _ALL) for index, values in cells.columns.items())
    if cells.sparse:
        matrix = cells.matrix.tocsc()
        matrix.sum_duplicates()
        for index in set(np.flatnonzero(np.diff(matrix.indptr)).tolist()) - cells.columns.keys():
            own = slice(*matrix.indptr[index : index + 2])
            yield index, matrix.data[own], matrix.indices[own]
    elif cells.matrix is not None:
        yield from ((index, values, _ALL) for index, values in enumerate(cells.matrix.T) if index not in cells.columns)


def _row_checksum(part: Part, first_rows: Sequence[int]) -> int:
    """Each value counts by its row's number and its column, so parts add up to the same however rows are divided."""
    examples = part.examples
    factors = draws(np.arange(*first_rows[part.number : part.number + 2]), 0).astype(np.uint64) * 2 + 1

    def add(name: object, values: NDArray, rows: NDArray | slice) -> int:
        bits = np.where(np.isnan(values), np.nan, values + np.float64(0)).view(np.uint64)
        return int((bits ^ bits >> 32) @ factors[rows]) * (2 * derive_seed(name) + 1)

    named = vars(examples.target) | {"groups": examples.groups, "time": examples.time}
    others = ((name, values, _ALL) for name, values in named.items() if values is not None)
    return sum(starmap(add, chain(_columns(examples.cells), others)))


def _checksum(source: Source) -> list[int]:
    task = describe_task(source.task)
    columns = task["schema"].get("columns")
    words = repr([columns, task["classes"]]).encode(errors="replace")
    return [source.count, zlib.crc32(words), source.parts.total(_row_checksum, source.first_rows) % _WORD]


def _arrays(record: Record) -> dict[str, NDArray]:
    """A round that was cut short is left out."""
    count = len(record.rounds) + 1
    losses = {
        "training": np.array(record.training_losses[:count]),
        "held_out": np.array(record.held_out_losses[:count]),
    }
    return forest_arrays(Forest.of(record.rounds)) | losses


class Checkpoint(Journal):
    """`seed` is the file's, if there is one."""

    def __init__(self, path: str | os.PathLike[str], settings: BoostSettings) -> None:
        self._path, self.seed = path, settings.seed()
        self._header: dict[str, Any] = {"kind": _KIND, "settings": settings.storable("threshold", "time_limit")}
        self._runs: dict[str, dict[str, Any]] = {}  # each one's rounds and seconds
        self._arrays: dict[str, dict[str, NDArray]] = {}  # by run and booster
        self._unwritten: dict[str, list[Record]] = {}
        self._due, self._outputs, self._replayed = 0.0, 1, ("", 0.0)  # the last run read, and its seconds
        if not Path(path).absolute().parent.is_dir():
            raise SettingError(f"The folder of the checkpoint {path} does not exist. Make it, or name another.")
        if os.path.exists(path):
            self._read()

    def _read(self) -> None:
        with container.reading(self._path) as contents:
            header = contents.header
            if header.get("kind") != _KIND:
                raise ModelFileError(f"{self._path} is not a boosted fit's checkpoint. Name a file of its own.")
            if header["settings"] != self._header["settings"]:
                raise self._foreign("settings")
            self.seed, self._header["data"] = int(header["seed"]), header["data"]
            for key, run in header["runs"].items():
                self._runs[key] = {"rounds": int(run["rounds"]), "seconds": float(run["seconds"])}
            for name, array in contents.arrays.items():
                booster, own_name = name.split(":")
                self._arrays.setdefault(booster, {})[own_name] = array

    def _foreign(self, what: str) -> ModelFileError:
        return ModelFileError(f"The checkpoint {self._path} was made with other {what}. Delete it to start again.")

    @contextlib.contextmanager
    def keeping(self, source: Source, validation: Source | None) -> Iterator[None]:
        """Refuse other rows than the file's. However the block ends, the file is then up to date."""
        checksums, self._outputs = [_checksum(each) for each in (source, validation) if each], source.task.loss.outputs
        if self._header.setdefault("data", checksums) != checksums:
            raise self._foreign("data")
        try:
            yield
        except Diverged:
            self._unwritten.clear()
            raise self._foreign("settings, or by another version of shrinkboost") from None
        finally:
            self._write()

    def records(self, key: str, features: Sequence[int]) -> list[Record]:
        if key in self._unwritten:
            return self._unwritten[key]
        try:
            found = [self._arrays[f"{key}.{place}"] for place in range(len(features))] if key in self._runs else []
            return [self._record(Contents({}, arrays), count) for arrays, count in zip(found, features, strict=False)]
        except (ValueError, LookupError, TypeError) as error:
            raise ModelFileError(f"The checkpoint {self._path} is damaged ({error}). Delete it.") from error

    def _record(self, contents: Contents, features: int) -> Record:
        rounds = list(read_forest(contents, features, self._outputs).rounds())
        held_out = contents.array("held_out", np.float64, None).tolist()
        require(len(held_out) in (0, len(rounds) + 1), "its losses are miscounted")
        return Record(rounds, contents.array("training", np.float64, len(rounds) + 1).tolist(), held_out)

    def note(self, key: str, boosters: Sequence[Booster], seconds: float) -> float:
        rounds, run = len(boosters[0].rounds), self._runs.get(key, {"rounds": 0})
        if rounds <= run["rounds"]:
            self._replayed = key, run["seconds"] * rounds / run["rounds"]
            return seconds + self._replayed[1]
        seconds += self._replayed[1] if self._replayed[0] == key else 0.0
        self._unwritten[key] = [Record(each.rounds, each.training_losses, each.held_out_losses) for each in boosters]
        self._runs[key] = {"rounds": rounds, "seconds": seconds}
        if time.monotonic() >= self._due:
            self._write()
        return seconds

    def _write(self) -> None:
        if not self._unwritten:
            return
        began = time.monotonic()
        for key, records in self._unwritten.items():
            self._arrays |= {f"{key}.{place}": _arrays(record) for place, record in enumerate(records)}
        self._unwritten = {}
        arrays = {f"{booster}:{name}": each for booster, own in self._arrays.items() for name, each in own.items()}
        container.write(self._path, Contents(self._header | {"seed": self.seed, "runs": self._runs}, arrays))
        self._due = began + max(_EVERY, (time.monotonic() - began) / _WRITING_SHARE)
