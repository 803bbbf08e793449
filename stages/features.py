"""Put the recogniser together, choose its defaults on the validation classes, and cache its features."""

from dataclasses import asdict

import torch

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.model import Model
from pipeline_lib.core.params import PRETRAINED, SEED
from pipeline_lib.core.randomness import seeded
from pipeline_lib.core.storage import open_array, save_tensors
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.cache import cached_gallery, choose_defaults, class_name, embed_crops
from pipeline_lib.recognition.domain import Domain
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.params import FEATURES_SIZE
from pipeline_lib.recognition.recogniser import Recogniser
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    compute = Compute.of(stage.params)
    pooled, model = open_array(stage.input("teacher") / "pooled.npy"), Model()
    model.put_file("teacher", stage.input("teacher") / "teacher.safetensors")
    domain = Domain.fit(pooled[data.meta_train], data.labels[data.meta_train], pooled[data.meta_val])
    model.put("domain", {}, asdict(domain))
    with seeded(params[SEED], stage.name):
        recogniser = Recogniser.create(model, params[FEATURES_SIZE].backbones, params[PRETRAINED], data.high.shape[-1])
    recogniser.write(model)

    rows = torch.cat([data.meta_val, data.all_shots, data.novel_test]).unique()
    tensors = embed_crops(model, data, rows, pooled, compute)
    named = recogniser.named([class_name(data, label) for label in data.labels[rows].unique().tolist()], compute)
    choose_defaults(named, cached_gallery(tensors, data, data.meta_val), data.shot_counts, params[SEED]).write(model)
    model.drop("teacher")
    model.save(stage.out / "recogniser.bowtie")
    save_tensors(stage.out / "gallery.safetensors", tensors)
    save_tensors(stage.out / "phrases.safetensors", named.phrases)

    # The control: the frozen backbone, with each shot's mirror image.
    frozen, rows = compute.for_inference(Encoder.load(stage.input("trunk") / "encoder.safetensors")), data.trained_shots
    mirrored = compute.map(lambda photos: frozen.pool(photos.flip(-1)), data.high, rows=rows, label="mirrors")
    save_tensors(stage.out / "mirrored.safetensors", {"rows": rows, "frozen": mirrored})


if __name__ == "__main__":
    run("features", main)
