"""Where, and at what precision, tensors are computed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self, TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.params import DEVICE, PRECISION, Params
from pipeline_lib.core.products import WideLinear
from pipeline_lib.core.storage import array_writer, open_array
from pipeline_lib.core.threads import Item, Result, thread_map

_MOST_PINNED_BYTES = 2**28
_GPU_BATCH = 256
HEAVY_BATCH, LIGHT_BATCH = 4, 32
"""A CPU core does best with a batch whose activations stay in its cache: a backbone's, or a small network's."""

AnyModule = TypeVar("AnyModule", bound=nn.Module)


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """A host tensor on the device, without waiting for the device to finish its earlier work."""
    if device.type == "cuda" and tensor.is_cpu and tensor.nbytes <= _MOST_PINNED_BYTES:
        tensor = tensor.contiguous().pin_memory()  # CUDA copies from pageable memory only while the host waits
    return tensor.to(device, non_blocking=device.type != "mps")


@dataclass(frozen=True)
class Compute:
    device: torch.device
    bfloat16: bool
    int8: bool = False
    """Whether frozen transformers multiply in 8 bits."""

    @classmethod
    def pick(cls, precision: str, device: str = "auto") -> Self:
        """The "auto" device is a GPU if there is one, and "auto" precision whatever the hardware is quickest at."""
        available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        device, precision = device.lower(), precision.lower()
        if precision not in ("auto", "float32", "bfloat16"):
            raise BowtieError(f"precision is {precision!r}; choose auto, float32 or bfloat16")
        if device == "auto":
            device = next(name for name, is_there in available.items() if is_there)
        if not available.get(device):
            here = ", ".join(name for name, is_there in available.items() if is_there)
            raise BowtieError(f"device is {device!r}, which this machine does not have; choose auto, {here}")
        has = torch.cpu.get_capabilities() if device == "cpu" else {}
        bfloat16 = bool(has.get("avx512_bf16"))
        if device == "cuda":
            bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
            torch.backends.cudnn.allow_tf32 = False  # it would round float32 convolutions to 10 bits
        if precision != "auto":
            return cls(torch.device(device), precision == "bfloat16")
        # Without VNNI torch's int8 product is a plain loop. With AMX, bfloat16 leaves too little to save.
        return cls(torch.device(device), bfloat16, int8=bool(has.get("avx512_vnni") and not has.get("amx_bf16")))

    @classmethod
    def of(cls, params: Params) -> Self:
        return cls.pick(params[PRECISION], params[DEVICE])

    def exact(self) -> Self:
        """The same device in float32, for geometry."""
        return replace(self, bfloat16=False, int8=False)

    def autocast(self) -> torch.autocast:
        # The cache would hand a frozen pass the cast weights of a trainable one.
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def for_inference(self, network: AnyModule) -> AnyModule:
        """Freeze the network on the device, and cast its weights once, where `autocast` would at every call."""
        exact = getattr(network, "keeps_float32", [])
        for layer in network.to(self.device).requires_grad_(False).eval().modules():
            if self.int8 and isinstance(layer, WideLinear):
                layer.quantise()
            elif self.bfloat16 and isinstance(layer, nn.Linear | nn.Conv2d) and layer not in exact:
                layer.bfloat16()
        return network

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map`, for work that is too small to share among cores: on a CPU, an item on each."""
        return (thread_map if self.device.type == "cpu" else map)(function, items)

    def in_batches(
        self, function: Callable[[Tensor], list[Result]], rows: Tensor, size: int, label: str
    ) -> Iterable[Result]:
        """A result for each row, with progress, of a function that gives those of `size` rows together."""
        results = chain.from_iterable(self.each(function, rows.split(size)))
        return tqdm(results, label, len(rows), leave=False, delay=2, mininterval=2)

    def run(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Call `function` on the device without gradients. The result is on the CPU, and never in bfloat16."""
        with torch.no_grad(), self.autocast():
            result = function(*(upload(tensor, self.device) for tensor in inputs)).cpu()
        return result.float() if result.dtype == torch.bfloat16 else result

    def map(
        self,
        function: Callable[..., Tensor],
        *inputs: Tensor,
        rows: Tensor | None = None,
        label: str | None = None,
        into: Path | None = None,
        cpu_batch: int = HEAVY_BATCH,
    ) -> Tensor:
        """`run` over the given rows of the inputs (by default all), a batch at a time.

        With `into`, the result is that .npy file, and is never in memory as a whole.
        """
        rows = torch.arange(len(inputs[0])) if rows is None else rows
        size = cpu_batch if self.device.type == "cpu" else _GPU_BATCH
        parts = self.each(lambda batch: self.run(function, *(x[batch] for x in inputs)), rows.split(size))
        parts = _counted(parts, len(rows), label)
        if into is None:
            # Filled in place: a list of small results would pin the heap between large freed activations.
            first = next(parts)
            whole = first.new_empty(len(rows), *first.shape[1:])
            for place, part in zip(whole.split(size), chain([first], parts), strict=True):
                place.copy_(part)
            return whole
        with array_writer(into) as append:
            for part in parts:
                append(part)
        return open_array(into)


def _counted(parts: Iterator[Tensor], total: int, label: str | None) -> Iterator[Tensor]:
    """With a label, show progress and the time left."""
    with tqdm(total=total, desc=label, disable=label is None, delay=2, mininterval=2) as progress:
        for part in parts:
            yield part
            progress.update(len(part))
