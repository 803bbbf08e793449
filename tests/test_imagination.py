"""Frames, and the `imagine` command."""

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

import bowtie
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.model import Model
from pipeline_lib.core.pixels import to_unit
from pipeline_lib.core.randomness import stream
from pipeline_lib.datasets.cub import read_cub
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.cameras import angles_to_rotations
from pipeline_lib.recognition.embedder import Embedded
from pipeline_lib.reconstruction.meshes import MeshInputs
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.imagination import Crops, Imaginer, Scene
from tests.browser import needs_chromium, opened
from tests.photos import save
from tests.test_textures import PATTERN, RECONSTRUCTOR, ball

RED = 0 * PATTERN + torch.tensor([1.0, 0, 0])[:, None, None]


def frames_of(mesh, azimuths_deg, architecture="guided", change=0.0):
    bowtie = Bowtie(8, 4, 32, architecture=architecture)
    if architecture == "guided":
        bowtie.generator.unet.last.bias.data[2] = 4 * change
    features, noise = torch.ones(1, 8), bowtie.draw_noise(1, stream(0))
    scene = Scene(features, features, noise, mesh, mesh.backgrounds[:, :3])
    imaginer = Imaginer(None, bowtie, RECONSTRUCTOR, Compute.pick("float32", "cpu"))
    return imaginer.frames(scene, angles_to_rotations(torch.tensor(azimuths_deg)))


@pytest.mark.parametrize("architecture", ["guided", "hologan"])
def test_frames_have_true_proportions_at_one_scale(architecture):
    frames = frames_of(ball(90, RED, stretch=(0.25, 0.5, 1)), [0.0, 90], architecture)
    is_object = frames.pictures[:, 1] < 200
    sizes = torch.stack([is_object.any(1).sum(1), is_object.any(2).sum(1)], dim=1)
    for found in (sizes, frames.boxes[:, 2:] - frames.boxes[:, :2]):
        assert (found / found.max()).flatten().tolist() == pytest.approx([0.25, 0.5, 1, 0.5], abs=0.04)
    assert sizes.max() >= 58


def test_the_generator_changes_the_object_and_leaves_the_background():
    frames = frames_of(ball(90, RED, stretch=(0.25, 0.5, 1)), [0.0, 40, 90], change=0.5)
    pictures = to_unit(frames.pictures)
    assert torch.allclose(pictures[:, :, 32, 32], torch.tensor([1, 0, 0.5]), atol=0.02)
    assert (pictures[:, :, :12] == torch.tensor([0, 1, 0])[:, None, None]).all()
    assert frames.crops(32)[:, 0].float().mean().item() == pytest.approx(255 * torch.pi / 4 / 1.1**2, rel=0.04)


