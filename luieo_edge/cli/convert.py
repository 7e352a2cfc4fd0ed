"""`luieo export` and `luieo build`."""

from pathlib import Path
from typing import Annotated

import typer

from luieo_edge.calibration.policy import Policy
from luieo_edge.cli.options import Config, Force, Size, option, width_by_height
from luieo_edge.errors import LuieoError
from luieo_edge.extras import needs
from luieo_edge.files import claim
from luieo_edge.runtime.backends.choose import model_file
from luieo_edge.spec import Precision, Target


def export(
    out: Annotated[Path, option("The .onnx file to write.")],
    checkpoint: Annotated[Path | None, typer.Argument(help="Left out: the shipped one.")] = None,
    precision: Annotated[Precision, option("FP16 and INT8 are written into the graph.")] = "fp32",
    target: Annotated[Target | None, option("Left out: cpu for plain FP32, and otherwise tensorrt.")] = None,
    calibration: Annotated[Path | None, option("A folder, data set or video to calibrate and check on.")] = None,
    size: Size = None,
    frame: Annotated[str | None, option("WxH: one graph from such frames to enhanced frames and boxes.")] = None,
    frames: Annotated[int, option("INT8: how many frames to calibrate on.", min=8, max=256)] = Policy.frames,
    min_int8: Annotated[float, option("INT8: the least share of the MACs.", min=0, max=1)] = Policy.min_int8,
    max_map_loss: Annotated[float, option("INT8: the most mAP50-95 lost on labels.")] = Policy.max_map_loss,
    min_agreement: Annotated[float, option("INT8: the least mAP50 against FP32's boxes.")] = Policy.min_agreement,
    min_psnr: Annotated[float, option("INT8: the least dB against FP32's picture.")] = Policy.min_psnr,
    force: Force = False,
    config: Config = None,
) -> None:
    """Turn a checkpoint into an ONNX file, and prove that it gives the same results."""
    source = model_file(checkpoint, "torch")
    _claim(out, ".onnx", source, force)
    with needs("train", "Export"):
        from luieo_edge.export import exporter

    policy = Policy(frames, min_int8, max_map_loss, min_agreement, min_psnr)
    exporter.export(
        source, out, precision, target, calibration, size, width_by_height(frame) if frame else None, policy
    )


def build(
    out: Annotated[Path, option("The .engine file to write.")],
    model: Annotated[Path | None, typer.Argument(help="An ONNX file. Left out: the shipped one.")] = None,
    gpu: Annotated[str | None, option("With TensorRT-RTX: the GPU to build for, such as sm86.")] = None,
    force: Force = False,
    config: Config = None,
) -> None:
    """Build a TensorRT engine, in the precision that the ONNX file holds."""
    source = model_file(model)
    _claim(out, ".engine", source, force)
    with needs("gpu", "Building an engine"):
        from luieo_edge.export import engine

        engine.build_file(source, out, gpu)


def _claim(out: Path, suffix: str, source: Path, force: bool) -> None:
    claim(out, force=force, inputs=[source])
    if out.suffix.lower() != suffix:
        raise LuieoError(f"{out} would not be known as a model. End its name in {suffix}.")
