"""`luieo export`: a checkpoint to a proven ONNX file."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from luieo_edge.calibration.calibrate import calibrate
from luieo_edge.calibration.frames import gather
from luieo_edge.calibration.policy import Policy
from luieo_edge.errors import LuieoError
from luieo_edge.export.convert import convert
from luieo_edge.export.trace import trace
from luieo_edge.export.verify import on_cpu, prove
from luieo_edge.files import write_bytes
from luieo_edge.images import Array
from luieo_edge.models.checkpoint import load_checkpoint
from luieo_edge.preprocess import check_size
from luieo_edge.runtime.backends.torch import TorchBackend
from luieo_edge.runtime.pipeline import Pipeline
from luieo_edge.runtime.threads import default_threads
from luieo_edge.spec import Precision, Target

log = logging.getLogger(__name__)

PROOF_FRAMES = 6


def export(
    checkpoint: Path,
    out: Path,
    precision: Precision = "fp32",
    target: Target | None = None,
    calibration: Path | None = None,
    size: int | None = None,
    frame: tuple[int, int] | None = None,
    policy: Policy | None = None,
    frames: Sequence[Array] = (),
) -> None:
    """The file is proved on `frames`, or on those of `calibration`, or else on the demo's."""
    if precision == "int8" and calibration is None:
        raise LuieoError("INT8 needs frames to measure ranges on. Give --calibration a folder, data set or video.")
    network, policy = load_checkpoint(checkpoint), policy or Policy()
    network.spec = replace(network.spec, size=check_size(network.spec.size if size is None else size))
    target = target or ("tensorrt" if precision != "fp32" or frame else "cpu")
    wanted = replace(network.spec, precision=precision, target=target, frame=frame)
    plain = trace(network)
    if calibration and precision == "int8":
        material = gather(calibration, wanted, policy.frames)
        plain, frames = calibrate(plain, wanted, material, policy), material.unseen
    elif calibration:
        frames = gather(calibration, wanted, PROOF_FRAMES, strict=False).frames
    model = convert(plain, wanted).SerializeToString()
    with Pipeline(TorchBackend(checkpoint, default_threads()), wanted.size) as source, on_cpu(model, out) as result:
        found = prove(source, result, frames[:PROOF_FRAMES])
    write_bytes(out, model)
    log.info("Wrote %s: %s for %s. On %s frames: %s", out, precision, target, "real" if frames else "synthetic", found)
