"""timm's vision transformer, run block by block from its own layers."""

from collections.abc import Iterable
from typing import Any

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

from pipeline_lib.core.products import WideLinear


def has_plain_blocks(net: nn.Module) -> bool:
    return type(net) is VisionTransformer and all(type(x) is Block and x.attn.gate is None for x in net.blocks)


def is_plain(net: nn.Module) -> bool:
    """Whether the network is a stack of standard blocks whose feature is its class token."""
    return has_plain_blocks(net) and net.global_pool == "token"


def widen(net: Any) -> None:
    """Give plain blocks quicker linear layers. `feature_after` reads the last block's `qkv` in parts, so that stays."""
    for name, layer in list(net.blocks.named_modules()):
        if type(layer) is nn.Linear and layer is not net.blocks[-1].attn.qkv:
            net.blocks.set_submodule(name, WideLinear(layer))


def tokenise(net: Any, images: Tensor) -> Tensor:
    """Normalised images [N, 3, H, W] to the first block's input [N, T, C]."""
    return net.norm_pre(net._pos_embed(net.patch_embed(images)))


def through(blocks: Iterable[Any], tokens: Tensor) -> Tensor:
    """Tokens [N, T, C] after the blocks."""
    # torch's fused kernel is the quicker on a GPU. On a CPU it takes twice as long, and four times to train.
    attend = plain_attention if tokens.device.type == "cpu" else F.scaled_dot_product_attention
    for block in blocks:
        attention = block.attn
        heads = attention.qkv(block.norm1(tokens)).unflatten(2, (3, attention.num_heads, -1))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4).contiguous()
        read = attend(attention.q_norm(queries), attention.k_norm(keys), values, scale=attention.scale)
        tokens = _finish(block, tokens, read.transpose(1, 2).flatten(2))
    return tokens


def plain_attention(queries: Tensor, keys: Tensor, values: Tensor, *, scale: float) -> Tensor:
    return (scale * queries @ keys.mT).softmax(-1, dtype=torch.float32) @ values  # quicker than in bfloat16


def class_attention(block: Any, normed: Tensor) -> Tensor:
    """[N, heads, T]: how the class token attends to the tokens [N, T, C], which the block's first norm has seen."""
    attention = block.attn
    queries = attention.q_norm(_project(attention, 0, normed[:, :1]))
    keys = attention.k_norm(_project(attention, 1, normed))
    return (attention.scale * (queries * keys).float().sum(-1).mT).softmax(-1)


def feature_after(net: Any, first_block: int, tokens: Tensor) -> Tensor:
    """The network's feature [N, C], from the input of one of its blocks.

    If only the class token leaves the last block, no other token gets a query, and the tokens are averaged
    before they are made into values. That leaves a tenth of the block's work.
    """
    if not is_plain(net):
        return net.forward_head(net.norm(through(net.blocks[first_block:], tokens)))
    block, tokens = net.blocks[-1], through(net.blocks[first_block:-1], tokens)
    normed = block.norm1(tokens)
    read = _project(block.attn, 2, class_attention(block, normed) @ normed).diagonal(dim1=1, dim2=2).mT.flatten(1)
    return net.forward_head(net.norm(_finish(block, tokens[:, :1], read[:, None])))


def _project(attention: Any, part: int, tokens: Tensor) -> Tensor:
    """The queries (0), keys (1) or values (2) alone: [N, T, heads, C / heads]."""
    bias = None if attention.qkv.bias is None else attention.qkv.bias.chunk(3)[part]
    return F.linear(tokens, attention.qkv.weight.chunk(3)[part], bias).unflatten(2, (attention.num_heads, -1))


def _finish(block: Any, tokens: Tensor, read: Tensor) -> Tensor:
    tokens = tokens + block.ls1(block.attn.proj(block.attn.norm(read)))
    return tokens + block.ls2(block.mlp(block.norm2(tokens)))
