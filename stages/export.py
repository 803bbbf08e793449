"""Pack the networks that base classes trained into one portable model. No trial is in it."""

from pipeline_lib.core.model import Model
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    model = Model.load(stage.input("features") / "recogniser.bowtie")
    model.parts |= Model.load(stage.input("finetune") / "recogniser.bowtie").parts
    sources = {
        "teacher": "teacher",
        "trunk": "teacher",
        "student": "student",
        "segmenter": "annotate",
        "mesh": "mesh",
        "completion": "mesh",
        "bowtie": "bowtie",
    }
    for name, source in sources.items():
        if (path := stage.input(source) / f"{name}.safetensors").exists():
            model.put_file(name, path)
    if not (stage.input("bowtie") / "discriminator.safetensors").exists():  # no generator was trained
        model.keep_recogniser()
    model.save(stage.out / "model.bowtie")


if __name__ == "__main__":
    run("export", main)
