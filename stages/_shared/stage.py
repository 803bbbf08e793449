"""What every stage shares: its parameters, its folders, and outputs that appear whole or not at all."""

import errno
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml
from filelock import FileLock, Timeout

from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.params import Params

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
    fingerprint: str | None
    """If dvc.yaml says that the stage trains: a digest of its parameters, inputs and code as they were at its start."""

    @classmethod
    def open(cls, name: str, out: Path) -> Self:
        params = Params.load(Path("params.yaml"))
        declared = yaml.safe_load(Path("dvc.yaml").read_bytes())["stages"][name]
        return cls(name, params, out, _fingerprint(declared, params) if declared.get("meta") == "trains" else None)

    @property
    def checkpoints(self) -> Path:
        assert self.fingerprint, f"add `meta: trains` to {self.name} in dvc.yaml"
        return lasting("checkpoints") / f"{self.name}-{self.fingerprint}"

    def input(self, name: str) -> Path:
        """The output folder of an earlier stage."""
        if not any((DATA / name).glob("*")):
            raise BowtieError(f"{DATA / name} is missing; run `dvc repro {self.name}`, which builds it first")
        return DATA / name

    def skip(self, reason: str) -> None:
        """Leave, for the stages that follow, the reason why this one cannot do its main job."""
        print(f"{self.name}: {reason}")
        (self.out / _SKIPPED).write_text(reason)

    def why_skipped(self, name: str) -> str | None:
        path = self.input(name) / _SKIPPED
        return path.read_text() if path.exists() else None


def _fingerprint(declared: dict[str, list[str]], params: Params) -> str:
    digest = hashlib.sha256()
    for key in declared["params"]:
        try:
            digest.update(repr(params.raw(key)).encode())
        except KeyError:
            raise BowtieError(f"params.yaml has no {key}; add it") from None
    for dependency in map(Path, declared["deps"]):
        for file in (
            sorted(x for x in dependency.rglob("*") if "__pycache__" not in x.parts)
            if dependency.is_dir()
            else [dependency]
        ):
            if file.is_file():
                with file.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:16]


def execute(name: str, main: Callable[[Stage], None]) -> None:
    """Run a stage in the current folder."""
    stage, final = Stage.open(name, RUNNING / name), DATA / name
    if Path(str(stage.params.values.get("data_root"))).resolve().is_relative_to(final.resolve()):
        raise BowtieError(f"data_root is inside {final}, which this stage replaces; move your data elsewhere")
    RUNNING.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(RUNNING / f"{name}.lock").acquire(blocking=False)
    except Timeout:
        raise BowtieError(f"`python -m stages.{name}` is still running here; wait for it or stop it") from None

    with lock:
        shutil.rmtree(stage.out, ignore_errors=True)
        stage.out.mkdir()
        main(stage)
        _discard(final, RUNNING / f"{name}.old")
        stage.out.rename(final)
        if stage.fingerprint:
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


def run(name: str, main: Callable[[Stage], None]) -> None:
    with explained(name):
        execute(name, main)
