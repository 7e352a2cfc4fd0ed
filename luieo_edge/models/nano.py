"""`nano`: LUIEO's idea (arXiv 2412.07009), cut down for a vehicle.

It keeps the shared encoder, SPPF, attention, path aggregation and decoupled anchor-free heads. It
departs in two ways: the encoder is a slimmed ImageNet MobileNetV3, and no picture is decoded.
I = J·t + B·(1 − t) inverts to a gain and an offset that vary slowly, so it predicts those on a
coarse grid, and the runtime applies them to the full frame.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from luieo_edge.core.spec import ModelSpec, Switches
from luieo_edge.models.layers import SPPF, Activation, Heads, Transformer, conv, separable, upsample
from luieo_edge.models.mobilenet import Encoder
from luieo_edge.models.network import Candidates, Correction, Network, Prediction

WIDTH = 64
GRID = 16
STD_FLOOR = 4 / 255  # Keeps a flat channel's noise from being blown up to full contrast.


def standardise(image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Take most of the water's colour and haze out of B×H×W×3 pixels.

    Returns the B×3×H×W result, the 0–1 frame at stride 8, and its channels' mean and spread.
    """
    pixels = image.float().permute(0, 3, 1, 2)
    # On three channels, ONNX Runtime pools 20 times slower than it resizes.
    small = F.interpolate(pixels, scale_factor=1 / 8, mode="bilinear") * (1 / 255)
    mean, std = statistics(small)
    return (pixels - mean * 255) * (1 / 255 / std), small, mean, std


def statistics(small: Tensor) -> tuple[Tensor, Tensor]:
    mean = small.mean((2, 3), keepdim=True)
    distance = (small - mean).abs()
    # Capping outliers keeps a lamp in view from changing how the rest is seen.
    capped = torch.minimum(distance, 3 * distance.mean((2, 3), keepdim=True))
    return mean, 1.3 * capped.mean((2, 3), keepdim=True) + STD_FLOOR


class Pyramid(nn.Module):
    """Encoder features at strides 8, 16 and 32, mixed top-down and then bottom-up."""

    def __init__(self, between: Activation) -> None:
        super().__init__()
        self.lateral8, self.lateral16 = conv(24, WIDTH), conv(48, WIDTH)
        self.sppf = SPPF(96, WIDTH, WIDTH)
        self.attention = Transformer(WIDTH, heads=2)
        self.down16, self.down8 = conv(WIDTH, WIDTH, 3), separable(WIDTH, 1, between)
        self.reduce8, self.reduce16 = separable(WIDTH, 2, between), separable(WIDTH, 2, between)
        self.up16, self.up32 = separable(WIDTH, 1, between), conv(WIDTH, WIDTH, 3)

    def forward(self, e8: Tensor, e16: Tensor, e32: Tensor) -> list[Tensor]:
        p32 = self.sppf(e32)
        p32 = self.attention(p32.flatten(2).transpose(1, 2)).transpose(1, 2).reshape(p32.shape)
        p16 = self.down16(self.lateral16(e16) + upsample(p32))
        p8 = self.down8(self.lateral8(e8) + upsample(p16))
        p16 = self.up16(p16 + self.reduce8(p8))
        return [p8, p16, self.up32(p32 + self.reduce16(p16))]


