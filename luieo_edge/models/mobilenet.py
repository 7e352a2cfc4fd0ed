"""`nano`'s encoder: MobileNetV3-small (arXiv 1905.02244), slimmed when its weights are loaded.

On standardised frames the squeeze-excite gates barely vary, and they nearly shut many channels. So
each gate's mean is folded into the next convolution, and only the channels that carry about nine
tenths of each block's output are kept. After the stem, ReLU stands in for hard-swish, which has no
integer kernel.
"""

from typing import Any

import torch
from torch import Tensor, nn

from luieo_edge.core.errors import LuieoError, first_line
from luieo_edge.models.layers import InvertedResidual, conv

PRETRAINED = "mobilenetv3_small_100.lamb_in1k"


class Encoder(nn.Module):
    """`trunk` ends at stride 8 and serves both tasks. The rest gives 24, 48 and 96 channels."""

    def __init__(self, deep: bool = True) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            conv(3, 16, 3, 2, act=nn.Hardswish),
            InvertedResidual(16, 16, 16, 3, 2, nn.ReLU),
            InvertedResidual(16, 64, 24, 3, 2, nn.ReLU),
        )
        self.to8 = InvertedResidual(24, 64, 24, 3, 1, nn.ReLU)
        if not deep:
            return
        self.to16 = nn.Sequential(
            InvertedResidual(24, 80, 40, 5, 2, nn.ReLU),
            InvertedResidual(40, 160, 40, 5, 1, nn.ReLU),
            InvertedResidual(40, 128, 40, 5, 1, nn.ReLU),
            InvertedResidual(40, 96, 48, 5, 1, nn.ReLU),
            InvertedResidual(48, 96, 48, 5, 1, nn.ReLU),
        )
        self.to32 = nn.Sequential(
            InvertedResidual(48, 224, 96, 5, 2, nn.ReLU),
            InvertedResidual(96, 320, 96, 5, 1, nn.ReLU),
            InvertedResidual(96, 288, 96, 5, 1, nn.ReLU),
        )

    @torch.no_grad()
    def load_pretrained(self, pixels: Tensor) -> None:
        """Take ImageNet weights, slimmed by how they respond to standardised BGR `pixels`."""
        import timm

        try:
            source: Any = timm.create_model(PRETRAINED, pretrained=True).eval()
        except Exception as error:  # The errors of the hub and of its HTTP client share no narrower base.
            raise LuieoError(
                f"Cannot download timm/{PRETRAINED} ({first_line(error)}). "
                "Go online once, or start from the shipped model with `--from shipped`."
            ) from error
        source.conv_stem.weight.copy_(source.conv_stem.weight.flip(1))  # RGB to BGR.
        _copy(source.conv_stem, source.bn1, self.trunk[0], slice(None))
        features = source.bn1(source.conv_stem(pixels))
        blocks = (block for stage in source.blocks for block in stage)
        for ours in (part for part in self.modules() if isinstance(part, InvertedResidual)):
            theirs = next(blocks)
            _slim(theirs, ours, features)
            features = theirs(features)


def _slim(theirs: Any, ours: Any, features: Tensor) -> None:
    if ours.widen:
        filtered = theirs.bn2(theirs.conv_dw(theirs.bn1(theirs.conv_pw(features))))
        filter_norm, narrow, narrow_norm = theirs.bn2, theirs.conv_pwl, theirs.bn3
    else:
        filtered = theirs.bn1(theirs.conv_dw(features))
        filter_norm, narrow, narrow_norm = theirs.bn1, theirs.conv_pw, theirs.bn2
    gated = theirs.se(filtered)
    gate = (gated * filtered).sum((0, 2, 3)) / filtered.square().sum((0, 2, 3)).clamp(1e-9)
    weight = narrow.weight.flatten(1)
    scaled = weight * (narrow_norm.weight / (narrow_norm.running_var + narrow_norm.eps).sqrt())[:, None]
    carried = gated.var((0, 2, 3)) * scaled.square().sum(0)
    kept = carried.topk(ours.filter[0].out_channels).indices.sort().values

    if ours.widen:
        _copy(theirs.conv_pw, theirs.bn1, ours.widen, kept)
    _copy(theirs.conv_dw, filter_norm, ours.filter, kept)
    slim = (weight * gate)[:, kept]
    ours.narrow[0].weight.copy_(slim[..., None, None])
    ours.narrow[1].load_state_dict(narrow_norm.state_dict())
    lost = weight @ gated.mean((0, 2, 3)) - slim @ filtered.mean((0, 2, 3))[kept]
    ours.narrow[1].running_mean -= lost


def _copy(convolution: Any, norm: Any, ours: Any, kept: Tensor | slice) -> None:
    ours[0].weight.copy_(convolution.weight[kept])
    ours[1].load_state_dict({k: v[kept] if v.ndim else v for k, v in norm.state_dict().items()})
