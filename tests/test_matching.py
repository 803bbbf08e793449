import pytest
import torch
import torch.nn.functional as F

from bowtie.calibration import DEFAULTS, Rehearsal, first_settings
from bowtie.enrolment import decide
from bowtie.finding import box_around, object_scores
from bowtie.gallery import Gallery
from bowtie.matching import Matcher
from pipeline_lib.model import Model
from pipeline_lib.recognition.prototypes import accuracy


def gallery_of(features, labels):
    views = F.normalize(features[:, None] + 0.1 * torch.randn(len(features), 3, features.shape[1]), dim=-1)
    names = [f"{label:03}" for label in labels.tolist()]
    return Gallery(names, names, {"general": views})


def test_leaving_out_leaks_nothing(rng):
    """Labels that mean nothing cannot be guessed, though a metric fitted to all photos would fit them."""
    rehearsal = Rehearsal.run(gallery_of(torch.randn(200, 300), torch.arange(200) % 20), DEFAULTS)
    assert len(rehearsal.labels) == 200 and rehearsal.correct.float().mean() < 0.12


def test_a_class_does_not_win_by_having_more_photos(rng):
    def photos(count):
        return 0.6**0.5 * shared + 0.4**0.5 * torch.randn(count, 400)

    shared = torch.randn(400)
    labels = torch.cat([torch.arange(20), torch.arange(20, 40).repeat(5)])
    matcher = Matcher(gallery_of(photos(len(labels)), labels), DEFAULTS)
    single, stocked = matcher.familiarities(gallery_of(photos(50), labels[:50]).as_queries()).chunk(2, dim=1)
    assert single.mean().item() == pytest.approx(stocked.mean().item(), rel=0.02)


def test_what_varies_within_classes_is_played_down(rng):
    labels = torch.arange(10).repeat(25)
    features = torch.randn(10, 64)[labels] + torch.randn(250, 64) + 3 * torch.randn(250, 2) @ torch.randn(2, 64)
    gallery = gallery_of(features, labels)
    matcher, queries = Matcher(gallery[torch.arange(50)], DEFAULTS), gallery[torch.arange(50, 250)].as_queries()
    assert (
        accuracy(matcher.similarities(queries), labels[50:])
        > accuracy(matcher.familiarities(queries), labels[50:]) + 30
    )


def test_classes_that_look_alike_raise_the_threshold(rng):
    distinct = torch.randn(8, 200)
    assert first_settings(gallery_of(distinct, torch.arange(8))) == DEFAULTS
    alike = first_settings(gallery_of(distinct + 2 * torch.randn(200), torch.arange(8)))
    assert alike.unknown_below == pytest.approx(0.8, abs=0.05)


def test_the_temperature_that_made_the_labels_is_found(rng):
    similarities = torch.rand(4000, 5) / 4
    labels = torch.multinomial((12 * similarities).softmax(1), 1)[:, 0]
    assert Rehearsal(similarities, similarities, labels).best_temperature(prior=30) == pytest.approx(12, rel=0.1)


def test_only_a_clear_gain_counts_as_help():
    def right_on(count):
        scores = F.one_hot((torch.arange(40) >= count).long(), 2).float()
        return Rehearsal(scores, scores, torch.zeros(40).long())

    assert [right_on(count).beats(right_on(30)) for count in (20, 30, 34, 35)] == [False, False, False, True]


@pytest.mark.parametrize(
    ("teacher_noise", "fake_noise", "uses"), [(50, 0, (False, False)), (1.5, 50, (True, False)), (1.5, 0, (True, True))]
)
def test_the_teacher_and_synthetic_views_have_to_earn_their_place(rng, teacher_noise, fake_noise, uses):
    labels, centres = torch.arange(150).repeat(2), torch.randn(150, 32)

    def seen(noise):
        return F.normalize(centres[labels] + noise * torch.randn(300, 32))[:, None]

    gallery = gallery_of(seen(1.5)[:, 0], labels)
    gallery.features.update(
        expert=seen(teacher_noise),
        generated=seen(fake_noise),
        pooled=centres[labels],
        thumbnails=torch.zeros(300, 3, 1, 1),
    )
    model = Model()
    model.put("domain", {}, {"means": centres, "threshold": torch.tensor(0.0)})
    report = decide(model, gallery)[1]
    assert (report.uses_teacher, report.uses_synthetic) == uses


def test_the_whole_object_is_found_from_attention_on_a_part(rng):
    truth = torch.zeros(12, 12, dtype=torch.long)
    truth[3:9, 6:10] = 1
    attention = torch.rand(12, 12) / 10 + truth / 20
    attention[3:7, 6:10] += 1
    scores = object_scores(torch.randn(2, 32)[truth] + 0.3 * torch.randn(12, 12, 32), attention)
    assert box_around(scores, attention, (1200, 600)) == pytest.approx((600, 150, 1000, 450), abs=26)
    assert box_around(-attention, attention, (1200, 600)) == (0, 0, 1200, 600)
