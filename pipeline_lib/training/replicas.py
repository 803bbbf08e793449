"""Processes that train one model together. torchrun starts them; a process on its own is the only replica.

Every replica draws the same batch and computes the same losses. They differ only inside `parallel`, where each runs
a network on its share of the batch. So their number changes the speed and not the experiment.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils._pytree import tree_map

Result = TypeVar("Result")


def under_torchrun() -> bool:
    return dist.is_torchelastic_launched()


def leads_machine() -> bool:
    """Whether this replica writes its machine's files."""
    return os.environ.get("LOCAL_RANK", "0") == "0"


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Meet the other replicas, and take this one's GPU if there are any."""
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()


def replicate(module: nn.Module) -> nn.Module:
    """The module, with gradients that are averaged over replicas and batch norms that see the whole batch."""
    if not dist.is_initialized():
        return module
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.register_forward_pre_hook(_show_whole_batch)
            layer.register_forward_hook(_keep_own_share)
    return DistributedDataParallel(module, find_unused_parameters=True)


def parallel(function: Callable[..., Result], *inputs: Any) -> Result:
    """`function` of a batch, with each replica computing its share of the rows. Gradients pass through.

    Inputs and results are tensors with a row per example, or lists, tuples or dictionaries of them.
    """
    if not dist.is_initialized():
        return function(*inputs)
    count = len(inputs[0])
    if count < dist.get_world_size():
        return function(*inputs)
    start, stop = (count * (dist.get_rank() + end) // dist.get_world_size() for end in (0, 1))
    _shares.append((start, stop, count))
    try:
        return tree_map(_gather, function(*tree_map(lambda x: x[start:stop], inputs)))
    finally:
        _shares.pop()


_shares: list[tuple[int, int, int]] = []
"""While `parallel` runs: where this replica's rows start and stop, and how many all have."""


class _SumOverReplicas(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        return _total(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _total(gradient)


def _total(values: Tensor) -> Tensor:
    total = values.clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total)
    return total


def _gather(share: Tensor) -> Tensor:
    start, stop, count = _shares[-1]
    return _SumOverReplicas.apply(F.pad(share, [0, 0] * (share.dim() - 1) + [start, count - stop]))


# torch's SyncBatchNorm runs on GPUs alone.
def _show_whole_batch(layer: nn.Module, inputs: tuple[Tensor]) -> Tensor | None:
    return _gather(*inputs) if _shares and layer.training else None


def _keep_own_share(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor | None:
    return output[slice(*_shares[-1][:2])].clone() if _shares and layer.training else None


def average(values: Tensor) -> Tensor:
    """The mean over replicas. All must call it."""
    return _total(values) / dist.get_world_size() if dist.is_initialized() else values
