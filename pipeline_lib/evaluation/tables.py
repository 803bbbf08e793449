"""Results as tables of text, for the report and for the docs."""

from typing import NamedTuple

from pipeline_lib.evaluation.summary import Details, look_up


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def result_tables(details: Details) -> list[Table]:
    def cell(path: str, form: str = ".1f") -> str:
        value = look_up(details, path)
        if isinstance(value, dict):
            return f"{value['mean']:{form}} ± {value['ci95']:.1f}"
        return "not measured" if value is None else f"{value:{form}}"

    shots = details["protocol"]["shots"]

    def by_shots(label: str, measure: str, form: str = ".1f") -> list[str]:
        trials = look_up(details, f"accuracy.{measure}_k1.trials")
        return [label, *(cell(f"accuracy.{measure}_k{k}", form) for k in shots), str(trials or 0)]

    def weights(kind: str) -> list[str]:
        chosen = (cell(f"synthetic_weights.{k}.weights.{kind}", ".2f") for k in shots)
        return [f"Weight of {kind} images, chosen on validation classes", *chosen, ""]

    def by_sector(label: str, path: str) -> list[str]:
        found = {row["azimuth_deg"]: row for row in look_up(details, f"{path}.sectors") or []}
        sectors = (
            f"{found[a]['error_deg']:.0f} (n = {found[a]['n']})" if a in found else "" for a in range(0, 360, 60)
        )
        return [label, cell(f"{path}.error_deg"), *sectors]

    strength = cell("head_strengths.head", ".2f")
    shot_header = ["", *(f"{k}-shot" for k in shots), "Trials"]
    return [
        Table(
            "Novel classes at full resolution, top-1 %",
            shot_header,
            [
                by_shots("Frozen backbone", "frozen_top1"),
                by_shots("Teacher", "top1"),
                by_shots("Paired gain", "gain_over_frozen", "+.1f"),
                by_shots("Teacher, top-5", "top5"),
            ],
        ),
        Table(
            "Novel classes at low resolution, top-1 %",
            shot_header,
            [
                by_shots("Frozen backbone", "frozen_top1_64px"),
                by_shots("Student", "student_top1_64px"),
                by_shots("Bowtie", "top1_64px"),
                by_shots("Paired gain over the frozen backbone", "gain_over_frozen_64px", "+.1f"),
                by_shots("Paired gain over the student", "gain_over_student", "+.1f"),
                by_shots("Paired gain from synthetic images", "synthetic_gain", "+.1f"),
                ["Strength of the head, chosen on validation classes", *[strength] * len(shots), ""],
                weights("generated"),
                weights("rendered"),
                by_shots("Bowtie, top-5", "top5_64px"),
            ],
        ),
        Table(
            "Base classes, top-1 %",
            ["", "Frozen backbone", "Ours"],
            [
                [label, cell(f"base_accuracy.frozen_{key}"), cell(f"base_accuracy.{key}")]
                for label, key in (("Full resolution", "top1"), ("Low resolution", "top1_64px"))
            ],
        ),
        Table(
            "Self-paced selection with the shallow classifier, %",
            shot_header,
            [
                by_shots("Shots alone, top-5", "unselected_top5"),
                by_shots("With picks, top-5", "selected_top5"),
                by_shots("Paired gain, top-5", "selection_gain_top5", "+.1f"),
                by_shots("Paired gain, top-1", "selection_gain_top1", "+.1f"),
            ],
        ),
        Table(
            "Meshes of novel test photos",
            ["PCK at 0.1", "Mask IoU", "Mask IoU of the mean shape"],
            [[cell(f"mesh.{key}", ".3f") for key in ("pck10", "mask_iou", "mean_shape_mask_iou")]],
        ),
        Table(
            f"Generated images (FID, KID and IS on base classes, n = {details['realism']['n']})",
            ["", "FID", "KID", "IS", "In the right novel class, %"],
            [
                [
                    "Generated",
                    cell("realism.fid"),
                    cell("realism.kid", ".4f"),
                    cell("realism.is", ".2f"),
                    cell("obedience.class_consistency"),
                ],
                [
                    "Real photos",
                    cell("realism.fid_floor"),
                    cell("realism.kid_floor", ".4f"),
                    cell("realism.is_real", ".2f"),
                    cell("judges.class_accuracy"),
                ],
            ],
        ),
        Table(
            "Median azimuth error as the view judge sees it, in degrees, by sector",
            ["", "All", "0 (front)", "60", "120", "180 (rear)", "240", "300"],
            [by_sector("Generated", "obedience.view"), by_sector("Real photos", "judges.view")],
        ),
        Table(
            "Protocol",
            ["Setting", "Value"],
            [[key.replace("_", " "), str(value)] for key, value in details["protocol"].items()],
        ),
    ]
