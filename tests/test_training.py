import pandas as pd
import pytest
import torch
from torch import nn

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.randomness import seeded
from pipeline_lib.training.loop import Task, Trainer


class Toy(Task):
    """Has random batches, batch-norm statistics and channels-last weights: all must survive a restart."""

    def __init__(self, dies_at=None, scores=None, scale=1.0):
        super().__init__()
        with seeded(0):
            self.net = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3)).to(memory_format=torch.channels_last)
        self.dies_at, self.scores, self.scale, self.steps, self.validated = dies_at, scores, scale, [], []

    def forward(self, step):
        if step.number == self.dies_at:
            raise KeyboardInterrupt
        self.steps.append(step.number)
        inputs = torch.randn(4, 2, 5, 5, generator=step.rng).to(step.device)
        return {"fit": self.scale * (self.net(inputs) - inputs[:, :1, :3, :3]).square().mean()}

    def validate(self, compute):
        self.validated.append(self.net[0].weight.clone())
        return self.scores.pop(0) if self.scores else None


@pytest.fixture(autouse=True)
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr("pipeline_lib.training.loop.CHECKPOINT_INTERVAL_S", 0)


def fit(task, folder):
    folder.mkdir(exist_ok=True)
    Trainer(Compute.pick("float32", "cpu"), 0, folder).fit(task, "toy", 100, 0.05, folder)
    return pd.read_csv(folder / "curves.csv")


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    unbroken, resumed = Toy(), Toy()
    curves = fit(unbroken, tmp_path / "a")
    with pytest.raises(KeyboardInterrupt):
        fit(Toy(dies_at=37), tmp_path / "b")
    assert pd.read_csv(tmp_path / "b/curves.csv").step.max() == 36, "curves are written as it goes"
    pd.testing.assert_frame_equal(fit(resumed, tmp_path / "b"), curves)
    assert resumed.steps == list(range(36, 100))
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    assert curves.fit.iloc[-1] < curves.fit.iloc[0] / 10


def test_the_best_weights_are_kept_across_a_restart(tmp_path):
    first, second = Toy(dies_at=50, scores=[1, 5, 2]), Toy(scores=[3, 4, 5])
    with pytest.raises(KeyboardInterrupt):
        fit(first, tmp_path)
    fit(second, tmp_path)
    assert torch.equal(second.net[0].weight, first.validated[1])


def test_a_non_finite_loss_stops_the_run_before_it_is_saved(tmp_path):
    with pytest.raises(BowtieError, match="toy: by step 2, these losses were not finite: fit"):
        fit(Toy(scale=float("nan")), tmp_path)
    assert not any(tmp_path.iterdir())
