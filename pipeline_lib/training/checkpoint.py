"""What a killed training run needs in order to go on as if nothing had happened."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from torch import Tensor, nn
from torch.optim import Optimizer

from pipeline_lib.core.storage import load_header, load_tensors, nest, save_tensors, unnest


@dataclass
class Progress:
    """Random state is not here: each step derives its own from the seed and the step's number."""

    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    best_score: float | None = None
    best_state: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path, module: nn.Module, optimizer: Optimizer) -> None:
        tensors = nest("module", module.state_dict()) | nest("best", self.best_state)
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= nest(f"optimizer/{index}", moments)
        save_tensors(path, tensors, {"step": self.step, "history": self.history, "best_score": self.best_score})

    @classmethod
    def resume(cls, path: Path, module: nn.Module, optimizer: Optimizer) -> Self:
        """Load the checkpoint, if there is one, into the module and the optimiser."""
        if not path.exists():
            return cls()
        tensors = load_tensors(path)
        module.load_state_dict(unnest("module", tensors))
        groups = optimizer.state_dict()["param_groups"]
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        state = {}
        for index, parameter in enumerate(parameters):
            # Fused optimisers walk memory in order, so moments need their parameter's memory format.
            if moments := unnest(f"optimizer/{index}", tensors):
                state[index] = {
                    name: parameter.detach().clone().copy_(value) if name != "step" else value
                    for name, value in moments.items()
                }
        optimizer.load_state_dict({"state": state, "param_groups": groups})
        return cls(**load_header(path), best_state=unnest("best", tensors))
