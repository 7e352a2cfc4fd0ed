"""How much of a model goes to INT8, and how much accuracy that may cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    """The INT8 flags of `luieo export`, where each is described."""

    frames: int = 64
    min_int8: float = 0.8
    max_map_loss: float = 0.010
    min_agreement: float = 0.90
    min_psnr: float = 38
