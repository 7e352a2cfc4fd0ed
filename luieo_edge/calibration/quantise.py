"""Writing Q/DQ nodes around chosen convolutions and matrix products.

For TensorRT, inputs and weights are signed and symmetric, and it fuses the rest itself. ONNX
Runtime uses an integer kernel only where the output is quantised too, and is fastest on unsigned
activations, so for a CPU whole stretches of the graph are kept in integers.
"""

from collections.abc import Collection, Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

from luieo_edge.calibration.ranges import Histogram
from luieo_edge.core.images import Array
from luieo_edge.core.spec import Target
from luieo_edge.graphs.editing import copy_of, heavy_layers, reachable, readers_of, replace_nodes

SMALLEST_SCALE = float(np.finfo(np.float16).tiny)
KEEP_RANGE = ("MaxPool", "Resize")
OUTPUT_AXIS = {"Conv": 0, "MatMul": 1}  # Of a layer's weights.
JOIN = ("Add", "Concat")


class Quantiser:
    def __init__(self, model: onnx.ModelProto, target: Target) -> None:
        self.model, self.target = model, target
        self.weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self.readers = readers_of(model.graph)
        heavy = heavy_layers(model.graph)
        self.body = reachable(model.graph.node, heavy, set(self.readers), forward=False)
        # A layer with no other after it gives logits and box sides, which need their precision.
        self.layers = [
            node.name
            for node in model.graph.node
            if node.name in heavy
            and node.op_type in OUTPUT_AXIS
            and node.input[1] in self.weights
            and any(reader.name in self.body for reader in self.readers[node.output[0]])
        ]
        self.histograms: Mapping[str, Histogram] = {}
        self._ranges: dict[str, tuple[float, float]] = {}

    def tensors(self, layers: Collection[str]) -> dict[str, str]:
        """The activations to quantise for `layers`, each with the tensor whose range it takes."""
        chosen = [node for node in self.model.graph.node if node.name in layers]
        found = {node.input[0]: node.input[0] for node in chosen}
        if self.target == "tensorrt":
            return found
        for node in self.model.graph.node:
            integer = node.name in self.body and all(name in found for name in node.input)
            # An integer matrix product can give floats, which a transformer's wide ranges need.
            if (node.name in layers and node.op_type == "Conv") or (node.op_type in JOIN and integer):
                output = self._after_relu(node.output[0])
                found[output] = output
            elif node.op_type in KEEP_RANGE and node.name in self.body and node.input[0] in found:
                found[node.output[0]] = found[node.input[0]]
        return found

    def _after_relu(self, tensor: str) -> str:
        """An unsigned range that starts at 0 does a ReLU for free."""
        readers = self.readers[tensor]
        return readers[0].output[0] if [reader.op_type for reader in readers] == ["Relu"] else tensor

    def _scale(self, tensor: str) -> tuple[Array, Array]:
        """Scale and zero point."""
        symmetric = self.target == "tensorrt"
        if tensor not in self._ranges:
            self._ranges[tensor] = self.histograms[tensor].best_range(symmetric)
        low, high = self._ranges[tensor]
        if symmetric:
            return _storable(np.array(high / 127)), np.array(0, np.int8)
        return _storable(np.array((high - low) / 255)), np.array(round(255 * -low / (high - low)), np.uint8)

    def write(self, layers: Collection[str]) -> onnx.ModelProto:
        """The model with `layers` in INT8."""
        model, tensors = copy_of(self.model), self.tensors(layers)
        out = _Writer(model.graph)
        for node in model.graph.node:
            data = node.input[0] if node.input else ""
            # On a CPU nothing may read the float output of an integer layer, or it is not fused.
            if node.name in layers or self.target == "cpu":
                node.input[:] = [f"{name}/dq" if name in tensors else name for name in node.input]
            if node.name in layers:
                self._write_weights(out, node, self._scale(tensors[data])[0])
            out.nodes.append(node)
            for name in node.output:
                if name in tensors:
                    out.round_trip(name, *self._scale(tensors[name]))
        replace_nodes(model.graph, out.nodes)
        if self.target == "cpu":
            _keep_biases_apart(model.graph, layers)
        return model

    def _write_weights(self, out: "_Writer", node: onnx.NodeProto, input_scale: Array) -> None:
        weight = self.weights[node.input[1]]
        # x86 processors without VNNI add pairs of products in 16 bits, which 8-bit weights overflow.
        peak = 64 if self.target == "cpu" else 127
        axis = OUTPUT_AXIS[node.op_type]
        steps = _storable(np.abs(weight).max(tuple({*range(weight.ndim)} - {axis}), keepdims=True) / peak)
        integers, scale = np.round(weight / steps).clip(-peak, peak).astype(np.int8), steps.ravel()
        node.input[1] = out.stored(f"{node.name}/weight", integers, scale, axis)
        if self.target == "cpu" and len(node.input) > 2:
            scale = scale * input_scale
            bias = np.round(self.weights[node.input[2]] / scale).clip(-(2**30), 2**30).astype(np.int32)
            node.input[2] = out.stored(f"{node.name}/bias", bias, scale)


def _keep_biases_apart(graph: onnx.GraphProto, layers: Collection[str]) -> None:
    """ONNX Runtime would make a float Gemm of an INT8 matrix product and its bias, unless that has three axes."""
    products = {node.output[0] for node in graph.node if node.name in layers and node.op_type == "MatMul"}
    added = {name for node in graph.node if node.op_type == "Add" and products & {*node.input} for name in node.input}
    for tensor in graph.initializer:
        if tensor.name in added and len(tensor.dims) == 1:
            tensor.dims[:] = 1, 1, *tensor.dims


def _storable(scale: Array) -> Array:
    """FP32 scales that FP16 holds exactly."""
    return np.asarray(np.maximum(scale, SMALLEST_SCALE).astype(np.float16), np.float32)


class _Writer:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph, self.nodes = graph, list[onnx.NodeProto]()

    def _constants(self, prefix: str, *values: Array) -> list[str]:
        names = [f"{prefix}/{slot}" for slot in range(len(values))]
        self.graph.initializer.extend(map(numpy_helper.from_array, values, names))
        return names

    def _node(self, kind: str, inputs: list[str], output: str, axis: int | None = None) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [output], output, axis=axis))
        return output

    def round_trip(self, tensor: str, scale: Array, zero: Array) -> None:
        steps = self._constants(f"{tensor}/steps", scale, zero)
        integers = self._node("QuantizeLinear", [tensor, *steps], f"{tensor}/q")
        self._node("DequantizeLinear", [integers, *steps], f"{tensor}/dq")

    def stored(self, name: str, integers: Array, scale: Array, axis: int = 0) -> str:
        constants = self._constants(name, integers, scale, np.zeros(scale.shape, integers.dtype))
        return self._node("DequantizeLinear", constants, name, axis if scale.ndim else None)
