"""Pack the networks that base classes trained into one portable model. No trial is in it."""

from pipeline_lib.model import Model
from pipeline_lib.storage import load_header, load_tensors
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    files = {
        "teacher": stage.input("teacher") / "teacher.safetensors",
        "student": stage.input("student") / "student.safetensors",
        "segmenter": stage.input("masks") / "segmenter.safetensors",
        "bowtie": stage.input("bowtie") / "bowtie.safetensors",
    }
    if not stage.why_skipped("mesh"):
        files["mesh"] = stage.input("mesh") / "mesh.safetensors"
    model = Model()
    for name, path in files.items():
        model.put(name, load_header(path), load_tensors(path))
    model.save(stage.out / "model.bowtie")


if __name__ == "__main__":
    run(main)
