"""The one training loop. It owns the device, precision, seeding, replicas, progress and checkpoints."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor, nn
from tqdm import tqdm

from pipeline_lib.core.compute import Compute, upload
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.randomness import stream
from pipeline_lib.training.checkpoint import Progress
from pipeline_lib.training.replicas import average, leads_machine, replicate

LOGS_PER_RUN = 50
LOGS_PER_VALIDATION = 10
CHECKPOINT_INTERVAL_S = 60

Losses = dict[str, Tensor]


@dataclass(frozen=True)
class Step:
    """Data reaches the device through `take` and `put`, neither of which makes the host wait for it."""

    number: int
    rng: torch.Generator
    device: torch.device
    held: dict[Tensor, Tensor] = field(default_factory=dict)
    """Where each array that was taken from is kept. All steps of a run share it."""

    def put(self, drawn: Tensor) -> Tensor:
        """Something small that the host made for this step."""
        return upload(drawn, self.device)

    def take(self, array: Tensor, rows: Tensor | None = None) -> Tensor:
        """Rows of an array that never changes. It stays on the device, unless it would fill half of what is free."""
        if array not in self.held:
            too_large = self.device.type == "cuda" and array.nbytes > torch.cuda.mem_get_info()[0] / 2
            self.held[array] = array if too_large else self.put(array)
        held = self.held[array]
        return self.put(held if rows is None else held[upload(rows, held.device)])


class Task(nn.Module):
    """Something to train. Whatever changes as it trains must be a parameter or a buffer."""

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.AdamW(trainable, learning_rate, weight_decay=0.01, fused=True)

    def learning_rate_factor(self, done: float) -> float:
        """A short warm-up, then a cosine. `done` runs from 0 to 1."""
        return min(1.0, done / 0.05) * (1 + math.cos(math.pi * done)) / 2

    def before_step(self, step: Step) -> None:
        """The place for the rare decision that the host must make from the device's results."""

    def forward(self, step: Step) -> Losses:
        """Named, weighted losses. The loop descends their sum. Call large networks through `replicas.parallel`."""
        raise NotImplementedError

    def after_step(self, step: Step) -> None:
        """Runs after each update, without gradients."""

    def validate(self, compute: Compute) -> float | None:
        """A score on validation data, higher being better. The best-scoring weights are the ones kept."""
        return None

    def illustrate(self, compute: Compute, steps_done: int, out: Path) -> None:
        """Write pictures of how training is going. Runs whenever the losses are logged."""


@contextmanager
def frozen(module: nn.Module) -> Iterator[None]:
    """Losses computed inside this block pass through the module without reaching its weights."""
    trainable = [parameter for parameter in module.parameters() if parameter.requires_grad]
    module.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in trainable:
            parameter.requires_grad_(True)


@dataclass(frozen=True)
class Trainer:
    compute: Compute
    seed: int
    checkpoints: Path
    """A folder that belongs to these parameters, inputs and code alone."""

    def fit(self, task: Task, name: str, steps: int, learning_rate: float, out: Path | None = None) -> None:
        """Train `task` in place, from its checkpoint if it has one. Loss curves appear in `out` as it goes."""
        task.to(self.compute.device).train()
        optimizer = task.optimizer(learning_rate)
        peak_rates = [group["lr"] for group in optimizer.param_groups]
        path = self.checkpoints / f"{name}.safetensors"
        progress = Progress.resume(path, task, optimizer)
        if self._shared(round(self._shared(progress.step), 2) != progress.step):
            raise BowtieError(f"{name}: the machines' checkpoints differ; copy {path} from one to the others")
        if progress.step:
            tqdm.write(f"{name}: resuming from step {progress.step}")
            self._show(task, progress, out)
        else:
            self._validate(task, progress)

        replica, interval = replicate(task), math.ceil(steps / LOGS_PER_RUN)
        held: dict[Tensor, Tensor] = {}
        window: list[Tensor] = []
        saved_at = time.monotonic()
        with tqdm(
            total=steps, initial=progress.step, desc=name, delay=2, mininterval=2, disable=not leads_machine()
        ) as bar:
            for number in range(progress.step, steps):
                for group, peak in zip(optimizer.param_groups, peak_rates, strict=True):
                    group["lr"] = peak * task.learning_rate_factor((number + 0.5) / steps)
                step = Step(number, stream(self.seed, name, number), self.compute.device, held)
                task.before_step(step)
                losses = self.update(task, replica, optimizer, step)
                window.append(torch.stack([loss.detach().float() for loss in losses.values()]))
                progress.step = number + 1
                bar.update()
                last = progress.step == steps
                if progress.step % interval and not last:
                    continue

                # Losses leave the device only here, so that a GPU does not wait for the host in between.
                means = dict(zip(losses, torch.stack(window).mean(0).tolist(), strict=True))
                window.clear()
                _require_finite(name, progress.step, means)
                bar.set_postfix(loss=sum(means.values()), refresh=False)
                if last or progress.step % (interval * LOGS_PER_VALIDATION) == 0:
                    means |= self._validate(task, progress)
                progress.history.append({"step": progress.step, **means})
                self._show(task, progress, out)
                if self._shared(last or time.monotonic() - saved_at >= CHECKPOINT_INTERVAL_S):
                    if leads_machine():
                        progress.save(path, task, optimizer)
                    saved_at = time.monotonic()

        if progress.best_state:
            task.load_state_dict(progress.best_state)
        task.eval()

    def _shared(self, value: float) -> float:
        """The mean over replicas, so that all decide alike."""
        return average(torch.tensor(float(value), device=self.compute.device)).item()

    def _show(self, task: Task, progress: Progress, out: Path | None) -> None:
        if out:
            pd.DataFrame(progress.history).to_csv(out / "curves.csv", index=False)
            task.illustrate(self.compute, progress.step, out)

    def update(self, task: Task, replica: nn.Module, optimizer: torch.optim.Optimizer, step: Step) -> Losses:
        """One step, during which the host never waits for the device."""
        with self.compute.autocast():
            losses: Losses = replica(step)
        optimizer.zero_grad()
        torch.stack([loss.float() for loss in losses.values()]).sum().backward()
        optimizer.step()
        with torch.no_grad():
            task.after_step(step)
        return losses

    def _validate(self, task: Task, progress: Progress) -> dict[str, float]:
        score = task.eval().validate(self.compute)
        task.train()
        if score is None:
            return {}
        if progress.best_score is None or score > progress.best_score:
            progress.best_score = score
            progress.best_state = {name: value.clone() for name, value in task.state_dict().items()}
        return {"validation": score}


def _require_finite(name: str, step: int, losses: dict[str, float]) -> None:
    if broken := [loss for loss, value in losses.items() if not math.isfinite(value)]:
        raise BowtieError(
            f"{name}: by step {step}, these losses were not finite: {', '.join(broken)}. "
            "Lower the stage's learning_rate, or set precision to float32."
        )
