"""Recognition alone, on the reference run's novel classes or on those whose id leaves 1 when divided by 4.

python -m benchmarks.split reference|second CUB

Run it in a clone: it runs the pipeline as far as `features`, then fills a file of metrics/reference/splits/.
"""

import json
import subprocess
import sys
from pathlib import Path

import torch.nn.functional as F

from benchmarks.reference import MEASURES, PAGE, SPLITS, split_record
from pipeline_lib.core.model import Model
from pipeline_lib.core.storage import load_tensors, open_array
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.accuracy import TrialScores, estimates
from pipeline_lib.evaluation.details import Details
from pipeline_lib.evaluation.recognition import score_recogniser
from pipeline_lib.recognition.recogniser import Recogniser
from stages._shared.stage import DATA


def score(data: Path) -> Details:
    """As `score_recognition` does, but from the outputs of `features` and the stages before it alone."""
    features, scores = data / "features", TrialScores(Prepared(data / "prepare"))
    cached = (load_tensors(features / f"{name}.safetensors") for name in ("gallery", "phrases"))
    score_recogniser(scores, Recogniser.read(Model.load(features / "recogniser.bowtie")), *cached)
    scores.add_features("frozen_{}", F.normalize(open_array(data / "trunk/frozen.npy")))
    found = estimates(scores.table())
    return {"accuracy": {key: x for key, x in found.items() if key.rpartition("_k")[0] in MEASURES.values()}}


if __name__ == "__main__":
    name, root = sys.argv[1], str(Path(sys.argv[2]).resolve())
    settings = {"dataset": "cub", "data_root": root, "budget": "cpu", "split.novel_classes": list(SPLITS[name])}
    options = [f"--set-param={key}={json.dumps(value)}" for key, value in settings.items()]
    Path("dvc.lock").unlink(missing_ok=True)  # DVC fails on plots that it lists and this clone never made
    subprocess.run([sys.executable, "-m", "dvc", "exp", "run", *options, "features"], check=True)
    split_record(name).write_text(json.dumps(score(DATA), indent=1) + "\n")
    PAGE.write()
