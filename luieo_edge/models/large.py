"""`large`: `nano`'s enhancer, with a frozen DINOv2-S beside it for the boxes.

As in ViTDet (arXiv 2203.16527), a pyramid is made from tokens of one stride. They are too coarse for the edges of a
small animal, so the first stages of `nano`'s encoder add the detail at stride 8.

With the switch `ensemble`, a whole `nano` votes on every cell too. The two make unlike mistakes, and it adds about a
hundredth to the work. Each learns by itself, as that keeps their mistakes apart.
"""

from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from luieo_edge.core.spec import ModelSpec, Switches
from luieo_edge.models.dinov2 import CHANNELS, Dinov2
from luieo_edge.models.layers import Heads, conv, separable, upsample
from luieo_edge.models.mobilenet import Encoder
from luieo_edge.models.nano import Enhancer, Nano, standardise
from luieo_edge.models.network import Candidates, Network, Prediction

WIDTH = 128
NANO_VOTE = 1 / 3  # Of a logit. It names things less well than DINOv2 does, but places their edges as well.


class Pyramid(nn.Module):
    """Tokens at stride 16 and detail at stride 8, to features at strides 8, 16 and 32."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Dropout2d(0.1), conv(CHANNELS, 2 * WIDTH))
        self.lateral8, self.lateral16 = conv(24, WIDTH, 3), conv(2 * WIDTH, WIDTH)
        # Each token says something different about each of its four quarters.
        self.quarters = nn.Sequential(conv(2 * WIDTH, 4 * WIDTH), nn.PixelShuffle(2))
        self.to32 = nn.Sequential(conv(WIDTH, WIDTH, 3, 2), conv(WIDTH, WIDTH, 3))
        self.down16, self.down8 = conv(WIDTH, WIDTH, 3), nn.Sequential(separable(WIDTH), separable(WIDTH))
        self.reduce8, self.reduce16 = separable(WIDTH, 2), separable(WIDTH, 2)
        self.up16, self.up32 = conv(WIDTH, WIDTH, 3), conv(WIDTH, WIDTH, 3)

    def forward(self, detail: Tensor, tokens: Tensor) -> list[Tensor]:
        tokens = self.narrow(tokens)
        p16 = self.lateral16(tokens)
        p32 = self.to32(p16)
        p16 = p16 + self.down16(p16 + upsample(p32))
        p8 = self.down8(self.lateral8(detail) + self.quarters(tokens) + upsample(p16))
        p16 = self.up16(p16 + self.reduce8(p8))
        return [p8, p16, self.up32(p32 + self.reduce16(p16))]


class Large(Network):
    SWITCHES: ClassVar[Switches] = {"ensemble": False, "kept": 0}
    SIZE, coarse_maps = 640, True

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.enhancer = Enhancer(shared=False)
        self.dinov2, self.encoder, self.pyramid = Dinov2(), Encoder(deep=False), Pyramid()
        self.heads = Heads(lambda _: separable(WIDTH), WIDTH, (8, 16, 32), len(spec.classes))
        self.nano = None
        if self.switches["ensemble"]:
            self.nano = Nano(replace(spec, switches={}))
            self.nano.set_submodule("enhancer", nn.Identity())
        self.kept = self.frozen_copy("enhancer", "dinov2")

    def frozen_features(self, image: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):
            pixels = standardise(image)[0]
        tokens: Tensor = self.dinov2(pixels)
        return tokens

    def forward(
        self, image: Tensor, detect: bool = True, enhance: bool = True, features: Tensor | None = None
    ) -> Prediction:
        prediction = Prediction()
        with torch.autocast(image.device.type, enabled=False):
            pixels, small, mean, std = standardise(image)
            if enhance:
                prediction.correction = self.enhancer(small, mean, std, None)
        if detect:
            prediction.candidates = self.detect(pixels, self.frozen_features(image) if features is None else features)
            if self.nano and self.training:
                prediction.voter = _detect(self.nano, pixels)
        return prediction

    def detect(self, *features: Tensor) -> Candidates:
        pixels, tokens = features
        own: Candidates = self.heads(self.pyramid(self.encoder.to8(self.encoder.trunk(pixels)), tokens))
        if self.nano and not self.training:
            vote = _detect(self.nano, pixels)
            logits = own.logits.float() * (1 - NANO_VOTE) + vote.logits.float() * NANO_VOTE
            own = own._replace(logits=logits, boxes=(own.boxes + vote.boxes) * 0.5)
        return self.with_kept(own._replace(features=tokens), self.kept, *features)

    def frozen(self) -> list[nn.Module]:
        return [*([self.kept] if self.kept else []), *(self.nano.frozen() if self.nano else [])]

    def load_pretrained(self, images: Tensor) -> None:
        self.encoder.load_pretrained(standardise(images)[0])
        if self.nano:
            self.nano.load_pretrained(images)


def _detect(nano: Nano, pixels: Tensor) -> Candidates:
    return nano.detect(nano.encoder.trunk(pixels))
