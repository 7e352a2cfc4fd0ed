"""From a model file, --backend and --device to a working pipeline."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2

from luieo_edge.core.device import Device
from luieo_edge.core.errors import LuieoError, UnusableError
from luieo_edge.core.extras import needs
from luieo_edge.core.settings import Detecting, Loading, PathLike, Predicting
from luieo_edge.core.shipped import for_picture, model_file
from luieo_edge.core.text import class_key
from luieo_edge.core.threads import default_threads
from luieo_edge.graphs import tensorrt_library
from luieo_edge.runtime.backends.base import Backend
from luieo_edge.runtime.detectors import open_detector
from luieo_edge.runtime.pipeline import Pipeline

log = logging.getLogger(__name__)


def _tensorrt(path: Path, threads: int, gpu: int | None) -> Backend:
    tensorrt_library.installed()
    from luieo_edge.core import cuda

    if path.suffix.lower() != ".engine":
        device = cuda.open_cuda(gpu or 0)
        from luieo_edge.runtime.backends import building

        return building.BuildingBackend(path, threads, device)
    from luieo_edge.runtime.backends import tensorrt

    # A wrong or damaged file is worth knowing about even on a machine with no GPU.
    tensorrt.read_engine(path, tensorrt_library.describe(tensorrt_library.import_tensorrt()), None)
    return tensorrt.EngineBackend(path, threads, cuda.open_cuda(gpu or 0))


def _onnxruntime(path: Path, threads: int, gpu: int | None) -> Backend:
    from luieo_edge.runtime.backends.onnxruntime import OnnxRuntimeBackend

    return OnnxRuntimeBackend(path, threads, gpu)


def _torch(path: Path, threads: int, gpu: int | None) -> Backend:
    with needs("train", "Running a checkpoint", UnusableError):
        from luieo_edge.runtime.backends.torch import TorchBackend

    return TorchBackend(path, threads, gpu)


OPENERS: dict[str, Callable[[Path, int, int | None], Backend]] = {
    "tensorrt": _tensorrt,
    "onnxruntime": _onnxruntime,
    "torch": _torch,
}
# For each kind of file, the back ends and devices that can run it, fastest first.
WAYS = {
    ".onnx": [("tensorrt", "cuda"), ("onnxruntime", "cuda"), ("onnxruntime", "cpu")],
    ".engine": [("tensorrt", "cuda")],
    ".safetensors": [("torch", "cuda"), ("torch", "cpu")],
}


def load(
    model: PathLike | None = None,
    backend: str = "auto",
    threads: int | None = None,
    size: int | None = None,
    conf: float = 0.25,
    device: str = "auto",
    **options: Any,
) -> Pipeline:
    """Open "nano", "large", an ONNX file, a checkpoint, an engine or a training folder.

    `size` is the long side of the network's input, and `conf` the lowest score to report.
    `threads`, if given, also sets OpenCV's thread count for the whole process.
    The other options are `detector`, `detector_input`, `tiles`, `classes` and `ignore`, as in `luieo run`.
    """
    given = {"model": model, "backend": backend, "threads": threads, "size": size, "conf": conf, "device": device}
    return load_as(Predicting.read(None, **given, **options))


def load_as(settings: Loading) -> Pipeline:
    if settings.threads:
        cv2.setNumThreads(settings.threads)
    picture_alone = isinstance(settings, Detecting) and settings.detector and settings.backend != "torch"
    model = for_picture(settings.model) if picture_alone else settings.model
    opened, on_gpu = _open_backend(model, settings.backend, settings.device, settings.threads)
    pipeline = Pipeline(opened, opened.spec.size if settings.size is None else settings.size)
    if isinstance(settings, Detecting):
        detector = open_detector(settings.detector, settings, opened.threads, on_gpu) if settings.detector else None
        pipeline = replace(pipeline, tiles=settings.tiles, detector=detector)
    if isinstance(settings, Predicting):
        wanted = tuple(index for entry in settings.classes for index in _indices(entry, pipeline.classes))
        pipeline = replace(pipeline, conf=settings.conf, wanted=wanted, ignored=settings.ignore)
    return pipeline


def _indices(entry: str, classes: tuple[str, ...]) -> list[int]:
    """Of one name, which may hold a comma, or of several with commas between."""
    keys = list(map(class_key, classes))
    names = [entry] if class_key(entry) in keys else entry.split(",")
    if unknown := [name for name in names if class_key(name) not in keys]:
        raise LuieoError(
            f"The model has no class `{unknown[0].strip()}`. Use: {', '.join(classes) or 'another model'}."
        )
    return [keys.index(class_key(name)) for name in names]


def _open_backend(model: Path | None, backend: str, device: str, threads: int | None) -> tuple[Backend, bool]:
    """The back end, and whether it is on a GPU."""
    if backend != "auto" and backend not in OPENERS:
        raise LuieoError(f"`{backend}` is not a back end. Use auto, {', '.join(OPENERS)}.")
    path, wanted = model_file(model, backend), Device.parse(device)
    ways = WAYS[path.suffix.lower()]
    chosen = [(name, kind) for name, kind in ways if backend in ("auto", name) and wanted.kind in ("auto", kind)]
    if not chosen:
        raise LuieoError(
            f"{path} does not run with --backend {backend} --device {device}. "
            f"Use {' or '.join(f'{name} on {kind}' for name, kind in ways)}."
        )
    passed_over = []
    for name, kind in chosen:
        try:
            opened = OPENERS[name](path, threads or default_threads(), wanted.number if kind == "cuda" else None)
        except UnusableError as error:
            passed_over.append(str(error))
            continue
        opened.may_fall_back = len(chosen) == len(ways) and wanted.kind == "auto"
        causes = "; ".join(reason.partition(". ")[0] for reason in passed_over)
        log.info("Using %s%s", opened.description, f" ({causes})" if causes else "")
        return opened, kind == "cuda"
    raise UnusableError(" ".join(dict.fromkeys(passed_over)))
