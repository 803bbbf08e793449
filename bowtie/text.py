"""The API's results, in words for a terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bowtie.enrolment import Report
    from bowtie.inspection import Info
    from bowtie.prediction import Prediction
    from pipeline_lib.evaluation.own_photos import Evaluation


def printable(text: str) -> str:
    """Names come from the file system, and may hold line breaks or a terminal's control codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def report_lines(report: "Report") -> Iterator[str]:
    if report.near_copies:
        yield f"Near-copies: {report.near_copies} photos count as one with another."
    if report.leave_one_out is None:
        yield "Leave-one-out accuracy: needs two classes, and two different photos of one of them."
    else:
        yield f"Leave-one-out accuracy: {report.leave_one_out:.1f}% of {report.tested} photos."
    yield f"Class names: count for {len(report.named_classes)} of {len(report.classes)} classes."
    if report.uses_teacher:
        yield f"The trained teacher: counts for {len(report.teacher_classes)} of {len(report.classes)} classes."
    yield f"Synthetic views: {report.synthetic}."


def answer_line(answer: "Prediction", with_box: bool) -> str:
    classes = ", ".join(f"{guess.label} {guess.score:.0%}" for guess in answer.top)
    found = f"none of these; closest are {classes}" if answer.unknown else classes
    box = f"; box: {','.join(map(str, answer.box))}" if with_box else ""
    return f"{answer.path}: {found} (nearest photo: {answer.nearest}{box})"


def info_lines(info: "Info", with_photos: bool) -> Iterator[str]:
    yield f"Format {info.format}, {info.megabytes:g} MB."
    yield from (f"{'Teacher' if name == 'teacher' else 'Backbone'}: {text}" for name, text in info.networks.items())
    yield f"Imagines: {'views and a mesh' if info.has_mesh else 'views' if info.can_imagine else 'no'}."
    if not info.enrolled:
        yield "No classes are enrolled yet."
        return
    yield from report_lines(info.enrolled)
    yield f'"None of these": under a familiarity of {info.unknown_below:.2f}.'
    yield f"{len(info.photos)} classes from {sum(map(len, info.photos.values()))} photos:"
    for label, names in info.photos.items():
        yield f"  {label}: {len(names)}"
        yield from (f"    {name}" for name in names if with_photos)


def evaluation_lines(found: "Evaluation") -> Iterator[str]:
    if found.enrolled:
        yield f"Left out {len(found.enrolled)} photos that were enrolled, such as {found.enrolled[0]}."
    if found.photos:
        yield f"Accuracy: {found.accuracy}% of {found.photos} photos. The mean score is {found.mean_score}%."
        yield "By class, the worst first:"
        for name, (right, count) in sorted(found.by_class.items(), key=lambda item: item[1][0] / item[1][1]):
            yield f"  {right / count:4.0%}  {right} of {count}  {name}"
        yield "Commonest confusions:" if found.confusions else "No confusions."
        yield from (f"  {name} was taken for {answer}: {count}" for name, answer, count in found.confusions)
        yield "Calibration:"
        for band in found.calibration:
            yield f"  scores of {band.scores}%: {band.photos} photos, mean {band.mean_score}%, right {band.accuracy}%"
        yield f'"None of these" for {found.known_flagged}% of these photos.'
    else:
        yield "No photo is left of the model's own classes, so there is no accuracy."
    if found.strangers:
        classes = ", ".join(found.stranger_classes)
        yield f'"None of these" for {found.strangers_flagged}% of {found.strangers} strangers: {classes}.'
    else:
        yield 'No strangers: add a folder of a class that the model lacks to test "none of these".'
