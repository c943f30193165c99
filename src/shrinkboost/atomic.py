"""Writes that either finish or leave the old file as it was, and where scratch files go."""

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new file beside `path`, which takes its place if the block ends without an error."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}.{target.name[-50:]}")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        if target.exists():
            with contextlib.suppress(PermissionError):  # some file systems keep no modes
                shutil.copymode(target, draft)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename not in (None, os.fspath(draft)):  # it is about another file, such as an input
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def scratch_folder() -> str:
    """For files as large as the data. By default /var/tmp, since on many systems /tmp is itself kept in memory."""
    return "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK) else tempfile.gettempdir()


def discard(path: str | os.PathLike[str] | None) -> None:
    """Remove a checkpoint, if there is one, once the finished model is safe."""
    if path is not None:
        Path(path).unlink(missing_ok=True)
