"""Any network behind the tensors that the runtime reads (docs/formats.md)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from luieo_edge.models.network import Correction, Network, unit_pixels
from luieo_edge.preprocess import halvings, input_shape
from luieo_edge.runtime.boxes import MAX_CANDIDATES


class Deployed(nn.Module):
    """The plain graph: a small uint8 picture in; a correction and candidate boxes out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.eval()

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        prediction = self.network(image)
        with torch.autocast(image.device.type, enabled=False):
            correction = prediction.correction or _as_maps(unit_pixels(image), prediction.clean.float())
            outputs: dict[str, Tensor] = correction._asdict()
        if found := prediction.candidates:
            outputs |= {"boxes": found.boxes, "scores": found.logits.float().sigmoid()}
        if prediction.light is not None:
            outputs |= {"light": prediction.light.float(), "transmission": prediction.transmission.float()}
        return outputs


def _as_maps(pixels: Tensor, clean: Tensor) -> Correction:
    """A predicted picture as maps, so that a larger frame keeps its own detail.

    The gain is the local slope of `clean` against `pixels`, as in a guided filter. The offset is
    the rest, so at the network's own size the maps give `clean` exactly.
    """
    products = torch.cat([pixels, clean, pixels * clean, pixels * pixels], 1)
    cells = F.avg_pool2d(F.avg_pool2d(products, 8), 3, 1, 1, count_include_pad=False)
    before, after, cross, power = cells.split(3, 1)
    slope = (cross - before * after + 1e-4) / (power - before * before + 1e-4)
    gain = F.interpolate(slope.clamp(0.5, 3), scale_factor=8.0, mode="bilinear")
    return Correction(torch.eye(3, 4, device=pixels.device)[None], gain, clean - gain * pixels)


class WholeFrame(nn.Module):
    """The frame graph of `export.frame_graph`, for PyTorch on a GPU."""

    def __init__(self, deployed: Deployed, frame: tuple[int, int], size: int) -> None:
        super().__init__()
        self.deployed, self.frame, self.shape = deployed, frame, input_shape(*frame, size)
        self.running: Correction | None = None

    def forward(self, frame: Tensor, steering: Tensor) -> dict[str, Tensor]:
        small = pixels = frame.permute(0, 3, 1, 2).float()
        for _ in range(halvings(self.frame, self.shape)):
            small = (F.avg_pool2d(small, 2) + 0.5).floor()
        small = (F.interpolate(small, self.shape[::-1], mode="bilinear") + 0.5).floor()
        outputs: dict[str, Tensor] = self.deployed(small.permute(0, 2, 3, 1))
        with torch.autocast(frame.device.type, enabled=False):
            own = Correction(*(outputs.pop(name) for name in Correction._fields))
            self.running = self.running or Correction(*(part.clone() for part in own))
            for old, new in zip(self.running, own, strict=True):
                old.lerp_(new, steering[0])
            enhanced = self.running.apply(pixels / 255 - steering[1:, None, None])
            outputs["enhanced"] = (enhanced * 255).clamp(0, 255).round().byte().permute(0, 2, 3, 1)
        if "boxes" in outputs:
            boxes, scores = outputs.pop("boxes")[0], outputs.pop("scores")[0]
            best, index = scores.flatten().topk(min(MAX_CANDIDATES, scores.numel()))
            sides = boxes[index // scores.shape[1]].unbind(1)
            scaled = [side * (self.frame[i % 2] / self.shape[i % 2]) for i, side in enumerate(sides)]
            outputs["detections"] = torch.stack([*scaled, best, (index % scores.shape[1]).float()], 1)[None]
        return outputs
