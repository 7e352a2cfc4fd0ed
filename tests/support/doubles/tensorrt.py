"""The part of TensorRT that we use, computing with ONNX Runtime on the pretend GPU.

It has no other members, and a test holds each against the real bindings' signatures.
"""

import enum
import json
import os

import gpu_double as gpu
import numpy as np
import onnxruntime

__version__ = os.environ.get("DOUBLE_VERSION", "10.3.0")

DataType = enum.Enum("DataType", "FLOAT UINT8")
TensorIOMode = enum.Enum("TensorIOMode", "INPUT OUTPUT")
NetworkDefinitionCreationFlag = enum.IntEnum(
    "NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": int(__version__.startswith("10."))}
)


class ILogger:
    ERROR = 1

    def log(self, severity, msg):
        raise NotImplementedError


class Logger(ILogger):
    def __init__(self, min_severity):
        pass


class IProgressMonitor:
    def phase_start(self, phase_name, parent_phase, num_steps):
        raise NotImplementedError

    def step_complete(self, phase_name, step):
        raise NotImplementedError

    def phase_finish(self, phase_name):
        raise NotImplementedError


class INetworkDefinition:
    _model = None


class ParserError:
    def desc(self):
        return "the first error"


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        self._network._model = model
        return os.environ.get("DOUBLE_FAULT") != "parse"

    def get_error(self, index):
        return [ParserError()][index]


class IOptimizationProfile:
    def set_shape(self, input, min, opt, max):
        assert input == "image" and np.all(np.diff([min, opt, max], axis=0) >= 0)
        self._range = min, max


class ITimingCache:
    _content = b""

    def serialize(self):
        return self._content + b"timed "


class IBuilderConfig:
    __slots__ = ("_cache", "_range", "progress_monitor")

    def add_optimization_profile(self, profile):
        self._range = profile._range

    def create_timing_cache(self, serialized_timing_cache):
        cache = ITimingCache()
        cache._content = serialized_timing_cache
        return cache

    def set_timing_cache(self, cache, ignore_mismatch):
        self._cache = cache
        return True


class Builder:
    def __init__(self, logger):
        assert isinstance(logger, ILogger)
        self._logger = logger

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        config.progress_monitor.phase_start("Building", None, 1)
        if os.environ.get("DOUBLE_FAULT") == "crash":
            os._exit(139)
        if os.environ.get("DOUBLE_FAULT") == "memory":
            return self._logger.log(ILogger.ERROR, "out of memory")
        assert config.progress_monitor.step_complete("Building", 0)
        config.progress_monitor.phase_finish("Building")
        return json.dumps(getattr(config, "_range", None)).encode() + b"\n" + network._model


class Runtime:
    def __init__(self, logger):
        assert isinstance(logger, ILogger)

    def deserialize_cuda_engine(self, serialized_engine):
        head, _, model = serialized_engine.partition(b"\n")
        engine = ICudaEngine()
        engine._range, engine._session = json.loads(head), onnxruntime.InferenceSession(model)
        engine._inputs = {value.name: value for value in engine._session.get_inputs()}
        engine._tensors = engine._inputs | {value.name: value for value in engine._session.get_outputs()}
        return engine


class ICudaEngine:
    @property
    def num_io_tensors(self):
        return len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_dtype(self, name):
        return {"tensor(uint8)": DataType.UINT8, "tensor(float)": DataType.FLOAT}[self._tensors[name].type]

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name in self._inputs else TensorIOMode.OUTPUT

    def create_execution_context(self):
        context = IExecutionContext()
        context._engine, context._addresses, context._warm = self, {}, False
        context._shapes = None if self._range else {name: value.shape for name, value in self._tensors.items()}
        return context


class IExecutionContext:
    def set_input_shape(self, name, shape):
        low, high = self._engine._range
        if not np.all(np.diff([low, shape, high], axis=0) >= 0):
            return False
        outputs = self._engine._session.run(None, {name: np.zeros(shape, np.uint8)})
        self._shapes = dict(zip(self._engine._tensors, [shape, *(value.shape for value in outputs)], strict=True))
        return True

    def get_tensor_shape(self, name):
        return self._shapes[name]

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle):
        engine, stream, addresses = self._engine, gpu.live[stream_handle], dict(self._addresses)
        assert self._warm or stream.capturing is None, "captured before a warm-up"
        self._warm = True

        def tensor(name):
            dtype = np.uint8 if engine.get_tensor_dtype(name) == DataType.UINT8 else np.float32
            return np.asarray(gpu.live[addresses[name]]).view(dtype).reshape(self._shapes[name])

        def compute():
            names = [name for name in engine._tensors if name not in engine._inputs]
            values = engine._session.run(names, {name: tensor(name) for name in engine._inputs})
            for name, value in zip(names, values, strict=True):
                tensor(name)[...] = value

        stream.add(compute)
        return True
