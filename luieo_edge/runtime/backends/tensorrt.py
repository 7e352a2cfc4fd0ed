"""TensorRT: an engine file as it is, or an ONNX file whose engines are built once and cached."""

import logging
import platform
import weakref
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from luieo_edge.errors import LuieoError
from luieo_edge.export.engine_record import EngineRecord, digest
from luieo_edge.export.tensorrt_library import describe, import_tensorrt
from luieo_edge.extras import needs
from luieo_edge.files import cache_folder
from luieo_edge.runtime.backends.base import Backend, Runner, Size, UnusableError, check_frame
from luieo_edge.runtime.backends.cuda import Cuda
from luieo_edge.runtime.backends.engine_runner import EngineRunner
from luieo_edge.runtime.watchdog import excused

log = logging.getLogger(__name__)

KEPT_RUNNERS = 4
FRAME_ENGINES = 2  # Each takes minutes to build. Frames of further sizes share one plain engine.


@cache
def _logger(trt: Any) -> Any:
    """TensorRT keeps using the first logger that it is given."""
    return trt.Logger(trt.Logger.ERROR)


class EngineBackend(Backend):
    overlaps = fixed_size = True

    def __init__(self, path: Path, threads: int, cuda: Cuda) -> None:
        self._trt, self._cuda, self.threads = import_tensorrt(), cuda, threads
        self.description = f"{describe(self._trt)} on {cuda.name}"
        content, record = read_engine(path, describe(self._trt), cuda)
        self.spec = record.spec(path)
        cuda.activate()
        self._runtime = self._trt.Runtime(_logger(self._trt))
        self._engine = self._runtime.deserialize_cuda_engine(content)
        if self._engine is None:
            raise LuieoError(f"{self.description} refuses {path}, built by {record.library}. {record.mend(path)}")
        self._runners: dict[Size | None, EngineRunner] = {}
        self._free = weakref.finalize(self, _close_all, self._runners)

    def _runner(self, shape: Size | None) -> Runner:
        if shape not in self._runners:
            self._cuda.activate()
            if len(self._runners) == KEPT_RUNNERS:
                self._runners.pop(next(iter(self._runners))).close()
            self._runners[shape] = EngineRunner(self._trt, self._engine, self._cuda, shape)
        return self._runners[shape]

    def runner(self, shape: Size) -> Runner:
        return self._runner(shape)

    def frame_runner(self, frame: Size, size: int, varied: bool) -> Runner | None:
        check_frame(self.spec, frame)
        return self._runner(None) if self.spec.frame else None

    def close(self) -> None:
        self._free()
        self._engine = None


def _close_all(runners: dict[Size | None, EngineRunner]) -> None:
    while runners:
        runners.popitem()[1].close()


def read_engine(path: Path, library: str, cuda: Cuda | None) -> tuple[bytes, EngineRecord]:
    """An engine that is whole, and made for this TensorRT and this GPU."""
    record, content = EngineRecord.read(path), path.read_bytes()
    if digest(content) != record.sha256:
        raise LuieoError(f"{path} is damaged or cut short. {record.mend(path)}")
    if (record.library, record.platform) != (library, platform.machine()) or (
        cuda and not record.fits(cuda.capability)
    ):
        raise LuieoError(
            f"{path} was built by {record.library} for {record.gpu} on {record.platform}, but this is {library} "
            f"with {cuda.capability if cuda else 'no GPU'} on {platform.machine()}. {record.mend(path)}"
        )
    return content, record


class BuildingBackend(Backend):
    """An FP32 file runs in FP16, unless it was exported for TensorRT as FP32."""

    overlaps = True

    def __init__(self, path: Path, threads: int, cuda: Cuda) -> None:
        with needs("gpu", "Building an engine", UnusableError):
            from luieo_edge.export import convert, engine, graphs

        self._convert, self._build = convert.convert, engine.build
        self._path, self._cuda, self.threads = path, cuda, threads
        self._model, self._stored = graphs.read_onnx(path)
        if (self._stored.precision, self._stored.target) == ("int8", "cpu"):
            raise UnusableError(f"{path} is INT8 for a CPU. Export it with --target tensorrt.")
        self.fixed_size = self._stored.frame is not None
        to_half = (self._stored.precision, self._stored.target) == ("fp32", "cpu") and not self.fixed_size
        self.spec = replace(self._stored, precision="fp16" if to_half else self._stored.precision, target="tensorrt")
        self.description = f"{describe(import_tensorrt())} on {cuda.name}, {self.spec.precision}"
        self._engines: dict[tuple[Size | None, int], EngineBackend] = {}

    def _engine(self, frame: Size | None, size: int) -> EngineBackend:
        if (frame, size) not in self._engines:
            with excused():
                self._engines[frame, size] = self._open(frame, size)
        return self._engines[frame, size]

    def _open(self, frame: Size | None, size: int) -> EngineBackend:
        from luieo_edge import __version__

        wanted = replace(self.spec, frame=frame, size=size)
        key = f"{digest(self._model.SerializeToString())} {self.description} {wanted} {__version__}"
        path = cache_folder() / f"{digest(key.encode())[:24]}.engine"
        if path.exists():
            try:
                return EngineBackend(path, self.threads, self._cuda)
            except LuieoError:
                log.warning("The cached engine %s cannot be used, and is built again", path)
        model = self._model if self.fixed_size else self._convert(self._model, wanted, self._stored.half)
        self._build(model, wanted, self._path, path, self._cuda)
        return EngineBackend(path, self.threads, self._cuda)

    def runner(self, shape: Size) -> Runner:
        return self._engine(None, max(shape)).runner(shape)

    def frame_runner(self, frame: Size, size: int, varied: bool) -> Runner | None:
        check_frame(self.spec, frame)
        spare = sum(built is not None for built, _ in self._engines) < FRAME_ENGINES
        if self.fixed_size or (frame, size) in self._engines or (spare and not varied):
            return self._engine(frame, size).frame_runner(frame, size, varied)
        return None

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].close()
