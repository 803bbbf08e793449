"""timm's plain vision transformer, run block by block from its own layers."""

from collections.abc import Iterable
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


def through(blocks: Iterable[Any], tokens: Tensor) -> Tensor:
    """Tokens [N, T, C] after the blocks."""
    for block in blocks:
        attention = block.attn
        heads = attention.qkv(block.norm1(tokens)).unflatten(2, (3, attention.num_heads, -1))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4).contiguous()
        read = _attend(attention.q_norm(queries), attention.k_norm(keys), values, attention.scale)
        tokens = _finish(block, tokens, read.transpose(1, 2).flatten(2))
    return tokens


def feature_after(net: Any, first_block: int, tokens: Tensor) -> Tensor:
    """The network's feature [N, C], from the input of one of its blocks.

    Only the class token leaves the last block, so no other token gets a query, and the tokens are averaged
    before they are made into values. That leaves a tenth of the block's work.
    """
    block, tokens = net.blocks[-1], through(net.blocks[first_block:-1], tokens)
    attention, normed = block.attn, block.norm1(tokens)
    weights = attention.qkv.weight.chunk(3)
    biases = [None] * 3 if attention.qkv.bias is None else attention.qkv.bias.chunk(3)

    def project(part: int, inputs: Tensor) -> Tensor:
        return F.linear(inputs, weights[part], biases[part]).unflatten(2, (attention.num_heads, -1))

    queries, keys = attention.q_norm(project(0, normed[:, :1])), attention.k_norm(project(1, normed))
    shares = (attention.scale * (queries * keys).float().sum(-1).mT).softmax(-1)
    read = project(2, shares @ normed).diagonal(dim1=1, dim2=2).mT.flatten(1)
    return net.forward_head(net.norm(_finish(block, tokens[:, :1], read[:, None])))


def _attend(queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
    """torch's fused kernel is the quicker on a GPU. On a CPU it takes twice as long, and four times to train."""
    if queries.is_cuda:
        return F.scaled_dot_product_attention(queries, keys, values, scale=scale)
    return (scale * queries @ keys.mT).softmax(-1) @ values


def _finish(block: Any, tokens: Tensor, read: Tensor) -> Tensor:
    tokens = tokens + block.ls1(block.attn.proj(block.attn.norm(read)))
    return tokens + block.ls2(block.mlp(block.norm2(tokens)))
