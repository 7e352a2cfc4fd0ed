"""What every architecture offers to training and export."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from luieo_edge.core.errors import LuieoError
from luieo_edge.core.spec import ModelSpec, Switches


class Candidates(NamedTuple):
    """One box for each of the A cells of all pyramid levels, in input pixels."""

    logits: Tensor
    """B×A×classes."""
    boxes: Tensor
    """B×A×4 left, top, right, bottom."""
    centres: Tensor
    """A×2."""
    features: Tensor | None = None
    """B×C×H/16×W/16: what a teacher shows its student, and what the student matches to that."""


class Correction(NamedTuple):
    """enhanced = gain · clamp(colour · [pixel, 1]) + offset, on 0–1 BGR."""

    colour: Tensor
    """B×3×4."""
    gain: Tensor
    """B×3×h×w, stretched bilinearly over the frame."""
    offset: Tensor
    """B×3×h×w."""

    def apply(self, pixels: Tensor) -> Tensor:
        """B×3×H×W pixels of any size, corrected but not yet clamped."""
        mixed = torch.baddbmm(self.colour[..., 3:], self.colour[..., :3], pixels.flatten(2))
        maps = torch.cat([self.gain, self.offset], 1).contiguous()
        gain, offset = F.interpolate(maps, pixels.shape[2:], mode="bilinear").chunk(2, 1)
        return gain * mixed.view(pixels.shape).clamp(0, 1) + offset


@dataclass
class Prediction:
    candidates: Candidates | None = None
    voter: Candidates | None = None
    """In training, those of an ensemble's other member."""
    correction: Correction | None = None
    """From a network that predicts maps."""
    clean: Tensor | None = None
    """B×3×H×W, 0–1 BGR, from a network that predicts the picture itself."""
    light: Tensor | None = None
    transmission: Tensor | None = None
    curve: Tensor | None = None


class Network(nn.Module):
    """Takes B×H×W×3 uint8 BGR, with H and W multiples of 32."""

    SWITCHES: ClassVar[Switches] = {}
    SIZE: ClassVar[int]
    """The default long side of the input."""
    CLASSES: ClassVar[int] = 9
    """As many as its shipped model or its paper has."""
    FIXED_NORMS_FROM: ClassVar[float] = 1
    """The share of a training run after which batch norms use their running statistics."""

    coarse_maps = physical_maps = False
    """What it can do, as `ModelSpec` records it."""
    frozen_features: Callable[[Tensor], Tensor] | None = None
    """Where a fixed encoder is most of the work: its features, which `forward` takes as a fourth argument."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        if unknown := set(spec.switches) - set(self.SWITCHES):
            raise LuieoError(f"{spec.arch} has no switch `{min(unknown)}`. Use: {', '.join(self.SWITCHES)}.")
        self.spec = spec
        self.switches = self.SWITCHES | spec.switches

    def forward(self, image: Tensor, detect: bool = True, enhance: bool = True) -> Prediction:
        raise NotImplementedError

    def frozen_copy(self, *shared: str) -> "Network | None":
        """Where the switch `kept` asks for one: an earlier detector, without the `shared` parts of this one."""
        if not (depth := int(self.switches["kept"])):
            return None
        copy = type(self)(replace(self.spec, switches=self.spec.switches | {"kept": depth - 1}))
        for name in shared:
            copy.set_submodule(name, nn.Identity())
        return copy

    def detect(self, *features: Tensor) -> Candidates:
        """From the features that a frozen copy shares."""
        raise NotImplementedError

    def with_kept(self, own: Candidates, kept: "Network | None", *features: Tensor) -> Candidates:
        if kept is None or self.training:
            return own
        earlier = kept.detect(*features)
        return Candidates(*(torch.cat(pair, -2) for pair in zip(own[:3], earlier[:3], strict=True)))

    def load_pretrained(self, images: Tensor) -> None:
        """Start from published weights, if there are any, fitted to a batch of training images."""

    def frozen(self) -> list[nn.Module]:
        """The parts that training leaves as they are."""
        return []


def unit_pixels(image: Tensor) -> Tensor:
    """B×H×W×3 uint8 as B×3×H×W, 0–1."""
    return image.float().permute(0, 3, 1, 2) * (1 / 255)
