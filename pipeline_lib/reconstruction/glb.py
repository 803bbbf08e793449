"""A textured mesh as a glTF file."""

import torch
import torch.nn.functional as F
import trimesh

from pipeline_lib.core.pictures import to_picture
from pipeline_lib.core.pixels import fill, to_bytes
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.geometry.sphere import Sphere
from pipeline_lib.reconstruction.meshes import TexturedMeshes
from pipeline_lib.reconstruction.texture import sample_texture, unwrap

_ATLAS_PX = 1024


def to_glb(meshes: TexturedMeshes, sphere: Sphere) -> bytes:
    """The first mesh, with its texture baked into one picture."""
    flat, faces = unwrap(sphere)
    points = F.pad(flat, (0, 1))[None]
    face_ids = rasterise(points, faces, _ATLAS_PX)
    texels = interpolate(torch.cat([meshes.flow[0], sphere.vertices], dim=1).repeat(1, 2, 1), points, faces, face_ids)
    colours = sample_texture(texels[..., :6], meshes.textures[:1], texels[..., 6:], meshes.charts[:1])
    atlas = to_picture(to_bytes(fill(colours, (face_ids >= 0)[:, None].float())[0]))

    # In glTF y is up and an object faces +z; trimesh counts v from the bottom.
    vertices = meshes.vertices[:1] * meshes.vertices.new_tensor([1, -1, -1])
    used, faces = faces.cpu().unique(return_inverse=True)
    positions, normals = (x[0].cpu().repeat(2, 1)[used].numpy() for x in (vertices, sphere.normals(vertices)))
    uv = 0.5 + flat.cpu()[used] * torch.tensor([0.5, -0.5])
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=atlas, metallicFactor=0, roughnessFactor=1)
    visual = trimesh.visual.TextureVisuals(uv=uv.numpy(), material=material)
    mesh = trimesh.Trimesh(positions, faces.numpy(), vertex_normals=normals, visual=visual, process=False)
    return trimesh.exchange.gltf.export_glb(trimesh.Scene(mesh), include_normals=True)
