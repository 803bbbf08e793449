"""What `predict` writes: CSV, sorted folders, and the page for reviewing."""

import csv
from dataclasses import replace

import bowtie
from tests.browser import needs_chromium, opened
from tests.photos import picture, save

HOSTILE = '=<img src=x onerror="boom()">&</script>'


def test_csv(command, model, queries, tmp_path):
    bowtie.rename(model, "blue", "=1+1")
    assert command("predict", model, queries, "--csv", tmp_path / "a.csv")[0] == 0
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert [row["label"] for row in rows] == ["'=1+1"] * 2 + ["red robin"] * 2 + ["émeu"] * 2
    assert rows[0]["path"] == str(queries / "blue/10.png") and len(rows[0]["box"].split()) == 4
    assert "--force" in command("predict", model, queries, "--csv", tmp_path / "a.csv")[0]
    assert "is no .csv file" in command("predict", model, queries, "--csv", model, "--force")[0]


def test_sorting_copies_and_never_overwrites(command, model, queries, tmp_path):
    bowtie.rename(model, "blue", "../up")
    save(picture("émeu", 40), queries / "more/10.png")
    before = {path: path.read_bytes() for path in queries.glob("*/*")}
    for _ in range(2):
        assert command("predict", model, queries, "--sort-into", tmp_path / "out", "--unknown-below", -1)[0] == 0
    found = {path.relative_to(tmp_path / "out").as_posix(): path.read_bytes() for path in tmp_path.glob("out/*/*")}
    assert {name.split("/")[0] for name in found} == {"_._up", "red robin", "émeu"} and "émeu/10 (2).png" in found
    assert sorted(found.values()) == sorted(before.values()) and all(
        path.read_bytes() == x for path, x in before.items()
    )
    command("predict", model, queries, "--sort-into", tmp_path / "none", "--unknown-below", 2)
    assert [path.name for path in (tmp_path / "none").iterdir()] == ["_none of these"]


def test_enrolled_photos_are_read_from_their_folder(command, model, shots, queries, tmp_path):
    assert str(tmp_path).encode() not in model.read_bytes()
    assert command("predict", model, queries, "--report", tmp_path / "a.html")[::2] == (0, "")
    moved = shots.rename(tmp_path / "moved")
    assert "name their folder with --enrolled" in command("predict", model, queries, "--report", tmp_path / "b.html")[2]
    assert command("predict", model, queries, "--report", tmp_path / "c.html", "--enrolled", moved)[2] == ""
    assert (tmp_path / "c.html").read_text() == (tmp_path / "a.html").read_text() != (tmp_path / "b.html").read_text()
    assert str(tmp_path) not in (tmp_path / "a.html").read_text()


@needs_chromium
def test_corrected_labels_are_enrolled(model, tmp_path):
    bowtie.rename(model, "blue", HOSTILE)
    for number, name in enumerate(["blue", "blue", "blue", "red robin", "émeu"]):
        save(picture(name, 50 + number), tmp_path / f"inbox/{number % 2}/-{number}.png")
    answers = list(bowtie.Predictor(model).predict(tmp_path / "inbox", unknown_below=-1))
    bowtie.write_report(answers, model, tmp_path / "a.html")
    with opened(tmp_path / "a.html") as page:
        cards = page.locator("details", has_text=HOSTILE).locator(".card")
        cards.first.wait_for()
        least_sure = sorted((x for x in answers if x.label == HOSTILE), key=lambda x: x.score)
        assert [text.partition(":")[0] for text in cards.locator("small:nth-child(3)").all_inner_texts()] == [
            x.path[-8:] for x in least_sure
        ]
        assert (
            page.evaluate("Promise.all([...document.images].map(x => x.decode().then(() => x.naturalWidth)))")
            == [120] * 10
        )
        cards.nth(0).locator("input").fill('a, "new" one')
        cards.nth(1).locator("input").fill("")
        assert "2 corrected" in page.inner_text("#count")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / "inbox" / download.value.suggested_filename)
    report = bowtie.enroll(tmp_path / "inbox", tmp_path / "new")
    assert report.classes == {HOSTILE: 1, 'a, "new" one': 1, "red robin": 1, "émeu": 1}


@needs_chromium
def test_thousands_of_photos_are_shown_a_page_at_a_time(model, queries, tmp_path):
    answer = next(bowtie.Predictor(model).predict(queries, unknown_below=-1))
    bowtie.write_report(
        [replace(answer, score=n / 5000, unknown=n % 2 == 1) for n in range(5000)], model, tmp_path / "a.html"
    )
    with opened(tmp_path / "a.html", color_scheme="dark") as page:
        page.locator(".card").first.wait_for()
        assert page.locator(".card").count() == 60
        page.get_by_text("Show more").first.click()
        assert page.locator(".card").count() == 120 and "None of these 2500 photos" in page.inner_text("main")
