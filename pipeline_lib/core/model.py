"""The portable model: one safetensors file, described in docs/model-format.md."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from safetensors import SafetensorError
from torch import Tensor

from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.migrations import MIGRATIONS
from pipeline_lib.core.storage import Network, load_header, load_tensors, nest, save_tensors, unnest

FORMAT = 3

AnyNetwork = TypeVar("AnyNetwork", bound=Network)


@dataclass
class Model:
    """Named parts, each with JSON facts and tensors. A network is built only when it is asked for."""

    parts: dict[str, Any] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)

    def put(self, name: str, facts: Any, tensors: Mapping[str, Tensor]) -> None:
        self.drop(name)
        self.parts[name] = facts
        self.tensors |= nest(name, {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()})

    def put_file(self, name: str, path: Path) -> None:
        """A network that was saved on its own."""
        self.put(name, load_header(path), load_tensors(path))

    def drop(self, name: str) -> None:
        self.parts.pop(name, None)
        self.tensors = {key: x for key, x in self.tensors.items() if not key.startswith(f"{name}/")}

    def keep_recogniser(self) -> None:
        """Drop the networks that only imagine."""
        for name in ("student", "bowtie", "segmenter", "mesh", "completion", "trunk"):
            self.drop(name)

    def put_network(self, name: str, network: Network) -> None:
        self.put(name, network.config, network.state_dict())

    def get(self, name: str) -> tuple[Any, dict[str, Tensor]]:
        return self.parts[name], unnest(name, self.tensors)

    def get_network(self, name: str, kind: type[AnyNetwork]) -> AnyNetwork:
        return kind.restore(*self.get(name))

    def save(self, path: Path) -> None:
        save_tensors(path, self.tensors, {"format": FORMAT, "parts": self.parts, "sha256": self._checksum()})

    @staticmethod
    def is_model(path: Path) -> bool:
        """Whether the file starts as one does, even if it is damaged further on."""
        with path.open("rb") as file:
            return b'"__metadata__":{"bowtie":"{\\"format\\"' in file.read(64)

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise BowtieError(f"{path} is not a file; give the path of a model")
        damaged = f"{path} is damaged, or is not a Bowtie model; restore it from a copy or make it again"
        try:
            header = load_header(path)
            if header["format"] > FORMAT:
                raise BowtieError(
                    f"{path} has format {header['format']}, newer than this Bowtie's {FORMAT}; upgrade Bowtie"
                )
            model, checksum = cls(header["parts"], load_tensors(path, mapped=False)), header["sha256"]
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise BowtieError(damaged) from error
        if model._checksum(header["format"]) != checksum:
            raise BowtieError(damaged)
        for number in range(header["format"], FORMAT):
            MIGRATIONS[number](model.parts, model.tensors)
        return model

    def _checksum(self, number: int = FORMAT) -> str:
        digest = hashlib.sha256(json.dumps(self.parts, sort_keys=True).encode())
        for name, tensor in sorted(self.tensors.items()):
            digest.update((f"{name} {tensor.dtype} {list(tensor.shape)}" if number > 2 else name).encode())
            digest.update(tensor.flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()
