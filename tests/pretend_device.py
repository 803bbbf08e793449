"""A stand-in for a GPU. Its tensors hold real values, but obey a GPU's rules about what may meet what."""

import traceback
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)

_MAY_MIX = {"__getitem__", "__setitem__", "copy_", "__set__", "_has_compatible_shallow_copy_type", "index_put_"}
_READS_VALUES = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "equal"}
_SHAPED_BY_VALUES = {"nonzero", "unique", "bincount", "masked_select", "linalg_solve", "linalg_eigh"}


class PretendDevice(TorchFunctionMode):
    """Mixing host and device tensors is an error. `waits` lists the calls that would make the host wait."""

    def __init__(self):
        super().__init__()
        self.storages, self.waits = WeakSet(), []

    def holds(self, tensor):
        return tensor.untyped_storage() in self.storages

    def mark(self, result):
        self.storages.update(x.untyped_storage() for x in tree_leaves(result) if isinstance(x, Tensor))
        return result

    def wait(self, name):
        caller = next(x for x in reversed(traceback.extract_stack()[:-1]) if x.filename != __file__)
        self.waits.append(f"{name} at {caller.filename}:{caller.lineno}")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if function == Tensor.device.__get__:
            return DEVICE if self.holds(args[0]) else function(*args)
        if name in ("to", "cpu"):
            return self.move(function, args, kwargs)

        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        there = [x for x in tensors if self.holds(x)]
        if there:
            self.check(name, args, tensors)
        placed = kwargs.get("device") == DEVICE
        if (name == "new_tensor" and there) or (name in ("tensor", "as_tensor") and placed):
            self.wait(name)
        result = function(*args, **kwargs)
        return self.mark(result) if placed or (there and (name != "copy_" or self.holds(args[0]))) else result

    def check(self, name, args, tensors):
        mixed = any(x.dim() and not self.holds(x) for x in tensors)
        if name in ("numpy", "__array__") or (mixed and name not in _MAY_MIX):
            raise RuntimeError(f"{name}: a tensor is on the wrong device")
        indexes = name in ("__getitem__", "__setitem__")
        if indexes and (not self.holds(args[0]) or any(isinstance(x, Tensor) and not self.holds(x) for x in args[2:])):
            raise RuntimeError(f"{name}: a host tensor meets a device's")
        masks = indexes and any(x.dtype == torch.bool for x in tree_leaves(args[1]) if isinstance(x, Tensor))
        repeats = name == "repeat_interleave" and isinstance(args[-1], Tensor)
        if mixed or masks or repeats or name in _READS_VALUES | _SHAPED_BY_VALUES:
            self.wait(name)

    def move(self, function, args, kwargs):
        tensor, *options = args
        places = [x for x in (*options, kwargs.get("device")) if isinstance(x, torch.device | str | Tensor)]
        if function.__name__ == "cpu" or places:
            goes = any(self.holds(x) if isinstance(x, Tensor) else x == DEVICE for x in places)
        else:
            goes = self.holds(tensor)
        options = [torch.device("cpu") if isinstance(x, torch.device) else x for x in options]
        moved = function(tensor, *options, **kwargs)
        if goes != self.holds(tensor):
            moved = moved.clone()
            if not (goes and kwargs.get("non_blocking")):
                self.wait("a copy")
        return self.mark(moved) if goes else moved
