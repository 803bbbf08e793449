"""What every stage shares: validated parameters, its folders, and outputs that appear whole or not at all."""

import errno
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from pipeline_lib.errors import BowtieError
from pipeline_lib.params import Params, load_params

DATA = Path("data")
RUNNING = DATA / ".running"
_SKIPPED = "skipped.txt"


def lasting(name: str) -> Path:
    """A folder that outlives a queued experiment's temporary workspace, and that DVC never wipes."""
    return Path(os.environ.get("DVC_ROOT", "."), DATA, f".{name}")


@dataclass
class Stage:
    name: str
    params: Params
    out: Path
    """Becomes data/<name> when the stage has succeeded."""

    def input(self, name: str) -> Path:
        """The output folder of an earlier stage."""
        if not (DATA / name).is_dir():
            raise BowtieError(f"{DATA / name} is missing; run `dvc repro {self.name}`, which builds it first")
        return DATA / name

    def skip(self, reason: str) -> None:
        """Finish with nothing to give, and leave the reason for the stages that follow."""
        print(f"{self.name} has nothing to give: {reason}")
        (self.out / _SKIPPED).write_text(reason)

    def why_skipped(self, name: str) -> str | None:
        path = self.input(name) / _SKIPPED
        return path.read_text() if path.exists() else None

    @cached_property
    def checkpoints(self) -> Path:
        """A folder named after the content of everything that dvc.yaml declares for this stage.

        Read it before any long work, so that it names the code that is running and not a later edit.
        """
        declared = yaml.safe_load(Path("dvc.yaml").read_bytes())["stages"][self.name]
        digest = hashlib.sha256()
        values = self.params.model_dump()
        for key in declared["params"]:
            path = key.replace("${budget}", values["budget"]).split(".")
            digest.update(repr(reduce(lambda section, name: section[name], path, values)).encode())
        for dependency in map(Path, declared["deps"]):
            for file in sorted(dependency.iterdir()) if dependency.is_dir() else [dependency]:
                with file.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
        return lasting("checkpoints") / f"{self.name}-{digest.hexdigest()[:16]}"


def execute(name: str, main: Callable[[Stage], None]) -> None:
    """Run a stage in the current folder."""
    params = load_params(Path("params.yaml"))
    final, work = DATA / name, RUNNING
    if Path(params.model_dump()["data_root"]).resolve().is_relative_to(final.resolve()):
        raise BowtieError(f"data_root is inside {final}, which this stage replaces; move your data elsewhere")
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / f"{name}.lock").acquire(blocking=False)
    except Timeout:
        raise BowtieError(f"`python -m stages.{name}` is still running here; wait for it or stop it") from None

    with lock:
        stage = Stage(name, params, work / name)
        shutil.rmtree(stage.out, ignore_errors=True)
        stage.out.mkdir()
        main(stage)
        _discard(final, work / f"{name}.old")
        stage.out.rename(final)
        if "checkpoints" in vars(stage):
            shutil.rmtree(stage.checkpoints, ignore_errors=True)


def _discard(folder: Path, aside: Path) -> None:
    """Remove a folder, such that a kill cannot leave half of it under its own name."""
    shutil.rmtree(aside, ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(aside))


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Report a user's error without a traceback."""
    try:
        yield
    except BowtieError as error:
        sys.exit(f"{name}: {error}")
    except OSError as error:
        if os.strerror(errno.ENOSPC) not in str(error):  # safetensors and Arrow give the text, but not the number
            raise
        sys.exit(f"{name}: the disk is full ({error}). Free some space and run it again.")


def run(main: Callable[[Stage], None]) -> None:
    """Run the stage that is named after the file of `main`."""
    name = Path(main.__code__.co_filename).stem
    with explained(name):
        execute(name, main)
