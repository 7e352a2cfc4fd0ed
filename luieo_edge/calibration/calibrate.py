"""Choosing which layers go to INT8, and refusing a model that has lost too much."""

import logging
from collections.abc import Collection
from copy import copy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from luieo_edge.calibration.equalise import equalise
from luieo_edge.calibration.frames import CalibrationSet
from luieo_edge.calibration.gate import Gate
from luieo_edge.calibration.policy import Policy
from luieo_edge.calibration.quantise import Quantiser
from luieo_edge.calibration.ranges import collect
from luieo_edge.core.errors import LuieoError
from luieo_edge.core.images import Array
from luieo_edge.core.progress import track
from luieo_edge.core.spec import ModelSpec
from luieo_edge.core.threads import default_threads
from luieo_edge.graphs.convert import convert
from luieo_edge.graphs.cost import layers
from luieo_edge.graphs.editing import copy_of
from luieo_edge.runtime.backends.base import Tensors
from luieo_edge.runtime.backends.onnxruntime import Session
from luieo_edge.runtime.proof import on_cpu

log = logging.getLogger(__name__)

PROBE_MACS = 2e9  # Of frames, for each layer that is tried alone.
NEGLIGIBLE = 3e-4  # A layer with a smaller share of the MACs stays in floating point, untried.
HARMLESS = 1e-3  # A share of the damage that is not worth a layer's leaving INT8.


def calibrate(plain: onnx.ModelProto, wanted: ModelSpec, gathered: CalibrationSet, policy: Policy) -> onnx.ModelProto:
    """`plain` with Q/DQ nodes, if it passes the gate."""
    inputs, source = [frame[None] for frame in gathered.frames], plain.SerializeToString()
    quantiser = Quantiser(equalise(plain, inputs), wanted.target)
    quantiser.histograms = collect(quantiser.model, quantiser.tensors(quantiser.layers), inputs)
    macs = {layer.name: layer.macs for layer in layers(source, {"image": inputs[0]})}
    # Attention multiplies two activations, and stays in floating point.
    stored = {tensor.name for tensor in plain.graph.initializer}
    total = sum(macs[node.name] for node in plain.graph.node if node.name in macs and node.input[1] in stored)
    shares = {name: macs[name] / total for name in quantiser.layers if macs[name] > NEGLIGIBLE * total}
    probes = inputs[: int(np.clip(PROBE_MACS / total, 1, 12))]
    damage = _damage_by_layer(quantiser, shares, probes)
    with on_cpu(source, Path("FP32")) as fp32:
        gate = Gate(fp32, gathered, policy)
    failures: list[str] = []
    # The second choice is slower, as it spends all that --min-int8 allows.
    for chosen in dict.fromkeys(frozenset(choose(damage, shares, policy.min_int8, h)) for h in (HARMLESS, 0)):
        if failures:
            log.info("Trying again with more layers in floating point, as %s", "; ".join(failures))
        share = sum(shares[name] for name in chosen)
        log.info(
            "%d of %d layers and %.1f%% of the MACs that have weights are INT8", len(chosen), len(macs), 100 * share
        )
        quantised = quantiser.write(chosen)
        candidate = convert(quantised, replace(wanted, frame=None)).SerializeToString()
        with on_cpu(candidate, Path("INT8")) as int8:
            if not (failures := gate.failures(int8)):
                return quantised
    raise LuieoError(
        f"INT8 was not written: {'; '.join(failures)}. Try frames more like your water, "
        f"a --min-int8 below {share:.2f}, or --precision fp16."
    )


def choose(
    damage: dict[str, float], shares: dict[str, float], min_share: float, harmless: float = HARMLESS
) -> set[str]:
    """All layers but those that do most damage for their MACs, while `min_share` of the MACs remain."""
    chosen, spare = set(shares), sum(shares.values()) - min_share
    for name in sorted(shares, key=lambda name: -damage[name] / shares[name]):
        if shares[name] <= spare and damage[name] > harmless * sum(damage.values()):
            chosen.remove(name)
            spare -= shares[name]
    return chosen


def _damage_by_layer(quantiser: Quantiser, tried: Collection[str], probes: list[Array]) -> dict[str, float]:
    """How far the outputs move when each layer alone is INT8."""
    with TemporaryDirectory() as folder:
        # Large weights are written once, beside the graph, as copying them for each layer takes longer than running it.
        light, path = copy(quantiser), str(Path(folder, "trial.onnx"))
        light.model = copy_of(quantiser.model)
        onnx.save(light.model, path, save_as_external_data=True, location="weights", size_threshold=1 << 16)

        def outputs(layers: Collection[str]) -> list[Tensors]:
            onnx.save(light.write(layers), path)
            session = Session(path, default_threads())
            return [session.run({"image": image}) for image in probes]

        expected = outputs([])
        return {
            name: sum(map(_damage, expected, outputs([name])))
            for name in track(tried, "Trying each layer", len(tried), "layers")
        }


def _damage(expected: Tensors, actual: Tensors) -> float:
    """Squared errors of the picture at mid-grey, and of the scores and box sides of likely animals."""
    moved = {name: actual[name][0] - expected[name][0] for name in expected}
    damage = np.square(moved["gain"] * 0.5 + moved["offset"]).mean() + np.square(moved["colour"].sum(1) / 2).mean()
    if "scores" in expected:
        boxes, weight = expected["boxes"][0], expected["scores"][0].max(1) ** 2
        sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2).clip(8)
        errors = np.square(moved["scores"]).sum() + 4 * weight @ np.square(moved["boxes"] / sides).sum(1)
        damage += errors / (weight.sum() + 1)
    return float(damage)
