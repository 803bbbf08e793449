import hashlib
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import torch

from pipeline_lib.core.boxes import Box
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.pixels import look_up, to_unit
from pipeline_lib.datasets.catalog import Catalog, Example
from pipeline_lib.datasets.cub import read_cub
from pipeline_lib.datasets.download import Archive, unpack
from pipeline_lib.datasets.params import PREPARE_SIZE, SPLIT
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.datasets.split import draw_shots, split_classes, split_photos
from pipeline_lib.geometry.cameras import stretch
from tests.project import make_project, run_stages


def catalog_of(n_classes, n_photos):
    ids = range(1, n_classes + 1)
    photos = [Example(f"{c}-{n}", Path(f"{c}/{n}.jpg"), c) for c in ids for n in range(n_photos)]
    return Catalog(Path(), photos, {c: f"class {c}" for c in ids}, [], True, [])


def test_the_reference_split(params):
    catalog = catalog_of(200, 40)
    classes, problems = split_classes(catalog, "cub", params[SPLIT], 0)
    photos = split_photos(catalog, classes, list(range(8000)), params[SPLIT], 0)
    shots = draw_shots(photos, params[SPLIT], params[PREPARE_SIZE], 0)
    assert not problems
    assert classes.class_id[classes.novel].tolist() == list(range(4, 201, 4))
    assert (classes.validation_class & ~classes.novel).sum() == classes.validation_class.sum() == 20
    assert set(photos.groupby("label").test.sum()) == {10}
    assert (photos.validation_photo & ~photos.test & ~photos.novel).sum() == photos.validation_photo.sum() == 150 * 3
    drawn = photos.loc[shots.row]
    assert drawn.novel.all() and not drawn.test.any()
    assert set(shots.groupby(["trial", "label"]).row.nunique()) == {5}
    assert shots.groupby("trial").row.agg(tuple).nunique() == params[PREPARE_SIZE].trials


def test_other_splits(params):
    def novel(dataset, wanted, n_classes=12):
        split = params[SPLIT].model_copy(update={"novel_classes": wanted})
        classes, problems = split_classes(catalog_of(n_classes, 10), dataset, split, 0)
        return classes.class_id[classes.novel].tolist(), problems

    assert len(novel("nabirds", "auto", 555)[0]) == 205
    assert len(novel("cub", 5)[0]) == 5
    assert novel("folder", ("class 2", 7)) == ([2, 7], [])
    assert "no class has the name or id 'dodo'" in novel("folder", (1, 2, "dodo"))[1][0]
    assert "add classes" in novel("folder", "auto", 5)[1][0]


def test_nabirds_is_split_by_species(params):
    catalog = catalog_of(555, 10)
    catalog = replace(
        catalog, class_names={n: f"Bird {n % 400} ({'Male' if n < 400 else 'Female'})" for n in catalog.class_names}
    )
    classes = split_classes(catalog, "nabirds", params[SPLIT], 0)[0]
    sides = classes.groupby(classes.class_id % 400)[["novel", "validation_class"]].nunique()
    assert classes.novel.sum() == 205 and (sides == 1).all(axis=None)


def test_a_number_names_the_folder_that_starts_with_it(params):
    catalog = replace(catalog_of(12, 10), class_names={n: f"{10 * n:03}.Bird" for n in range(1, 13)})
    split = params[SPLIT].model_copy(update={"novel_classes": (20, "030", 10)})
    classes, [problem] = split_classes(catalog, "folder", split, 0)
    assert classes.name[classes.novel].tolist() == ["020.Bird", "030.Bird"] and "'010.Bird' or '100.Bird'" in problem


def test_nabirds_layout(tmp_path):
    """Ids are strings, rows are in any order, names have spaces, and most classes are unused parents."""
    files = {
        "images.txt": "b-2 0817/b.jpg\r\n\r\na-1 0295/a.jpg\r\n",
        "image_class_labels.txt": "a-1 295\nb-2\t817\n",
        "classes.txt": "\ufeff0 Birds\n295 Common Eider (Adult male)\n817 Oak Titmouse\n",
        "bounding_boxes.txt": "a-1 1 2 30 40\nb-2 5 6 7 8\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    catalog = read_cub(tmp_path)
    assert catalog.class_names == {295: "Common Eider (Adult male)", 817: "Oak Titmouse"}
    assert catalog.examples[0] == Example("a-1", Path("images/0295/a.jpg"), 295, Box(1, 2, 31, 42))
    assert catalog.keypoint_names == catalog.problems == []

    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/parts.txt").write_text("0 bill\n1 left eye\n")
    (tmp_path / "parts/part_locs.txt").write_text("a-1 0 3 4 1\na-1 1 0 0 0\n")
    assert read_cub(tmp_path).examples[0].keypoints == {"bill": (3, 4)}


def test_a_wrong_folder_is_explained(tmp_path):
    with pytest.raises(BowtieError, match=r"(?s)images.txt: missing.*bounding_boxes.txt: missing"):
        read_cub(tmp_path)


def test_keypoints_masks_and_crops_line_up(finished):
    data = Prepared(finished.data / "prepare")
    points = stretch(data.keypoints[..., :2], data.extents)
    on_bird = look_up(to_unit(data.masks), points[:, None])[:, 0, 0]
    body = [data.keypoint_names.index(name) for name in ("left wing", "right wing")]
    assert on_bird[:, body][data.keypoints[:, body, 2] > 0].mean() > 0.9
    mirror, sides = data.keypoint_symmetry()
    assert mirror.tolist() == [0, 1, 2, 3, 4, 5, 10, 11, 12, 9, 6, 7, 8, 13, 14]
    assert torch.equal(sides[mirror], -sides) and sides[6] == 1


@pytest.fixture
def served(birds, tmp_path):
    """The built-in birds, packed as CUB's two archives are, on a server on this machine."""
    site = tmp_path / "site"
    site.mkdir()
    (birds / "segmentations").rename(tmp_path / "segmentations")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    archives = []
    for name, folder in (("CUB_200_2011", birds), ("segmentations", tmp_path / "segmentations")):
        with tarfile.open(site / f"{name}.tgz", "w:gz") as tar:
            tar.add(folder, name)
        checksum = hashlib.sha256((site / f"{name}.tgz").read_bytes()).hexdigest()
        archives.append(Archive(f"{name}.tgz", f"http://127.0.0.1:{server.server_port}/{name}.tgz", checksum))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield archives
    server.shutdown()
    server.server_close()


def test_cub_is_downloaded_once(served, finished, tmp_path, monkeypatch):
    monkeypatch.setattr("stages.source.CUB_ARCHIVES", served)
    monkeypatch.delattr(tarfile.TarFile, "extractall")  # it has no `filter` before Python 3.11.4
    project = make_project(tmp_path / "project", dataset="cub")
    run_stages(project, ["check", "source"])
    for archive in served:
        (tmp_path / "site" / archive.name).unlink()
    run_stages(project, ["source", "prepare"])
    for name in ("low.npy", "masks.npy"):
        assert (project / "data/prepare" / name).read_bytes() == (finished.data / "prepare" / name).read_bytes()


def test_a_bad_download_leaves_nothing(served, tmp_path):
    downloads = tmp_path / "downloads"
    with pytest.raises(BowtieError, match="has the checksum"):
        unpack(served[0]._replace(sha256="0"), downloads, tmp_path / "out")
    with pytest.raises(BowtieError, match=r"Cannot download.*404"):
        unpack(served[0]._replace(url=served[0].url + "x"), downloads, tmp_path / "out")
    assert not any(downloads.iterdir()) and not (tmp_path / "out").exists()
