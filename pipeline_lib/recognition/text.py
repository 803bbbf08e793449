"""Class names as features, by the text tower of an image-and-text model."""

import json
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from open_clip.model import _build_text_tower
from tokenizers import Tokenizer
from torch import Tensor

from pipeline_lib.core.backbone import OPEN_CLIP_WEIGHTS
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.hub import download
from pipeline_lib.core.storage import WithoutRandomWeights, load_tensors, unnest

_PROMPTS = ("a photo of a {}", "{}", "a close up photo of the {}")


def encode_names(phrases: Sequence[str], repository: str, compute: Compute) -> Tensor:
    """Unit features [C, D]."""
    config = json.loads(download(repository, "open_clip_config.json").read_bytes())["model_cfg"]
    length = config["text_cfg"]["context_length"]
    tokenizer = Tokenizer.from_file(str(download(repository, "tokenizer.json"))).compile()
    prompts = [list(tokenizer.encode(prompt.format(phrase)).ids)[:length] for phrase in phrases for prompt in _PROMPTS]
    used, tokens = torch.tensor([ids + [0] * (length - len(ids)) for ids in prompts]).unique(return_inverse=True)

    # Of a vocabulary of 800 MB, only these words' rows are read.
    weights = unnest("text", load_tensors(download(repository, OPEN_CLIP_WEIGHTS)), ".")
    weights["token_embedding.weight"] = weights["token_embedding.weight"][used]
    with WithoutRandomWeights():
        tower = _build_text_tower(config["embed_dim"], config["text_cfg"] | {"vocab_size": len(used)})
    tower.load_state_dict(weights, assign=True)
    features = F.normalize(compute.map(compute.for_inference(tower), tokens, label="class names"))
    return F.normalize(features.unflatten(0, (len(phrases), -1)).sum(1))
