"""From a model's name or path to its file, and the models that come with the package."""

import hashlib
from pathlib import Path

import numpy as np

from luieo_edge.core.errors import LuieoError
from luieo_edge.core.files import cache_folder, write_bytes
from luieo_edge.core.images import Array

WEIGHTS = Path(__file__).parents[1] / "weights"
SUFFIXES = (".onnx", ".engine", ".safetensors")
NAMES = {"shipped": "nano", "nano": "nano", "large": "large"}
ENHANCER = WEIGHTS / "enhancer.onnx"
"""The shipped models' enhancer by itself, for when the boxes come from elsewhere."""
WITHOUT_ENCODER = ".onnx-part"
"""The suffix of an ONNX file that lacks the encoder's weights, which are not ours to ship."""


def model_file(model: Path | None, backend: str = "auto") -> Path:
    """The file that `model` means: itself, a training run's model, or a shipped one."""
    suffix = ".safetensors" if backend == "torch" else ".onnx"
    if model is None:
        return shipped_file("nano", suffix)
    if runs := [file for file in (model / f"model{suffix}", model / "model.safetensors") if file.exists()]:
        return runs[0]
    if str(model) in NAMES:
        return shipped_file(str(model), suffix)
    if not model.is_file():
        raise LuieoError(f"There is no model at {model}. Check the path, or use nano or large.")
    if model.suffix.lower() not in SUFFIXES:
        raise LuieoError(f"{model} is not a luieo-edge model. Give a file ending in {', '.join(SUFFIXES)}.")
    return model


def shipped_file(name: str, suffix: str) -> Path:
    """The .safetensors or .onnx file of a shipped model."""
    path = WEIGHTS / f"{NAMES[name]}{suffix}"
    return path if path.exists() else _completed(path.with_suffix(WITHOUT_ENCODER))


def _completed(part: Path) -> Path:
    from luieo_edge.core.encoder_weights import encoder_weights

    content = part.read_bytes()
    whole = cache_folder() / f"{part.stem}-{hashlib.sha256(content).hexdigest()[:12]}.onnx"
    if not whole.exists():
        # Protocol buffers merge when they are joined, so no `onnx` package is needed to add to a graph.
        initializers = (_field(5, _tensor(name, values)) for name, values in encoder_weights().items())
        write_bytes(whole, content + _field(7, b"".join(initializers)))
    return whole


def _tensor(name: str, values: Array) -> bytes:
    """An FP32 TensorProto: dims, data_type, name and raw_data."""
    dims, raw = b"".join(map(_varint, values.shape)), values.astype(np.dtype("<f4")).tobytes()
    return _field(1, dims) + b"\x10\x01" + _field(8, name.encode()) + _field(9, raw)


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def for_picture(model: Path | None) -> Path | None:
    """Where another detector gives the boxes, a shipped model's enhancer alone."""
    return ENHANCER if str(model or "nano") in NAMES else model
