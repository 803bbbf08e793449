"""Each training step puts its losses together with the right signs and the right tensors."""

import pytest
import torch
import torch.nn.functional as F

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.randomness import sample, stream
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.judges import Judges, ViewJudgeTraining
from pipeline_lib.geometry.cameras import stretch
from pipeline_lib.geometry.raster import rasterise
from pipeline_lib.geometry.sfm import Structure
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.training import Classification, Distillation
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.params import MESH
from pipeline_lib.reconstruction.training import MeshTraining
from pipeline_lib.selection.classifier import Classifier, ClassifierTraining
from pipeline_lib.training.loop import Step, Trainer

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data(finished):
    return Prepared(finished.data / "prepare")


def losses_of(task):
    return {name: loss.item() for name, loss in task(Step(0, stream(0), CPU)).items()}


def test_the_teacher_and_the_student(finished, data):
    tokens, frozen = (open_array(finished.data / f"trunk/{name}.npy") for name in ("tokens", "frozen"))
    encoder, rows = Encoder.load(finished.data / "trunk/encoder.safetensors"), sample(data.meta_train, 8, stream(0))
    targets = F.normalize(torch.randn(len(tokens), 16, generator=stream(1)))
    found = losses_of(Distillation(encoder, data, tokens, frozen, targets, 8))
    cosines = (encoder.encode(tokens[rows]) * targets[rows]).sum(1)
    assert found == {"feature": pytest.approx((2 - 2 * cosines).mean().item(), rel=1e-4)}

    task = Classification(encoder, data, tokens, frozen, 8)
    probabilities = (16 * F.cosine_similarity(encoder.encode(tokens[rows])[:, None], task.classes, dim=2)).softmax(1)
    own = data.labels[rows, None] == data.labels[data.meta_train].unique()
    assert losses_of(task) == {"classification": pytest.approx(-probabilities[own].log().mean().item(), rel=1e-3)}


def test_the_mesh_network(finished, data, params, monkeypatch, rng):
    monkeypatch.setattr("pipeline_lib.reconstruction.training._TOKEN_DROPOUT", -1)
    tokens, masks = open_array(finished.data / "trunk/tokens.npy"), open_array(finished.data / "annotate/masks.npy")
    structure = Structure.load(finished.data / "annotate/structure.safetensors")
    network = MeshNetwork(64, 8, 15, 2, limbs=[], articulated=True)
    task, drawn = MeshTraining(network, data, tokens, masks, structure, params[MESH], 4), stream(0)
    for layer in (network.deformation, network.articulation.turns):
        torch.nn.init.normal_(layer.weight, std=0.02)
    losses = {name: loss / getattr(params[MESH], name) for name, loss in losses_of(task).items()}

    first = torch.randint(len(task.trainable), (2,), generator=drawn)
    chosen = task.trainable[torch.stack([first, task.classmates.classmates(first, drawn)], dim=1).flatten()]
    rows, fitted = structure.rows[chosen], structure.cameras[chosen]
    assert data.labels[rows[::2]].equal(data.labels[rows[1::2]]) and (rows[::2] != rows[1::2]).all()
    assert torch.isin(structure.rows[task.trainable], data.meta_train).all()
    found, (seen, visible) = network(tokens[rows], data.extents[rows], True), data.keypoints[rows].split([2, 1], dim=2)
    targets = torch.where(visible > 0, seen, fitted.project(structure.shape)[..., :2])

    def error(points, hidden):
        weights = visible[..., 0] * (1 - hidden) + hidden
        return ((weights * (points[..., :2] - targets).norm(dim=2)).sum(1) / weights.sum(1)).mean().item()

    def wrong(vertices):
        points = stretch(found.cameras.project(vertices), 1.25 * data.extents[rows])
        differs = (rasterise(points, network.sphere.faces, 40) >= 0) != F.pad(masks[rows, 0] > 127, [4] * 4)
        return differs.float().mean().item()

    posed, aligned = (error(found.cameras.project(network.attachments @ x), 0) for x in (found.posed, found.vertices))
    assert losses["keypoints"] == pytest.approx(posed / 2 + aligned / 4 + error(found.detections, 0.1) / 2, rel=0.01)
    assert losses["camera"] == pytest.approx(F.l1_loss(found.rotations, fitted.rotations).item())
    assert losses["deformation"] == pytest.approx((found.shapes - network.mean_shape).norm(dim=2).mean().item())
    assert losses["pose"] == pytest.approx((found.posed - found.shapes).norm(dim=2).mean().item())
    assert losses["mask"] == pytest.approx(wrong(found.posed) / 2 + wrong(found.vertices), rel=0.2)
    assert min(losses[x] for x in ("outline", "smoothness", "assignment", "visibility", "folds", "roundness")) > 0


def test_an_untrained_ranking_classifier_knows_nothing(data, rng):
    """Two of the six base classes are for validation."""
    task = ClassifierTraining(Classifier("shallow", 8, 32), data, 8)
    task.head.weight.data.zero_(), task.head.bias.data.zero_()
    assert losses_of(task) == {"classification": pytest.approx(torch.tensor(4.0).log().item())}


def test_the_view_judge_learns_angles_across_the_seam(rng, tmp_path):
    judges, azimuths = Judges("test_resnet", 32, 2), torch.tensor([355.0, 90, 200])
    layouts = torch.randn(3, 4, 4, judges.view_head[1].in_features)
    trainer = Trainer(Compute.pick("float32", "cpu"), 0, tmp_path)
    trainer.fit(ViewJudgeTraining(judges, layouts, torch.arange(3), azimuths, 8), "judge", 60, 0.003)
    assert judges.azimuths_deg(layouts, trainer.compute).tolist() == pytest.approx(azimuths.tolist(), abs=3)
