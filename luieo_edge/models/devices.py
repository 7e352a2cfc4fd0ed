"""Which device PyTorch computes on."""

import logging
import os

import torch

from luieo_edge.errors import LuieoError
from luieo_edge.runtime.device import Device

log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. CUDA that is asked for and unusable is an error."""
    wanted = Device.parse(name)
    if wanted.kind == "cpu":
        return torch.device("cpu")
    index = int(os.environ.get("LOCAL_RANK", wanted.number))
    if index < torch.cuda.device_count():
        torch.cuda.set_device(index)
        return torch.device("cuda", index)
    if wanted.kind == "cuda":
        raise LuieoError(
            f"PyTorch {torch.__version__} cannot use CUDA device {index}. Run `luieo doctor`, or use --device cpu."
        )
    log.info("Using the CPU: PyTorch sees no CUDA device")
    return torch.device("cpu")
