"""Writes that either finish or leave the old file as it was."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new file beside `path`, which takes its place if the block ends without an error."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
        yield target
        return
    draft = target.with_name(f".{secrets.token_hex(6)}.{target.name[-100:]}")
    try:
        draft.touch(target.stat().st_mode if target.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def discard(path: str | os.PathLike[str] | None) -> None:
    """Remove a checkpoint, if there is one, once the finished model is safe."""
    if path is not None:
        Path(path).unlink(missing_ok=True)
