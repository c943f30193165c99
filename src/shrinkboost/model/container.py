"""The file that holds a model or a checkpoint: named arrays, a JSON header and a checksum. It runs no code."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import DTypeLike, NDArray

from shrinkboost.atomic import replacing
from shrinkboost.errors import ModelFileError

FORMAT_VERSION = 1
_VERSION, _HEADER, _CHECKSUM = "shrinkboost", "header", "sha256"


def require(condition: Any, otherwise: str) -> None:
    """A check of loaded contents. Kernels test no bounds, so whatever they index by must pass one."""
    if not condition:
        raise ValueError(otherwise)


@dataclass(frozen=True)
class Contents:
    header: dict[str, Any]
    arrays: dict[str, NDArray]

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> NDArray:
        """An array that must have this type and shape. None allows any length, and floats must be finite."""
        found = self.arrays[name]
        fits = len(shape) == found.ndim and all(
            want in (None, got) for want, got in zip(shape, found.shape, strict=True)
        )
        require(fits and found.dtype == dtype, f"{name} has the wrong type or size")
        require(found.dtype.kind != "f" or np.isfinite(found).all(), f"{name} is not finite")
        return np.require(found, requirements=["C", "W", "A"])

    def records(self, name: str, dtype: np.dtype) -> NDArray:
        """The inverse of `by_field`."""
        names = dtype.names or ()
        records = np.zeros(len(self.arrays[f"{name}.{names[0]}"]), dtype)
        for field in names:
            records[field] = self.array(f"{name}.{field}", dtype[field], len(records))
        return records


def by_field(name: str, records: NDArray) -> dict[str, NDArray]:
    return {f"{name}.{field}": records[field] for field in records.dtype.names or ()}


def _checksum(arrays: Mapping[str, NDArray]) -> NDArray:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.data)
    return np.frombuffer(digest.digest(), np.uint8)


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in contents.arrays.items()}
    arrays[_HEADER] = np.frombuffer(json.dumps(contents.header).encode(), np.uint8)
    arrays[_CHECKSUM] = _checksum(arrays)
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, {_VERSION: str(FORMAT_VERSION)}))


@contextlib.contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Contents]:
    """The file's contents. Any fault found in them within the block becomes a `ModelFileError`."""
    with open(path, "rb"):  # the usual error for a file that is absent or forbidden
        pass
    try:
        with safetensors.safe_open(path, "numpy") as file:
            version = int((file.metadata() or {}).get(_VERSION, 0))
            if version < 1:
                raise ModelFileError(f"{path} is not in shrinkboost's format. Give a file that save() wrote.")
            if version > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} is in format {version}, newer than {FORMAT_VERSION}. Upgrade shrinkboost."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        require(np.array_equal(arrays.pop(_CHECKSUM), _checksum(arrays)), "its checksum differs")
        yield Contents(json.loads(arrays.pop(_HEADER).tobytes()), arrays)
    except ModelFileError:
        raise
    except (
        safetensors.SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise ModelFileError(
            f"{path} is damaged, incomplete or not in shrinkboost's format ({error}). Restore it, or fit again."
        ) from error
