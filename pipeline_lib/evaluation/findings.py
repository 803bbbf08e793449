"""A run's results in words, each beside its strongest control."""

from collections.abc import Iterator, Mapping

from pipeline_lib.evaluation.details import Details, look_up
from pipeline_lib.evaluation.tables import figure

_KINDS = {"generated": "generated views", "view": "view renders", "pose": "pose renders"}


def findings(details: Details) -> list[str]:
    parts = (_recognition, _synthetic_images, _selection, _meshes, _views)
    return [sentence for part in parts for sentence in part(details)]


def _against(details: Details, measure: str, controls: Mapping[str, tuple[str, str]]) -> str:
    """At one shot, beside whichever of the `controls` (name: measure and gain) it leads least, on the same trials."""
    found = details["accuracy"]
    name, (control, gain) = min(controls.items(), key=lambda item: found[f"{item[1][1]}_k1"]["mean"])
    if found[f"{measure}_k1"]["trials"] != found[f"{control}_k1"]["trials"]:
        found = details["trained"]
    ours, theirs, lead = (found[f"{key}_k1"] for key in (measure, control, gain))
    verdict = (
        f"a clear {'gain' if lead['mean'] > 0 else 'loss'}" if abs(lead["mean"]) > lead["ci95"] else "no clear gain"
    )
    interval = f"{figure(lead, '+.1f')} over {lead['trials']} trials"
    return f"{ours['mean']:.1f}%, against {theirs['mean']:.1f}% for {name}: {verdict} ({interval})"


def _recognition(details: Details) -> Iterator[str]:
    ways, accuracy = details["protocol"]["novel_ways"], details["accuracy"]
    controls = {
        "its frozen backbone": ("frozen_top1", "gain_over_frozen"),
        "its frozen backbone with mirrored shots": ("augmented_top1", "gain_over_augmented"),
    }
    result = _against(details, "top1", controls)
    yield f"From one photo of each of {ways} unseen classes, the recogniser scores {result}."
    if named := accuracy.get("named_top1_k1"):
        alone = accuracy["names_alone_top1_k1"]["mean"]
        yield f"With the classes' names it scores {named['mean']:.1f}%, and the names alone {alone:.1f}%."


def _synthetic_images(details: Details) -> Iterator[str]:
    controls = {
        "the same without synthetic images": ("control_top1_64px", "synthetic_gain"),
        "the same with 2D copies in their place": ("augmented_top1_64px", "gain_over_augmented_64px"),
    }
    weights = look_up(details, "enrolments.1.bowtie.weights")
    used = " and ".join(words for kind, words in _KINDS.items() if weights.get(kind))
    choice = f"Validation classes chose {used}" if used else "No synthetic image clearly helped on validation classes"
    yield f"The low-resolution recogniser scores {_against(details, 'top1_64px', controls)}. {choice}."


def _selection(details: Details) -> Iterator[str]:
    paper = {
        "the shots alone": ("unselected_top5", "selection_gain_top5"),
        "2D copies": ("copied_top5", "selection_gain_over_copied_top5"),
    }
    ours = {
        "2D copies": ("copied_top5", "hardest_gain_over_copied_top5"),
        "random picks": ("drawn_top5", "hardest_gain_over_drawn_top5"),
    }
    if "unselected_top5_k1" in details["accuracy"]:
        result = _against(details, "selected_top5", paper)
        yield f"With the paper's picks, the ranking classifier's top-5 accuracy is {result}."
        yield f"With hardest-first picks and 2D copies it is {_against(details, 'hardest_top5', ours)}."


def _meshes(details: Details) -> Iterator[str]:
    if mesh := details.get("mesh"):
        ours, mean_shape, ratio = mesh["mask_iou"], mesh["mean_shape_mask_iou"], mesh["width"]["ratio"]
        overlap = f"Meshes have an IoU of {ours:.2f} with their masks, and the mean shape {mean_shape:.2f}."
        yield overlap + (f" From side photos they are {ratio:.2f} times as wide as from front ones." if ratio else "")


def _views(details: Details) -> Iterator[str]:
    def beside(path: str, real_path: str) -> str:
        ours, render, real = (look_up(details, x) for x in (path, f"render.{path}", real_path))
        return f"{ours:.1f} ({'' if render is None else f'bare mesh renders {render:.1f}; '}real photos {real:.1f})"

    if "realism" in details:
        right = beside("consistency.class_consistency", "judges.class_accuracy")
        fid = beside("realism.fid", "realism.fid_floor")
        yield f"Of 100 generated views, the judge puts {right} in their own class. Their FID is {fid}."
