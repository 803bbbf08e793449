"""Tensors and networks on disk: safetensors and .npy, never pickles."""

import glob
import json
import os
import shutil
import stat
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import psutil
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` only if the block succeeds. A file that is replaced keeps its mode.

    What killed runs left on their way to the same `path` is cleared.
    """
    path = path.resolve() if path.is_symlink() else path
    for stale in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        if (owner := stale.suffixes[-2][1:]).isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(stale, ignore_errors=True) if stale.is_dir() else stale.unlink(missing_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")  # a folder, as writers add files of their own
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        partial = scratch / path.name
        partial.touch()
        mode = (path if path.exists() else partial).stat().st_mode
        yield partial
        partial.chmod(stat.S_IMODE(mode))
        partial.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def save_tensors(path: Path, tensors: Mapping[str, Tensor], header: Any = None) -> None:
    """Write tensors, with any JSON value as a header."""
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as partial:
        try:
            save_file(packed, partial, metadata={"bowtie": json.dumps(header)})
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error


def load_tensors(path: Path, mapped: bool = True) -> dict[str, Tensor]:
    """Windows cannot replace a file while it is `mapped`."""
    with safe_open(path, "pt", backend="mmap" if mapped else "pread") as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)


def load_header(path: Path) -> Any:
    with safe_open(path, "pt") as file:
        return json.loads((file.metadata() or {})["bowtie"])


def nest(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def unnest(prefix: str, tensors: Mapping[str, Tensor], separator: str = "/") -> dict[str, Tensor]:
    start = prefix + separator
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}


def _write_header(file: BinaryIO, dtype: np.dtype, shape: tuple[int, ...]) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})


@contextmanager
def array_writer(path: Path) -> Iterator[Callable[[Tensor], None]]:
    """Yield a function that appends rows to a new .npy file, for results that may not fit in memory.

    A mapped file would be as easy, but on a full disk it ends the process with a bus error and no message.
    """
    count = 0

    def append(rows: Tensor) -> None:
        nonlocal count
        array, count = rows.cpu().contiguous().numpy(), count + len(rows)
        file.seek(0)
        _write_header(file, array.dtype, (count, *array.shape[1:]))  # NumPy pads it so that its row count can grow
        file.seek(0, os.SEEK_END)
        file.write(array.data)

    with path.open("wb") as file:
        yield append


@dataclass(frozen=True)
class RowFile:
    """An 8-bit .npy file whose rows several processes write, in any order."""

    path: Path
    header_bytes: int

    @classmethod
    def create(cls, path: Path, count: int, row_shape: tuple[int, ...]) -> Self:
        with path.open("wb") as file:
            _write_header(file, np.dtype("uint8"), (count, *row_shape))
            return cls(path, file.tell())

    def write(self, start: int, rows: Sequence[Tensor]) -> None:
        with self.path.open("r+b") as file:
            file.seek(self.header_bytes + start * rows[0].nbytes)
            file.writelines(row.contiguous().numpy().data for row in rows)


def open_array(path: Path) -> Tensor:
    """A read-only tensor backed by a .npy file."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # torch has no read-only tensors
        return torch.from_numpy(np.load(path, mmap_mode="r"))


class WithoutRandomWeights(TorchFunctionMode):
    """Layers that are built in this mode skip drawing their first weights, which is most of the time to load one."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.__name__ in ("uniform_", "kaiming_uniform_", "erfinv_"):
            return args[0] if args else kwargs["tensor"]
        return function(*args, **(kwargs or {}))


class Network(nn.Module):
    """A module that is saved with its constructor's arguments, so that loading it needs no parameters."""

    def __init__(self, **config: Any) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @classmethod
    def restore(cls, config: Mapping[str, Any], state: Mapping[str, Tensor]) -> Self:
        with WithoutRandomWeights():
            network = cls(**config)
        network.load_state_dict(state)
        return network.eval()

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.restore(load_header(path), load_tensors(path))

    def save(self, path: Path) -> None:
        save_tensors(path, self.state_dict(), self.config)
