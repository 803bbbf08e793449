"""The trained mesh network with everything that it reads, for the stages that render."""

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.studio import Sitters, Studio
from pipeline_lib.storage import open_array
from pipeline_lib.training.compute import Compute
from stages._stage import Stage


def open_studio(stage: Stage, data: Prepared, size_px: int) -> Studio:
    network = MeshNetwork.load(stage.input("mesh") / "mesh.safetensors").to(Compute.pick("float32").device)
    tokens, masks = open_array(stage.input("trunk") / "tokens.npy"), open_array(stage.input("masks") / "masks.npy")
    return Studio(network, Sitters(tokens, data.extents, data.high, masks), size_px)
