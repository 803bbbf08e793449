"""Processes that train one model together. torchrun starts them; a process on its own is the only replica."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel


def under_torchrun() -> bool:
    return dist.is_torchelastic_launched()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def leads_machine() -> bool:
    """Whether this replica writes its machine's files."""
    return os.environ.get("LOCAL_RANK", "0") == "0"


@contextmanager
def joined() -> Iterator[None]:
    """Meet the other replicas, and take this one's GPU if there are any."""
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group()
    try:
        yield
    finally:
        dist.destroy_process_group()


def replicate(module: nn.Module) -> nn.Module:
    """The module, with gradients that are averaged over replicas and buffers that follow the first one's."""
    return DistributedDataParallel(module, find_unused_parameters=True) if dist.is_initialized() else module


def average(values: Tensor) -> Tensor:
    """The mean over replicas. All must call it."""
    if not dist.is_initialized():
        return values
    total = values.clone()
    dist.all_reduce(total)
    return total / dist.get_world_size()
