"""Parameter groups, the learning-rate schedule and weight averaging."""

import copy
import math
from typing import Any

import torch
from torch import Tensor

from luieo_edge.models.network import Network
from luieo_edge.training.settings import TrainSettings
from luieo_edge.training.soap import BETA2, Soap


class Optimiser:
    """AdamW, with or without SOAP for the kernels. A pretrained encoder learns more slowly, and only kernels decay."""

    def __init__(self, network: Network, settings: TrainSettings) -> None:
        self.settings = settings
        self.parameters = {n: p for n, p in network.named_parameters() if p.requires_grad}
        grouped: dict[tuple[float, bool], list[Tensor]] = {}
        for name, parameter in self.parameters.items():
            lr = settings.lr * (settings.encoder_lr if "encoder." in name else 1)
            grouped.setdefault((lr, parameter.ndim > 1), []).append(parameter)
        plain: list[dict[str, Any]] = []
        preconditioned: list[dict[str, Any]] = []
        for (lr, kernels), members in grouped.items():
            group = {"params": members, "peak": lr, "weight_decay": settings.weight_decay * kernels}
            (preconditioned if kernels and settings.optimiser != "adamw" else plain).append(group)
        self.adamw = torch.optim.AdamW(plain, betas=(settings.beta1, BETA2), fused=True)
        self.methods = [self.adamw, *([Soap(preconditioned, settings.beta1)] if preconditioned else [])]
        self.owners = {p: method for method in self.methods for group in method.param_groups for p in group["params"]}

    def step(self, step: int, progress: float) -> None:
        for method in self.methods:
            for group in method.param_groups:
                group["lr"] = group["peak"] * schedule(step, progress, self.settings)
            method.step()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}:{kind}": value
            for name, parameter in self.parameters.items()
            for kind, value in self.owners[parameter].state.get(parameter, {}).items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for key, value in tensors.items():
            name, kind = key.split(":")
            parameter = self.parameters[name]
            owner = self.owners[parameter]
            if owner is self.adamw:
                # The fused update walks memory in order, so a moment needs its parameter's layout.
                like = torch.empty_like(parameter) if value.ndim else parameter.new_empty(())
            else:
                like = torch.empty_like(value, device=parameter.device if value.ndim else None)
            owner.state[parameter][kind] = like.copy_(value)


def schedule(step: int, progress: float, settings: TrainSettings) -> float:
    """The share of the peak learning rate: up from a tenth, then down a cosine."""
    warm = min(1, 0.1 + 0.9 * step / settings.warmup) if settings.warmup else 1
    return warm * (settings.final_lr + (1 - settings.final_lr) * (1 + math.cos(math.pi * progress)) / 2)


class Average:
    """An exponential moving average of a network, over about the last twentieth of its steps."""

    def __init__(self, network: Network) -> None:
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        states = zip(self.network.state_dict().values(), network.state_dict().values(), strict=True)
        self.means, self.live = zip(*(pair for pair in states if pair[0].is_floating_point()), strict=True)

    def update(self, step: int) -> None:
        torch._foreach_lerp_(self.means, self.live, max(20 / (20 + step), 5e-4))
