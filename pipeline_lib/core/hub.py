"""Files from the Hugging Face hub."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from pipeline_lib.core.errors import BowtieError, warn

_REVISIONS = {
    "timm/ViT-B-16-SigLIP2": "eee10eff6dd8cabae2d7f379d4e8cfcd352030aa",
    "timm/vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
    "timm/vit_small_patch14_reg4_dinov2.lvd142m": "c04b5193082a8d5b0c4856c7937384a48136c5de",
    "timm/vit_base_patch14_reg4_dinov2.lvd142m": "3b06466a5548c52b8b98822e1390987695fcbf82",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "timm/inception_v3.tv_in1k": "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    "timm/resnet18.tv_in1k": "bbd144b3e5565108aad885f145491d11bc6ce807",
    "timm/resnet34.tv_in1k": "1b7b21cca82ff974d341713f777bf740c2db38c4",
    "timm/resnet50.tv_in1k": "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
}
"""The default networks are pinned, so that a new upload cannot change a result."""

_WORTH_SAYING_BYTES = 10**6


def download(repository: str, file: str) -> Path:
    """The file's place in the hub's cache. A download says how large it is before it starts."""
    revision = _REVISIONS.get(repository)
    if isinstance(cached := try_to_load_from_cache(repository, file, revision=revision), str):
        return Path(cached)
    try:
        size = hf_hub_download(repository, file, revision=revision, dry_run=True).file_size or 0
        if size >= _WORTH_SAYING_BYTES:
            warn(f"Downloading {size / 1e6:,.0f} MB from huggingface.co, once: {repository}/{file}")
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # the client's errors and those of its transport share no type
        raise BowtieError(
            f"Cannot download {file} of {repository}: {error}\n"
            "Check the name, and that huggingface.co can be reached for the first download."
        ) from error
