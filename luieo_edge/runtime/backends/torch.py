"""PyTorch, straight from a checkpoint: FP32 on the CPU, FP16 with graph replay on CUDA."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from luieo_edge.models.checkpoint import load_checkpoint
from luieo_edge.models.deployed import Deployed, WholeFrame
from luieo_edge.runtime.backends.base import Backend, Runner, Size, Tensors, UnusableError

Compute = Callable[..., dict[str, Tensor]]
KEPT_GRAPHS = 8


class TorchBackend(Backend):
    def __init__(self, path: Path, threads: int, gpu: int | None = None) -> None:
        if gpu is not None and gpu >= torch.cuda.device_count():
            raise UnusableError(
                f"PyTorch {torch.__version__} cannot use CUDA device {gpu}. Run `luieo doctor`, or use --device cpu."
            )
        self._device = torch.device("cpu" if gpu is None else f"cuda:{gpu}")
        network = load_checkpoint(path)
        self._deployed = Deployed(network).to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.spec = network.spec if gpu is None else replace(network.spec, precision="fp16")
        self.threads = threads
        where = "the CPU" if gpu is None else torch.cuda.get_device_name(gpu)
        self.description = f"PyTorch {torch.__version__} on {where}"
        self._graph = lru_cache(KEPT_GRAPHS)(self._new_graph)
        torch.set_num_threads(threads)

    def runner(self, shape: Size) -> Runner:
        return Eager(self._deployed, self._device)

    def frame_runner(self, frame: Size, size: int, varied: bool) -> Runner | None:
        return self._graph(frame, size) if self._device.type == "cuda" and not varied else None

    def _new_graph(self, frame: Size, size: int) -> Runner:
        return Replayed(WholeFrame(self._deployed, frame, size), self._device)

    def close(self) -> None:
        self._graph.cache_clear()


def _compute(model: Compute, inputs: dict[str, Tensor], device: torch.device) -> dict[str, Tensor]:
    # A captured graph cannot use autocast's cache of converted weights.
    half = torch.autocast("cuda", torch.float16, enabled=device.type == "cuda", cache_enabled=False)
    with torch.no_grad(), half:
        return model(**inputs)


class Eager:
    def __init__(self, model: Compute, device: torch.device) -> None:
        self._model, self._device = model, device

    def submit(self, inputs: Tensors) -> Callable[[], Tensors]:
        tensors = {name: torch.tensor(value, device=self._device) for name, value in inputs.items()}
        outputs = _compute(self._model, tensors, self._device)
        return lambda: {name: value.cpu().numpy() for name, value in outputs.items()}


class Replayed:
    """Upload, model and download as one CUDA graph between pinned buffers."""

    def __init__(self, model: Compute, device: torch.device) -> None:
        self._model, self._device = model, device
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: dict[str, Tensor] = {}
        self._outputs: dict[str, Tensor] = {}

    def submit(self, inputs: Tensors) -> Callable[[], Tensors]:
        with torch.cuda.device(self._device):
            self._graph = self._graph or self._capture(inputs)
            for name, value in inputs.items():
                self._inputs[name].numpy()[...] = value
            self._graph.replay()
            torch.cuda.current_stream().synchronize()
        outputs = {name: value.numpy().copy() for name, value in self._outputs.items()}
        return lambda: outputs

    def _capture(self, inputs: Tensors) -> torch.cuda.CUDAGraph:
        self._inputs = {name: torch.tensor(value).pin_memory() for name, value in inputs.items()}
        for _ in range(2):  # cuDNN picks its kernels, and the pinned outputs come to exist.
            self._pass()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            self._pass()
        return graph

    def _pass(self) -> None:
        inputs = {k: v.to(self._device, non_blocking=True) for k, v in self._inputs.items()}
        for name, value in _compute(self._model, inputs, self._device).items():
            if name not in self._outputs:
                self._outputs[name] = torch.empty(value.shape, dtype=value.dtype, pin_memory=True)
            self._outputs[name].copy_(value.contiguous(), non_blocking=True)
