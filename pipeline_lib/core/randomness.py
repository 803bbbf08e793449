"""Random streams named by what they are for, so that no draw depends on the draws before it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


def derive_seed(*key: int | str) -> int:
    """A 32-bit seed that is the same in every process."""
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:4])


def stream(*key: int | str) -> torch.Generator:
    """A CPU generator. Drawing on the CPU gives every device the same numbers."""
    return torch.Generator().manual_seed(derive_seed(*key))


@contextmanager
def seeded(*key: int | str) -> Iterator[None]:
    """Seed the global generator, which layers use for their first weights, and restore it afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(*key))
        yield


def shuffled(values: Tensor, rng: torch.Generator) -> Tensor:
    return values[torch.randperm(len(values), generator=rng)]


def sample(values: Tensor, count: int, rng: torch.Generator) -> Tensor:
    """Draw with replacement."""
    return values[torch.randint(len(values), (count,), generator=rng)]


def uniform(low: float, high: float, *shape: int, rng: torch.Generator) -> Tensor:
    return low + (high - low) * torch.rand(shape, generator=rng)


def spread(values: Tensor, count: int) -> Tensor:
    """At most `count` evenly spaced entries: a choice that does not look at the results."""
    return values[torch.linspace(0, len(values) - 1, min(count, len(values))).long()]
