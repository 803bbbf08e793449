"""Where, and at what precision, tensors are computed."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

AnyModule = TypeVar("AnyModule", bound=nn.Module)


def batches(rows: Tensor, label: str | None = None, size: int = 32) -> Iterator[Tensor]:
    """Split rows into batches. With a label, show progress and the time left."""
    with tqdm(total=len(rows), desc=label, disable=label is None, delay=2, mininterval=2) as progress:
        for batch in rows.split(size):
            yield batch
            progress.update(len(batch))


@dataclass(frozen=True)
class Compute:
    device: torch.device
    bfloat16: bool

    @classmethod
    def pick(cls, precision: str) -> Self:
        """The GPU if there is one. "auto" precision is bfloat16 where the hardware has it."""
        if torch.cuda.is_available():
            device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            device, native = "cpu", bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        return cls(torch.device(device), native if precision == "auto" else precision == "bfloat16")

    def exact(self) -> Self:
        """The same device in float32, for geometry."""
        return replace(self, bfloat16=False)

    def autocast(self) -> torch.autocast:
        # The cache would hand a frozen pass the cast weights of a trainable one.
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def lower(self, network: AnyModule) -> AnyModule:
        """A frozen copy on the device whose weights are cast once, instead of by `autocast` at every call."""
        lowered = copy.deepcopy(network).to(self.device).requires_grad_(False).eval()
        for layer in lowered.modules():
            if self.bfloat16 and isinstance(layer, nn.Linear | nn.Conv2d):
                layer.bfloat16()
        return lowered

    def run(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Call `function` on the device without gradients. The result is float32, on the CPU."""
        with torch.no_grad(), self.autocast():
            return function(*(tensor.to(self.device) for tensor in inputs)).float().cpu()

    def map(
        self,
        function: Callable[..., Tensor],
        *inputs: Tensor,
        rows: Tensor | None = None,
        label: str | None = None,
    ) -> Tensor:
        """`run` over the given rows of the inputs (by default all), a batch at a time."""
        rows = torch.arange(len(inputs[0])) if rows is None else rows
        return torch.cat([self.run(function, *(x[batch] for x in inputs)) for batch in batches(rows, label)])
