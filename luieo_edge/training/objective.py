"""Which losses each kind of batch gives each architecture."""

from torch import Tensor, nn
from torch.nn import functional as F

from luieo_edge.models.network import Network, Prediction, unit_pixels
from luieo_edge.training.batches import Batch, BoxBatch, PairBatch, SimulatedBatch
from luieo_edge.training.detection_loss import detection_loss
from luieo_edge.training.distillation import distillation_loss
from luieo_edge.training.picture_loss import correction_loss, map_loss, physical_loss, smoothness_loss
from luieo_edge.training.precision import mixed_precision
from luieo_edge.training.settings import TrainSettings

LEPF_WEIGHT = 10  # Of both terms of its Eq. 11, in the authors' release.
Losses = dict[str, Tensor]


class Objective(nn.Module):
    """The named, weighted losses of one batch of each kind."""

    def __init__(self, network: Network, settings: TrainSettings, teacher: Network | None) -> None:
        super().__init__()
        self.network, self.settings, self.teacher = network, settings, teacher
        switches = network.switches
        self.physics = switches.get("physics") and switches["enhance"] and settings.tasks != "detect"

    def forward(self, batches: list[Batch]) -> Losses:
        losses: Losses = {}
        for batch in batches:
            real, device = isinstance(batch, BoxBatch), batch.images.device
            cached = [batch.features.float()] if isinstance(batch, BoxBatch) and batch.features is not None else []
            with mixed_precision(device):
                prediction = self.network(batch.images, real, not real or bool(self.physics), *cached)
                taught = self.teacher(batch.images, True, False) if real and self.teacher else None
            if taught:
                losses |= {k: self.settings.distil * v for k, v in distillation_loss(prediction, taught).items()}
            if isinstance(batch, BoxBatch):
                losses |= self.real(prediction, batch)
            elif isinstance(batch, SimulatedBatch):
                losses |= self.simulated(prediction, batch)
            else:
                losses |= self.paired(prediction, batch)
        return losses

    def real(self, prediction: Prediction, batch: BoxBatch) -> Losses:
        """Detection; for LUIEO, its Eq. 6 with L_I as the only enhancement loss."""
        assert prediction.candidates
        losses = detection_loss(prediction.candidates, batch, self.settings.mining)
        if prediction.voter:
            losses |= {
                f"voter {k}": v for k, v in detection_loss(prediction.voter, batch, self.settings.mining).items()
            }
        if not self.physics:
            return losses
        alpha = self.settings.alpha
        weighted = {name: (1 - alpha) * loss for name, loss in losses.items()}
        return weighted | {"I real": alpha * _reconstruction(prediction, batch)}

    def simulated(self, prediction: Prediction, batch: SimulatedBatch) -> Losses:
        """LUIEO's Eq. 4."""
        clean, light, transmission = _decomposition(prediction)
        losses = {
            "J": F.l1_loss(clean, batch.clean),
            "B": map_loss(light, batch.light),
            "t": map_loss(transmission, batch.transmission),
        }
        if self.physics:
            losses["I"] = self.settings.physical_weight * _reconstruction(prediction, batch)
        return losses

    def paired(self, prediction: Prediction, batch: PairBatch) -> Losses:
        if prediction.correction:
            # The maps are coarse, so every fourth pixel judges them as well as all would.
            pixels, target = (unit_pixels(p[:, 2::4, 2::4]).contiguous() for p in batch)
            return correction_loss(prediction.correction, pixels, target)
        assert prediction.clean is not None
        switches, target = self.network.switches, unit_pixels(batch.targets)
        if self.network.spec.physical_maps:
            return {"J paired": F.l1_loss(prediction.clean, target)}
        error = F.l1_loss if switches["l1"] else F.mse_loss
        losses = {"picture": LEPF_WEIGHT * error(prediction.clean, target)}
        if switches["tv"] and prediction.curve is not None:
            losses["smooth"] = LEPF_WEIGHT * smoothness_loss(prediction.curve)
        return losses


def _decomposition(prediction: Prediction) -> tuple[Tensor, Tensor, Tensor]:
    clean, light, transmission = prediction.clean, prediction.light, prediction.transmission
    assert clean is not None and light is not None and transmission is not None
    return clean, light, transmission


def _reconstruction(prediction: Prediction, batch: Batch) -> Tensor:
    return physical_loss(unit_pixels(batch.images), *_decomposition(prediction))
