"""Checks on what a command is about to write, made before its work."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline_lib.core.errors import BowtieError, warn

PathLike = str | os.PathLike[str]


def require_writable(folder: Path) -> None:
    """The folder need not exist yet, and is not made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise BowtieError(f"Cannot write in {nearest} ({error.strerror}); name another place") from error


def require_free(path: Path, overwrite: bool, suffixes: tuple[str, ...]) -> None:
    """Only a file with one of these `suffixes` is ever replaced, which keeps a slip from costing a photo or a model."""
    if path.is_dir() or (path.exists() and path.suffix.lower() not in suffixes):
        raise BowtieError(f"{path} exists and is no {suffixes[0]} file; name a new file")
    if path.exists() and not overwrite:
        raise BowtieError(f"{path} already exists; name a new file, or replace it with --force (overwrite=True)")
    require_writable(path.parent)


@contextmanager
def locked(model: Path) -> Iterator[None]:
    """One change to a model at a time. A second waits, and then starts from the first one's result."""
    model = model.resolve()
    require_writable(model.parent)
    lock = FileLock(model.with_name(f".{model.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        warn(f"Waiting for another command that is changing {model}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