class Enhancer(nn.Module):
    """A colour matrix for the whole frame, and a gain and an offset on a 16×16 grid."""

    def __init__(self, shared: bool) -> None:
        super().__init__()
        self.texture = nn.Conv2d(24, 8, 1) if shared else None
        self.tones = nn.Conv2d(6, 18, 1)
        cell = 18 + 6 + (8 if shared else 0)
        self.cells = nn.Sequential(nn.Conv2d(cell, 32, 3, padding=1), nn.ReLU())
        self.frame = nn.Sequential(nn.Conv2d(cell + 32 + 6, 96, 1), nn.ReLU(), nn.Conv2d(96, 64, 1), nn.ReLU())
        self.context = nn.Conv2d(64, 32, 1)
        self.local = nn.Sequential(nn.Conv2d(32, 32, 3, padding=2, dilation=2), nn.ReLU())
        self.matrix, self.maps = nn.Conv2d(64, 21, 1), nn.Conv2d(32, 6, 1)
        for parameter in (*self.matrix.parameters(), *self.maps.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, small: Tensor, mean: Tensor, std: Tensor, shared: Tensor | None) -> Correction:
        """`small` is the 0–1 frame at stride 8, `shared` the encoder's features there."""
        # The gain would magnify a lamp's pull on the mean, so the statistics are taken again without it.
        mean, std = statistics(torch.minimum(small, mean + 2.5 * std))
        pixels = torch.cat([small * 4 - 2, ((small - mean) / std).clamp(max=4)], 1)
        # Averaged, the tone features are a learned histogram that one bright lamp barely moves.
        features = [pixels, torch.tanh(self.tones(pixels))]
        if self.texture is not None and shared is not None:
            features.append(torch.tanh(self.texture(shared.float() * 0.1)))
        grid = F.interpolate(F.avg_pool2d(torch.cat(features, 1), 2), (2 * GRID,) * 2, mode="bilinear")
        grid = F.avg_pool2d(grid, 2)
        cells = self.cells(grid)
        summary = torch.cat([grid, cells], 1).mean((2, 3), keepdim=True)
        frame = self.frame(torch.cat([summary, torch.log(mean + 0.02) + 1, torch.log(std) + 2], 1))
        # Where the grid is flat to within a few grey levels there is only noise to bring out.
        thumbnail = grid[:, :3] / 4 + 0.5
        spread = (thumbnail - thumbnail.mean((2, 3), keepdim=True)).abs().mean((1, 2, 3), keepdim=True)
        strength = (spread * (255 / 1.5) - 0.7).clamp(0, 1)
        colour = self._colour(self.matrix(frame).flatten(1), mean.flatten(1), std.flatten(1))
        colour = torch.eye(3, 4, device=colour.device) * (1 - strength[:, 0]) + colour * strength[:, 0]

        cells = F.relu(cells + self.context(frame))
        contrast, shift = (strength * torch.tanh(self.maps(cells + self.local(cells)))).split(3, 1)
        gain = torch.exp(0.69 * contrast)
        level = colour[..., :3] @ thumbnail.flatten(2) + colour[..., 3:]
        level = level.reshape(-1, 3, GRID, GRID).clamp(0, 1)
        return Correction(colour, gain, (1 - gain) * level + 0.4 * shift)

    @staticmethod
    def _colour(values: Tensor, mean: Tensor, std: Tensor) -> Tensor:
        """Part of the way from no change to plain standardisation, and a correction to that."""
        stretch, centre, gain, shift, cross = values.split([3, 3, 3, 3, 9], 1)
        standard = 0.2 / (std + STD_FLOOR)
        diagonal = torch.exp(torch.sigmoid(stretch) * torch.log(standard) + 0.6 * torch.tanh(gain))
        eye = torch.eye(3, device=values.device)
        matrix = diagonal[:, None] * (eye + torch.tanh(cross).reshape(-1, 3, 3) * (1 - eye))
        level = mean + torch.sigmoid(centre) * (0.45 - mean) + 0.2 * torch.tanh(shift)
        return torch.cat([matrix, level[..., None] - matrix @ mean[..., None]], 2)


class Nano(Network):
    SWITCHES: ClassVar[Switches] = {"shared": True, "train_trunk": False, "inner_relu": False, "kept": 0}
    SIZE, coarse_maps = 512, True

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.encoder = Encoder()
        self.enhancer = Enhancer(bool(self.switches["shared"]))
        if spec.classes:
            between = nn.ReLU if self.switches["inner_relu"] else nn.Identity
            self.pyramid = Pyramid(between)
            self.heads = Heads(lambda _: separable(WIDTH, 1, between), WIDTH, (8, 16, 32), len(spec.classes))
        self.kept = self.frozen_copy("enhancer", "encoder.trunk")

    def forward(self, image: Tensor, detect: bool = True, enhance: bool = True) -> Prediction:
        with torch.autocast(image.device.type, enabled=False):
            pixels, small, mean, std = standardise(image)
        detect = detect and bool(self.spec.classes)
        shared = self.encoder.trunk(pixels) if detect or self.switches["shared"] else None
        prediction = Prediction()
        if enhance:
            with torch.autocast(image.device.type, enabled=False):
                prediction.correction = self.enhancer(small, mean, std, shared)
        if detect and shared is not None:
            prediction.candidates = self.detect(shared)
        return prediction

    def detect(self, *features: Tensor) -> Candidates:
        e8 = self.encoder.to8(*features)
        e16 = self.encoder.to16(e8)
        e32 = self.encoder.to32(e16)
        own: Candidates = self.heads(self.pyramid(e8, e16, e32))
        return self.with_kept(
            own._replace(features=torch.cat([e16, upsample(e32)], 1)) if self.training else own, self.kept, *features
        )

    def load_pretrained(self, images: Tensor) -> None:
        self.encoder.load_pretrained(standardise(images)[0])

    def frozen(self) -> list[nn.Module]:
        # The trunk is a third of a training step on a CPU. While it is fixed, training either task
        # also leaves the other exactly as it was.
        if self.kept:
            return [self.encoder.trunk, self.kept]
        return [] if self.switches["train_trunk"] else [self.encoder.trunk]
