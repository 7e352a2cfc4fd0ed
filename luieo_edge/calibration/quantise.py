"""Writing Q/DQ nodes around chosen convolutions.

For TensorRT, inputs and weights are signed and symmetric, and it fuses the rest itself. ONNX
Runtime uses an integer kernel only where the output is quantised too, and is fastest on unsigned
activations, so for a CPU whole stretches of the graph are kept in integers.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

from luieo_edge.calibration.ranges import Histogram
from luieo_edge.export.graphs import copy_of, heavy_layers, reachable, replace_nodes
from luieo_edge.images import Array
from luieo_edge.spec import Target

SMALLEST_SCALE = float(np.finfo(np.float16).tiny)
KEEP_RANGE = ("MaxPool", "Resize")
JOIN = ("Add", "Concat")


class Quantiser:
    def __init__(self, model: onnx.ModelProto, target: Target) -> None:
        self.model, self.target = model, target
        self.weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self.readers = defaultdict(list)
        for node in model.graph.node:
            for name in node.input:
                self.readers[name].append(node)
        heavy = heavy_layers(model.graph)
        self.body = reachable(model.graph.node, heavy, set(self.readers), forward=False)
        # A layer with no other after it gives logits and box sides, which need their precision.
        self.layers = [
            node.name
            for node in model.graph.node
            if node.name in heavy
            and node.op_type == "Conv"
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
            if node.name in layers or (node.op_type in JOIN and integer):
                output = self._after_relu(node.output[0])
                found[output] = output
            elif node.op_type in KEEP_RANGE and node.name in self.body and node.input[0] in found:
                found[node.output[0]] = found[node.input[0]]
        return found

    def _after_relu(self, tensor: str) -> str:
        """An unsigned range that starts at 0 does a ReLU for free."""
        return self.readers[tensor][0].output[0] if self._read_only_by(tensor, "Relu") else tensor

    def _read_only_by(self, tensor: str, kind: str) -> bool:
        return [reader.op_type for reader in self.readers[tensor]] == [kind]

    def _scale(self, tensor: str) -> tuple[Array, Array]:
        """Scale and zero point."""
        symmetric = self.target == "tensorrt"
        if tensor not in self._ranges:
            floor = -3 if self._read_only_by(tensor, "HardSwish") else -np.inf  # It is 0 below −3.
            self._ranges[tensor] = self.histograms[tensor].best_range(symmetric, floor)
        low, high = self._ranges[tensor]
        if symmetric:
            return _storable(np.array(high / 127)), np.array(0, np.int8)
        # Stretched a little, so that both 0 and the low end fall on a step.
        zero = int(np.floor(255 * -low / (high - low)))
        return _storable(np.array(-low / zero if zero else (high - low) / 255)), np.array(zero, np.uint8)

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
            if node.op_type == "HardSwish" and self.target == "cpu" and data in tensors and node.output[0] in tensors:
                out.integer_hard_swish(node)
            else:
                out.nodes.append(node)
            for name in node.output:
                if name in tensors:
                    out.round_trip(name, *self._scale(tensors[name]))
        replace_nodes(model.graph, out.nodes)
        return model

    def _write_weights(self, out: "_Writer", node: onnx.NodeProto, input_scale: Array) -> None:
        weight = self.weights[node.input[1]]
        scale = _storable(np.abs(weight).max((1, 2, 3)) / 127)
        integers = np.round(weight / scale[:, None, None, None]).clip(-127, 127).astype(np.int8)
        node.input[1] = out.stored(f"{node.name}/weight", integers, scale)
        if self.target == "cpu" and len(node.input) > 2:
            scale = scale * input_scale
            bias = np.round(self.weights[node.input[2]] / scale).clip(-(2**30), 2**30).astype(np.int32)
            node.input[2] = out.stored(f"{node.name}/bias", bias, scale)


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

    def round_trip(self, tensor: str, scale: Array, zero: Array, read_as: Array | None = None) -> str:
        steps = self._constants(f"{tensor}/steps", scale, zero, scale if read_as is None else read_as)
        integers = self._node("QuantizeLinear", [tensor, *steps[:2]], f"{tensor}/q")
        return self._node("DequantizeLinear", [integers, steps[0 if read_as is None else 2], steps[1]], f"{tensor}/dq")

    def stored(self, name: str, integers: Array, scale: Array) -> str:
        constants = self._constants(name, integers, scale, np.zeros(scale.shape, integers.dtype))
        return self._node("DequantizeLinear", constants, name, 0 if scale.ndim else None)

    def integer_hard_swish(self, node: onnx.NodeProto) -> None:
        """x · clip(x + 3, 0, 6) / 6 as an integer add, which saturates at 0 and 6, and a multiply."""
        three = self.stored(f"{node.name}/three", np.array(1, np.uint8), np.array(3, np.float32))
        shifted = self._node("Add", [node.input[0], three], f"{node.name}/gate")
        steps = np.array(6 / 255, np.float32), np.array(0, np.uint8), np.array(1 / 255, np.float32)
        self._node("Mul", [node.input[0], self.round_trip(shifted, *steps)], node.output[0])
