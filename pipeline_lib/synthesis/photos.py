"""A user's photo, made ready for an `Imaginer` as the pipeline's stages make a data set's."""

import torch
from PIL import Image

from pipeline_lib.core.boxes import Box, crop
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.model import Model
from pipeline_lib.core.pixels import to_bytes
from pipeline_lib.recognition.embedder import Embedder
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.meshes import MeshInputs
from pipeline_lib.reconstruction.segmenter import Segmenter
from pipeline_lib.synthesis.imagination import Crops


class Cropper:
    def __init__(self, model: Model, embedder: Embedder) -> None:
        self.compute: Compute = embedder.compute
        self.low_px, self.high_px = model.parts["bowtie"]["image_px"], embedder.recipe.views["teacher"][0].size_px
        self.networks: tuple[Encoder, Segmenter] | None = None
        if "mesh" in model.parts:
            own = model.get_network("trunk", Encoder) if "trunk" in model.parts else None
            trunk = self.compute.for_inference(own) if own else embedder.encoders["teacher"]
            self.networks = trunk, model.get_network("segmenter", Segmenter).to(self.compute.device)

    def __call__(self, photo: Image.Image, box: Box, texture_px: int | None = None) -> Crops:
        low, high = (crop(photo, box, size_px)[None] for size_px in (self.low_px, self.high_px))
        if not self.networks:
            return Crops(low, None)
        tokens = self.compute.run(self.networks[0].cacheable_tokens, high)
        masks = to_bytes(self.compute.exact().run(self.networks[1], tokens, low))
        sharp = crop(photo, box, texture_px)[None] if texture_px else high
        return Crops(low, MeshInputs(tokens, torch.tensor([box.extent]), sharp, masks))
