"""FID, IS and KID of a generator's images, beside torch-fidelity with the same network.

Both have the real photos' features already.
"""

import tempfile

import torch
import torch_fidelity
from torch import Tensor
from torch.utils.data import Dataset
from torch_fidelity.feature_extractor_base import FeatureExtractorBase

from benchmarks.peers.race import COMPUTE, race
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.distributions import frechet_distance, inception_score, kernel_distance
from pipeline_lib.evaluation.inception import FidNetwork
from pipeline_lib.evaluation.sheets import spread
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import stream
from pipeline_lib.storage import open_array
from pipeline_lib.synthesis.bowtie import Bowtie
from stages._stage import DATA

IMAGES = 500
NETWORK = DATA / "judges/fid.safetensors"


class SameNetwork(FeatureExtractorBase):
    def __init__(self, name: str, features_list: list[str], **_: object) -> None:
        super().__init__(name, features_list)
        self.network = FidNetwork.load(NETWORK)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        found = dict(zip(self.get_provided_features_list(), self.network(images), strict=True))
        return tuple(found[name] for name in self.features_list)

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


def main() -> None:
    data, rng, network = Prepared(DATA / "prepare"), stream("benchmark"), FidNetwork.load(NETWORK)
    reals = data.low[spread(data.base_test, IMAGES)]
    rows, bowtie = spread(data.base_train, len(reals)), Bowtie.load(DATA / "bowtie/bowtie.safetensors")
    views = Views.load(DATA / "cameras/views.safetensors").own_or_typical(rows, rng)
    fakes = bowtie.to(COMPUTE.device).paint(COMPUTE, open_array(DATA / "student/features.npy")[rows], views, rng)
    known = network.measure(reals, COMPUTE, "reals")["features"]

    def ours() -> str:
        found = network.measure(fakes, COMPUTE, "fakes")
        fid, kid = (distance(found["features"], known) for distance in (frechet_distance, kernel_distance))
        return f"FID {fid:.2f}, IS {inception_score(found['logits'], rng):.2f}, KID {kid:.4f}"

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
        race({"Bowtie": ours, "torch-fidelity": theirs}, len(fakes), "images", rounds=1)
