"""Results as tables of text, for the report and for the docs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pipeline_lib.evaluation.details import Details, look_up


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        rows = [self.header, ["---"] * len(self.header), *self.rows]
        return f"## {self.title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def figure(value: Any, form: str = ".1f") -> str:
    """A number, an estimate with its interval, or None."""
    if isinstance(value, dict):
        return f"{value['mean']:{form}} ± {value['ci95']:{form.lstrip('+')}}"
    return "cannot be measured" if value is None else f"{value:{form}}"


def form_of(measure: str) -> str:
    """Of an accuracy, or of a gain, which shows its sign."""
    return "+.1f" if "gain" in measure else ".1f"


class _Cells:
    def __init__(self, details: Details) -> None:
        self.details, self.shots = details, details["protocol"]["shots"]
        self.shot_header = ["", *(f"{k}-shot" for k in self.shots)]

    def __call__(self, path: str, form: str = ".1f") -> str:
        return figure(look_up(self.details, path), form)

    def by_shots(self, title: str, measures: dict[str, str]) -> Table:
        """All rows are over the same trials, so a gain is the difference of two of them."""
        found = {label: x for label, x in measures.items() if f"{x}_k1" in self.details["accuracy"]}
        counts = {self.details["accuracy"][f"{x}_k1"]["trials"] for x in found.values()}
        section = "accuracy" if len(counts) == 1 else "trained"
        rows = [
            [label, *(self(f"{section}.{measure}_k{k}", form_of(measure)) for k in self.shots)]
            for label, measure in found.items()
        ]
        return Table(f"{title} ({min(counts)} trials)", self.shot_header, rows)


def result_tables(details: Details) -> list[Table]:
    parts = {
        "enrolments": _recognition,
        "gain_by_view": _gain_by_view,
        "accuracy.unselected_top1_k1": _selection,
        "mesh": _meshes,
        "realism": _synthesis,
    }
    tables = [table for path, part in parts.items() if look_up(details, path) for table in part(_Cells(details))]
    protocol = [[key.replace("_", " "), str(value)] for key, value in details["protocol"].items()]
    return [*tables, Table("Protocol", ["Setting", "Value"], protocol)]


def _recognition(cell: _Cells) -> Iterator[Table]:
    yield cell.by_shots(
        "Novel classes at full resolution, top-1 %",
        {
            "Frozen backbone": "frozen_top1",
            "Teacher": "teacher_top1",
            "Recogniser": "top1",
            "Paired gain over the frozen backbone": "gain_over_frozen",
            "Recogniser, top-5": "top5",
            "Class names alone": "names_alone_top1",
            "Recogniser, with class names": "named_top1",
        },
    )
    yield cell.by_shots(
        "The same beside a 2D control",
        {
            "Frozen backbone, with mirrored shots": "augmented_top1",
            "Recogniser": "top1",
            "Paired gain": "gain_over_augmented",
        },
    )
    yield cell.by_shots(
        "Novel classes at low resolution, top-1 %",
        {
            "Frozen backbone": "frozen_top1_64px",
            "Student": "student_top1_64px",
            "Control: the same without synthetic images": "control_top1_64px",
            "Control, with 2D copies of the shots": "augmented_top1_64px",
            "Low-resolution recogniser": "top1_64px",
            "Paired gain over the frozen backbone": "gain_over_frozen_64px",
            "Paired gain over the student": "gain_over_student",
            "Paired gain over the control": "synthetic_gain",
            "Paired gain over the control with 2D copies": "gain_over_augmented_64px",
            "Low-resolution recogniser, top-5": "top5_64px",
        },
    )
    yield cell.by_shots(
        f"{min(5, cell.details['protocol']['novel_ways'])} novel classes at a time, top-1 %",
        {
            "Frozen backbone": "frozen_way5",
            "Recogniser": "way5",
            "Frozen backbone, low resolution": "frozen_way5_64px",
            "Low-resolution recogniser": "way5_64px",
        },
    )
    yield Table(
        "Base classes, top-1 %",
        ["", "Its frozen backbone", "Trained"],
        [
            ["Teacher", cell("base_accuracy.frozen_top1"), cell("base_accuracy.teacher_top1")],
            ["Low-resolution recogniser", cell("base_accuracy.frozen_top1_64px"), cell("base_accuracy.top1_64px")],
        ],
    )
    chosen = {
        "Strength of the head": "bowtie.strength",
        "Weight of generated images": "bowtie.weights.generated",
        "Weight of view renders": "bowtie.weights.view",
        "Weight of pose renders": "bowtie.weights.pose",
        "Share of their offset removed": "bowtie.centring",
        "Weight of the control's 2D copies": "augmented.weights.copy",
    }
    yield Table(
        "Chosen on validation classes",
        cell.shot_header,
        [[label, *(cell(f"enrolments.{k}.{path}", ".2f") for k in cell.shots)] for label, path in chosen.items()],
    )


def _gain_by_view(cell: _Cells) -> Iterator[Table]:
    yield Table(
        "One shot at low resolution, by how far round the query's view is from the shot's",
        ["Degrees", "Control, top-1 %", "Synthetic images, points more"],
        [
            [gap, figure(x["control"], ".1f"), figure(x["gain"], "+.1f")]
            for gap, x in cell.details["gain_by_view"].items()
        ],
    )


def _selection(cell: _Cells) -> Iterator[Table]:
    yield cell.by_shots(
        "Self-paced selection, top-5 %",
        {
            "Shots alone, 20 epochs": "brief_top5",
            "Shots alone, as many steps": "unselected_top5",
            "With 2D copies, as many steps": "copied_top5",
            "With the paper's picks": "selected_top5",
            "Paired gain over 20 epochs": "selection_gain_over_brief_top5",
            "Paired gain over as many steps": "selection_gain_top5",
            "Paired gain over 2D copies": "selection_gain_over_copied_top5",
            "Paired gain over as many steps, top-1": "selection_gain_top1",
        },
    )
    yield cell.by_shots(
        "Picks for each shot, with 2D copies of both, top-5 %",
        {
            "2D copies alone": "copied_top5",
            "Random picks": "drawn_top5",
            "Hardest-first picks": "hardest_top5",
            "Paired gain over 2D copies": "hardest_gain_over_copied_top5",
            "Paired gain over random picks": "hardest_gain_over_drawn_top5",
        },
    )


def _meshes(cell: _Cells) -> Iterator[Table]:
    yield Table(
        "Meshes of novel test photos",
        ["", "PCK at 0.1", "Mask IoU"],
        [
            ["Mean shape", "", cell("mesh.mean_shape_mask_iou", ".3f")],
            ["Predicted", cell("mesh.pck10", ".3f"), cell("mesh.mask_iou", ".3f")],
            ["Refined to the body's outline", cell("mesh.refined.pck10", ".3f"), cell("mesh.refined.mask_iou", ".3f")],
        ],
    )
    yield Table(
        "Width over length of the refined meshes",
        ["From the side", "From the front or rear", "Ratio"],
        [[cell(f"mesh.width.{key}", ".2f") for key in ("from_side", "from_front_or_rear", "ratio")]],
    )
    if truth := look_up(cell.details, "mesh.truth"):
        yield Table(
            f"PSNR against true unseen views, in dB "
            f"(median errors: camera {truth['camera_error_deg']:.1f} degrees, width {truth['width_error']:.0%})",
            ["", *(f"Turned {turn} degrees" for turn in truth["psnr"])],
            [
                [label, *(figure(scores[key]) for scores in truth["psnr"].values())]
                for label, key in (("The photo itself", "photo"), ("Render", "render"))
            ],
        )


def _synthesis(cell: _Cells) -> Iterator[Table]:
    def pair(first: str, second: str, form: str) -> str:
        return f"{cell(first, form)} ({cell(second, form)})"

    sets = {"Base": "realism"} | ({"Base, bare mesh renders": "render.realism"} if "render" in cell.details else {})
    sets |= {f"Novel, fine-tuned on {k} a class": f"finetuned.realism_k{k}" for k in cell.shots}
    yield Table(
        "Generated images, and in brackets as many real photos in their place",
        ["Classes", "n", "FID", "KID", "IS"],
        [
            [
                label,
                cell(f"{path}.n", "d"),
                pair(f"{path}.fid", f"{path}.fid_floor", ".1f"),
                pair(f"{path}.kid", f"{path}.kid_floor", ".4f"),
                pair(f"{path}.is", f"{path}.is_real", ".2f"),
            ]
            for label, path in sets.items()
        ],
    )
    right, nearest = "consistency.class_consistency", "realism.nearest_training_photo"
    measures = [
        ("In the right novel class, %", ".1f", right, f"render.{right}", "judges.class_accuracy"),
        ("The same, fine-tuned on the shots", ".1f", f"finetuned.{right}", "", ""),
        (
            "Frechet distance in DINOv2 features",
            ".0f",
            "realism.dino_fd",
            "render.realism.dino_fd",
            "realism.dino_fd_floor",
        ),
        (
            "Distance to the nearest training photo",
            ".3f",
            nearest,
            f"render.{nearest}",
            "judges.nearest_training_photo",
        ),
        ("Distance between two of one class", ".3f", "consistency.diversity.noise_and_view", "", "judges.diversity"),
        ("The same, from one view", ".3f", "consistency.diversity.noise", "", ""),
    ]
    yield Table(
        "Class, variety and copying",
        ["", "Generated", "Bare mesh renders", "Real photos"],
        [[label, *(path and cell(path, form) for path in paths)] for label, form, *paths in measures],
    )

    def by_sector(label: str, path: str) -> list[str]:
        found = {row["azimuth_deg"]: row for row in look_up(cell.details, f"{path}.sectors") or []}
        sectors = (
            f"{found[a]['error_deg']:.0f} (n = {found[a]['n']})" if a in found else "" for a in range(0, 360, 60)
        )
        return [label, cell(f"{path}.error_deg"), *sectors]

    yield Table(
        "Median azimuth error as the view judge sees it, in degrees, by sector",
        ["", "All", "0 (front)", "60", "120", "180 (rear)", "240", "300"],
        [
            by_sector("Generated", "consistency.view"),
            by_sector("Bare mesh renders", "render.consistency.view"),
            by_sector("Fine-tuned on the shots", "finetuned.consistency.view"),
            by_sector("Real photos", "judges.view"),
        ],
    )
