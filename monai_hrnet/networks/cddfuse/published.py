"""Reads a checkpoint in the layout that CDDFuse's authors publish."""

import re
from typing import Any

from torch import Tensor

PARTS = ("DIDF_Encoder", "DIDF_Decoder", "BaseFuseLayer", "DetailFuseLayer")
_RENAMES = (
    (r"\.module\.", "."),
    (r"^DIDF_(En|De)coder\.", ""),
    (r"^BaseFuseLayer", "fuse_base"),
    (r"^DetailFuseLayer\.net", "fuse_detail"),
    (r"^patch_embed\.proj", "embed"),
    (r"^encoder_level1", "encoder"),
    (r"^encoder_level2", "decoder"),
    (r"^baseFeature", "base"),
    (r"^detailFeature\.net", "detail"),
    (r"^reduce_channel", "join"),
    (r"norm1\.body", "attention_norm"),
    (r"norm2\.body", "feed_norm"),
    (r"\.attn\.", ".attention."),
    (r"\.(ffn|mlp)\.", ".feed."),
    (r"\.scale$", ".temperature"),
    (r"\.(qkv|qkv1|project_in)\.", ".expand."),
    (r"\.(qkv_dwconv|qkv2|dwconv)\.", ".local."),
    (r"\.(project_out|proj)\.", ".reduce."),
    (r"theta_(\w+)\.bottleneckBlock\.([035])", lambda match: f"{match[1]}.{'035'.index(match[2]) * 2}"),
    (r"shffleconv", "mix"),
)


def from_published(checkpoint: dict[str, Any]) -> dict[str, Tensor]:
    """Our state dict, from one that has a state dict for each of `PARTS`."""
    state = {}
    for part in PARTS:
        for key, tensor in checkpoint[part].items():
            name = f"{part}.{key}"
            for pattern, replacement in _RENAMES:
                name = re.sub(pattern, replacement, name)  # type: ignore[call-overload]
            state[name] = tensor
    return state
