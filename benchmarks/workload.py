"""How many images each stage of a finished run handled."""

from pathlib import Path

from pipeline_lib.core.params import Params
from pipeline_lib.core.storage import load_tensors
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.details import look_up, read_details
from pipeline_lib.reconstruction.renders import Renders


def count_images(run: Path) -> dict[str, int]:
    """Those of the stage's main job: its training batches, the pictures that it makes, or else those that it reads."""
    folder, params = run / "data", Params.load(run / "params.yaml")
    sizes = params.values["budgets"][params.budget]
    data, details = Prepared(folder / "prepare"), read_details(folder / "evaluate")
    described = [x for path in folder.glob("describe/*.safetensors") for x in load_tensors(path).values()]

    def joint(schedule: dict) -> int:
        return schedule["steps"] * (schedule["batch_size"] + schedule["render_batch_size"])

    trained = {name: sizes[name] for name in ("teacher", "student", "mesh", "classifier")}
    return {
        "source": len(data.photos) if data.dataset == "builtin" else 0,
        **dict.fromkeys(["prepare", "trunk", "annotate", "judges"], len(data.photos)),
        **{name: size["steps"] * size["batch_size"] for name, size in trained.items()},
        "features": len(load_tensors(folder / "features/gallery.safetensors")["rows"]),
        **dict.fromkeys(["hallucinate", "cluster", "select"], len(Renders.load(folder / "hallucinate/candidates"))),
        "describe": sum(int(x.any(-1).sum()) for x in described),
        "bowtie": joint(sizes["bowtie"]),
        "finetune": len(data.trained_runs) * joint(sizes["finetune"]),
        **dict.fromkeys(["score_recognition", "score_selection", "score_meshes"], len(data.novel_test)),
        "score_synthesis": sum(look_up(details, f"{part}.n") or 0 for part in ("realism", "consistency")),
    }
