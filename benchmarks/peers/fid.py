"""FID, IS and KID of some images, beside torch-fidelity with the same network.

Both have the real photos' features already.
"""

import tempfile
from statistics import fmean

import torch
import torch_fidelity
from torch import Tensor
from torch.utils.data import Dataset
from torch_fidelity.feature_extractor_base import FeatureExtractorBase

from benchmarks.peers.race import COMPUTE, Row, peer_autocast, race
from pipeline_lib.core.randomness import spread, stream
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.inception import FidNetwork
from pipeline_lib.evaluation.metrics import frechet_distance, inception_scores, kernel_distance
from stages._shared.stage import DATA

IMAGES = 500
NETWORK = DATA / "judges/fid.safetensors"


class SameNetwork(FeatureExtractorBase):
    def __init__(self, name: str, features_list: list[str], **_: object) -> None:
        super().__init__(name, features_list)
        self.network = FidNetwork.load(NETWORK)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        with peer_autocast():
            found = dict(zip(self.get_provided_features_list(), self.network(images), strict=True))
        return tuple(found[name].float() for name in self.features_list)

    @staticmethod
    def get_provided_features_list() -> tuple[str, ...]:
        return "features", "logits"

    @staticmethod
    def get_default_feature_layer_for_metric(metric: str) -> str:
        return "logits" if metric == "isc" else "features"


class Images(Dataset):
    def __init__(self, images: Tensor) -> None:
        self.images = images

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Tensor:
        return self.images[index]


def main() -> list[Row]:
    data, rng, network = Prepared(DATA / "prepare"), stream("benchmark"), FidNetwork.load(NETWORK)
    reals = data.low[spread(data.base_test, IMAGES)]
    fakes = data.low[spread(data.base_train, len(reals))]  # any images cost the same
    known = network.measure(reals, COMPUTE, "reals")["features"]

    def ours() -> str:
        found = network.measure(fakes, COMPUTE, "fakes")
        fid, kid = (distance(found["features"], known) for distance in (frechet_distance, kernel_distance))
        return f"FID {fid:.2f}, IS {fmean(inception_scores(found['logits'], rng)):.2f}, KID {kid:.4f}"

    with tempfile.TemporaryDirectory() as cache:
        torch_fidelity.register_feature_extractor("same", SameNetwork)
        options = {
            "feature_extractor": "same",
            "cuda": torch.cuda.is_available(),
            "verbose": False,
            "cache_root": cache,
        }
        options |= {"input2": Images(reals), "input2_cache_name": "reals", "fid": True, "isc": True, "kid": True}

        def theirs(images: Tensor = fakes) -> str:
            found = torch_fidelity.calculate_metrics(
                input1=Images(images), kid_subsets=1, kid_subset_size=len(images), **options
            )
            names = ("frechet_inception_distance", "inception_score_mean", "kernel_inception_distance_mean")
            return "FID {:.2f}, IS {:.2f}, KID {:.4f}".format(*(found[name] for name in names))

        theirs(fakes[:10])  # fills its cache
        return [race("Images scored by FID, IS and KID", len(fakes), ours, "torch-fidelity", theirs, rounds=1)]
