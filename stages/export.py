"""Pack the networks that base classes trained into one portable model. No trial is in it."""

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.model import Model
from pipeline_lib.recognition.domain import Domain
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.storage import load_header, load_tensors, open_array
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    if not stage.params.bowtie.generator:
        stage.skip("bowtie.generator is false, and a model needs a generator")
        return
    files = {
        "teacher": stage.input("teacher") / "teacher.safetensors",
        "student": stage.input("student") / "student.safetensors",
        "segmenter": stage.input("masks") / "segmenter.safetensors",
        "bowtie": stage.input("bowtie") / "bowtie.safetensors",
    }
    if not stage.why_skipped("mesh"):
        files["mesh"] = stage.input("mesh") / "mesh.safetensors"
    trunk = stage.input("trunk") / "encoder.safetensors"
    if not Encoder.load(trunk).resumable:  # then training changed the tokens that the segmenter and the mesh read
        files["trunk"] = trunk
    model = Model()
    for name, path in files.items():
        model.put(name, load_header(path), load_tensors(path))

    data, pooled = Prepared(stage.input("prepare")), open_array(stage.input("teacher") / "pooled.npy")
    domain = Domain.fit(pooled[data.fit_classes], data.labels[data.fit_classes], pooled[data.held_classes])
    model.put("domain", {}, vars(domain))
    model.save(stage.out / "model.bowtie")


if __name__ == "__main__":
    run(main)
