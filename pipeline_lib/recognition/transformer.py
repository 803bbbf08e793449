"""The parts of timm's plain vision transformer that timm does not offer one by one."""

from typing import Any

import torch.nn.functional as F
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn


def is_plain(net: nn.Module) -> bool:
    """Whether the network is a stack of standard blocks whose feature is its class token."""
    return (
        type(net) is VisionTransformer
        and net.global_pool == "token"
        and all(type(block) is Block and block.attn.gate is None for block in net.blocks)
    )


def tokenise(net: Any, images: Tensor) -> Tensor:
    """Normalised images [N, 3, H, W] to the first block's input [N, T, C]."""
    return net.norm_pre(net._pos_embed(net.patch_embed(images)))


def class_token_after(block: Any, tokens: Tensor) -> Tensor:
    """`block(tokens)[:, :1]` for a quarter of the work: the last block's other tokens are never read."""
    attention = block.attn
    heads = attention.qkv(block.norm1(tokens)).unflatten(2, (3, attention.num_heads, -1))
    queries, keys, values = heads.permute(2, 0, 3, 1, 4)
    read = F.scaled_dot_product_attention(attention.q_norm(queries[:, :, :1]), attention.k_norm(keys), values)
    token = tokens[:, :1] + block.ls1(attention.proj(attention.norm(read.transpose(1, 2).flatten(2))))
    return token + block.ls2(block.mlp(block.norm2(token)))