def test_a_view_is_as_sharp_as_the_photo():
    fine = (torch.arange(64) // 2 % 2).float().expand(1, 3, 64, 64)
    assert to_unit(frames_of(ball(90, fine), [90.0]).pictures)[0, 0, 24:40, 24:40].std() > 0.3


@pytest.fixture(scope="module")
def photos(finished):
    return [finished.data / f"source/images/00{n}.Bird_{n}/0000.jpg" for n in (4, 8)]


def test_the_command(command, exported, model, photos, tmp_path):
    def imagine(*arguments):
        options = "--out", tmp_path / "a", "--size", 64, "--any-kind"
        return command("imagine", exported, photos[0], *arguments, *options)[0]

    assert imagine() == 0 and Image.open(tmp_path / "a/turntable.gif").n_frames > 24
    mesh = trimesh.load(tmp_path / "a/mesh.glb", force="mesh")
    assert mesh.visual.material.baseColorTexture.size == (1024, 1024)
    mesh.merge_vertices(merge_tex=True, merge_norm=True)  # the texture has a seam
    assert mesh.is_watertight and mesh.volume > 0

    sheets = {(tmp_path / "a/views.png").read_bytes()}
    for arguments in (("--azimuth", 200), ("--elevation", -30), ("--style", photos[1]), (photos[1],)):
        assert imagine(*arguments, "--force") == 0
        sheets.add((tmp_path / "a/views.png").read_bytes())
    assert len(sheets) == 5
    assert "These exist" in imagine() and "1 to 5 photos" in imagine(*[photos[1]] * 5, "--force")
    assert "is one of the photos" in imagine("--style", tmp_path / "a/view.png", "--force")
    assert "has no generator. Train one with" in command("imagine", model, photos[0], "--out", tmp_path / "b")[0]


def test_a_photo_of_another_kind_is_refused(exported, photos, tmp_path, monkeypatch):
    """Random networks know no kinds, so here a photo is of the model's if it has more than one colour."""
    monkeypatch.setattr(Embedded, "typicality", lambda self: np.asarray(self.photo).std() - 1)
    blank = save(Image.new("RGB", (80, 80), "white"), tmp_path / "blank.png")
    assert bowtie.imagine(exported, photos[0], tmp_path / "a", size_px=64)
    for given in ({"photo": blank}, {"photo": [photos[0], blank]}, {"photo": photos[0], "style": blank}):
        with pytest.raises(bowtie.BowtieError, match=r"blank\.png does not show the kind.*--any-kind"):
            bowtie.imagine(exported, out=tmp_path / "b", **given)
    assert not (tmp_path / "b").exists()


def test_the_command_makes_the_frames_that_are_scored(finished, exported, tmp_path):
    data, catalog = Prepared(finished.data / "prepare"), read_cub(finished.data / "source")
    row = data.shots(0, 1)[0]
    crops = Crops(data.low, MeshInputs.open(data, finished.data / "trunk", finished.data / "annotate"))
    imaginer = Imaginer.of(Model.load(exported), Compute.pick("auto"))
    view = angles_to_rotations(torch.tensor([[130.0]]))
    (scored,) = imaginer.turn(crops, row, view, 64, level=True)
    example = catalog.examples[row]
    photo = Image.open(catalog.root / example.path).crop(example.box)
    files = bowtie.imagine(exported, photo, tmp_path, azimuth_deg=130, cropped=True, size_px=64, any_kind=True)
    assert np.abs(np.asarray(Image.open(files["view"]), float) - scored.pictures[0].permute(1, 2, 0).numpy()).mean() < 1


def check_the_viewer(page):
    view = page.locator("[role=slider]").first
    view.scroll_into_view_if_needed()
    box, before = view.bounding_box(), view.screenshot()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.25, box["y"] + box["height"] / 2, steps=5)
    page.mouse.up()
    page.mouse.move(box["x"], box["y"] + box["height"] / 2)
    turned, scrolled = int(view.get_attribute("aria-valuenow")), page.evaluate("scrollY")
    assert turned == pytest.approx(90, abs=11) and view.screenshot() != before
    page.evaluate("addEventListener('keydown', event => window.kept = event.defaultPrevented)")
    view.press("ArrowRight")
    assert 0 < turned - int(view.get_attribute("aria-valuenow")) <= 20
    assert page.evaluate("kept") and page.evaluate("scrollY") == scrolled
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(255, 255, 255)", "in dark mode"


@needs_chromium
def test_the_page_turns_by_dragging_and_by_keys(exported, photos, tmp_path):
    photo = save(Image.open(photos[0]), tmp_path / '<img src=x onerror="a">.png')
    with opened(
        bowtie.imagine(exported, photo, tmp_path, size_px=64, any_kind=True)["page"], color_scheme="dark"
    ) as page:
        check_the_viewer(page)
        view = page.locator("[role=slider]")
        level = view.screenshot()
        view.press("ArrowDown")
        assert view.screenshot() != level and page.locator("figcaption").inner_text() == photo.name


@needs_chromium
def test_the_report_has_the_same_viewer_and_its_contents_lead_somewhere(finished):
    with opened(finished.data / "report/index.html", color_scheme="dark") as page:
        check_the_viewer(page)
        links = page.eval_on_selector_all(
            "nav a", "links => links.map(x => [x.text, document.querySelector(x.hash).innerText])"
        )
        assert len(links) == page.locator("h2").count() and all(text == head for text, head in links)
