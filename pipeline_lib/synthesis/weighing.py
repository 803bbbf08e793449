"""How much synthetic images count when classes are enrolled. All is chosen on the validation classes."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from torch import Tensor

from pipeline_lib.fewshot.settings import Metric, Settings
from pipeline_lib.fewshot.validation import ValidationTasks, choose_synthetic_weights
from pipeline_lib.recognition.cache import validation_accuracies
from pipeline_lib.recognition.gallery import Gallery
from pipeline_lib.recognition.recogniser import Recogniser
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.params import Method

_FULL_RESOLUTION_DRAWS = 50


def choose_head_settings(
    bowtie: Bowtie, method: Method, tasks: ValidationTasks, features: Tensor, synthetic: Mapping[str, Tensor]
) -> dict[str, Any]:
    """For the low-resolution recogniser, for its control, and for the control with 2D copies."""
    kinds = ["generated", *(["pose", "view"] if method.renders else [])] if method.synthetic_weight else []
    recognisers = {
        "bowtie": (bowtie.head, {kind: x for kind, x in synthetic.items() if kind in kinds}),
        "control": (bowtie.control, {}),
        "augmented": (bowtie.control, {"copy": synthetic["copy"]}),
    }
    return {name: asdict(head.choose_settings(tasks, features, made)) for name, (head, made) in recognisers.items()}


def weigh_generated_views(
    recogniser: Recogniser, gallery: Gallery, tasks: ValidationTasks, views: Tensor
) -> Recogniser:
    """For the exported recogniser. `views` [S, m, D] are the student's features, which are in the teacher's space."""
    generated = views.new_zeros(len(gallery), views.shape[2]).index_copy(0, tasks.shots, views.mean(1))
    gallery, tasks = (
        gallery.with_tensors(generated=generated),
        replace(tasks, tasks=tasks.tasks[:_FULL_RESOLUTION_DRAWS]),
    )

    def defaults(teacher: Metric) -> Settings:
        return replace(recogniser.defaults, metrics={**recogniser.defaults.metrics, "teacher": teacher})

    def accuracies(teacher: Metric) -> Tensor:
        return validation_accuracies(recogniser, gallery, tasks, defaults(teacher))

    teacher = choose_synthetic_weights(accuracies, recogniser.defaults.metrics["teacher"], ["generated"])[0]
    recipe = replace(recogniser.recipe, generated_views=views.shape[1] if teacher.synthetic["generated"] else 0)
    return replace(recogniser, recipe=recipe, defaults=defaults(teacher))
