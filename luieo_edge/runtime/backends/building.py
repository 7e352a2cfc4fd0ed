"""TensorRT, on an ONNX file whose engines are built once and cached."""

import logging
from concurrent.futures import Future
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from luieo_edge import __version__
from luieo_edge.errors import LuieoError, first_line
from luieo_edge.export.engine_record import digest
from luieo_edge.export.tensorrt_library import describe, import_tensorrt
from luieo_edge.extras import needs
from luieo_edge.files import cache_folder
from luieo_edge.runtime.backends.base import Backend, Runner, Size, UnusableError, check_frame
from luieo_edge.runtime.backends.cuda import Cuda
from luieo_edge.runtime.backends.onnxruntime import OnnxRuntimeBackend
from luieo_edge.runtime.backends.tensorrt import EngineBackend
from luieo_edge.runtime.threads import in_background
from luieo_edge.runtime.watchdog import excused

log = logging.getLogger(__name__)

FRAME_ENGINES = 2  # Each takes minutes to build. Frames of further sizes share one plain engine.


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
        self._suits_cpu = (self._stored.precision, self._stored.target) == ("fp32", "cpu") and not self.fixed_size
        precision = "fp16" if self._suits_cpu else self._stored.precision
        self.spec = replace(self._stored, precision=precision, target="tensorrt")
        self.description = self._on_gpu = f"{describe(import_tensorrt())} on {cuda.name}, {precision}"
        self._engines: dict[tuple[Size | None, int], Future[EngineBackend]] = {}
        self._frame_waits = self._given_up = False

    @cached_property
    def _cpu(self) -> Backend:
        return OnnxRuntimeBackend(self._path, self.threads)

    def _engine(self, frame: Size | None, size: int) -> EngineBackend | None:
        """None while the CPU must stand in."""
        key, cannot_wait = (frame, size), self.live and self._suits_cpu
        if key not in self._engines and not self._given_up:
            self._engines[key] = in_background(partial(self._open, frame, size))
            if cannot_wait:
                log.warning("Using the CPU until the engine for these frames is ready")
        if self._given_up or (cannot_wait and not self._engines[key].done()):
            self.description = self._cpu.description
            return None
        try:
            self.description = self._on_gpu
            return self._engines[key].result()
        except (LuieoError, OSError) as error:
            if not (self.may_fall_back and self._suits_cpu):
                raise
            log.warning("Using the CPU, as no engine could be made: %s", first_line(error))
            self._given_up, self.spec = True, self._stored
            return self._engine(frame, size)

    @excused()
    def _open(self, frame: Size | None, size: int) -> EngineBackend:
        wanted = replace(self.spec, frame=frame, size=size)
        key = f"{digest(self._model.SerializeToString())} {self._on_gpu} {wanted} {__version__}"
        path = cache_folder() / f"{digest(key.encode())[:24]}.engine"
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            try:
                return EngineBackend(path, self.threads, self._cuda)
            except LuieoError:
                log.warning("The cached engine %s cannot be used, and is built again", path)
        model = self._model if self.fixed_size else self._convert(self._model, wanted, self._stored.half)
        self._build(model, wanted, self._path, path, self._cuda)
        return EngineBackend(path, self.threads, self._cuda)

    def runner(self, shape: Size) -> Runner:
        engine = None if self._frame_waits else self._engine(None, max(shape))
        return (engine or self._cpu).runner(shape)

    def frame_runner(self, frame: Size, size: int, varied: bool) -> Runner | None:
        check_frame(self.spec, frame)
        spare = sum(built is not None for built, _ in self._engines) < FRAME_ENGINES
        wanted = self.fixed_size or (frame, size) in self._engines or (spare and not varied)
        engine = self._engine(frame, size) if wanted else None
        self._frame_waits = wanted and not engine
        return engine.frame_runner(frame, size, varied) if engine else None

    def close(self) -> None:
        while self._engines:
            engine = self._engines.popitem()[1]
            if engine.done() and not engine.exception():
                engine.result().close()
