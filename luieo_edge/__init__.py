"""Underwater image enhancement and object detection in one network. docs/api.md describes all of this.

    pipeline = luieo_edge.load()
    result = pipeline(frame)
    result = luieo_edge.Stream(pipeline)(frame, time=12.5)

Each verb takes its command's flags as keywords, or a ready settings object, and imports its job only when called.
"""

import logging
import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

# Libraries read these as they are imported, and child processes inherit them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from luieo_edge.core.errors import LuieoError
from luieo_edge.core.extras import needs
from luieo_edge.core.result import Detections, Result
from luieo_edge.core.settings import PathLike
from luieo_edge.core.version import __version__
from luieo_edge.runtime.loading import load
from luieo_edge.runtime.pipeline import Pipeline
from luieo_edge.runtime.stream import Stream

if TYPE_CHECKING:
    from luieo_edge.app.settings import PickSettings, RunSettings, SurveySettings
    from luieo_edge.app.status import Summary
    from luieo_edge.app.survey.job import Survey
    from luieo_edge.bench.benchmark import Benchmark
    from luieo_edge.bench.settings import BenchSettings
    from luieo_edge.evaluation.evaluate import Evaluation
    from luieo_edge.evaluation.settings import EvalSettings
    from luieo_edge.export.settings import BuildSettings, ExportSettings
    from luieo_edge.runtime.proof import Converted
    from luieo_edge.training.run_folder import Trained
    from luieo_edge.training.settings import TrainSettings

__all__ = [
    "BenchSettings", "BuildSettings", "Detections", "EvalSettings", "ExportSettings", "LuieoError", "PickSettings",
    "Pipeline", "Result", "RunSettings", "Stream", "SurveySettings", "TrainSettings", "__version__", "benchmark",
    "build_engine", "evaluate", "export_onnx", "load", "pick", "run", "survey", "train",
]  # fmt: skip

logging.getLogger(__name__).addHandler(logging.NullHandler())

_HOMES = {
    "PickSettings": "app",
    "RunSettings": "app",
    "SurveySettings": "app",
    "BenchSettings": "bench",
    "EvalSettings": "evaluation",
    "BuildSettings": "export",
    "ExportSettings": "export",
    "TrainSettings": "training",
}


def _settings(name: str) -> Any:
    """A program that only loads a model does not wait for every verb's settings class to be made."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}.settings"), name)


if not TYPE_CHECKING:  # Or a type checker would accept any name.
    __getattr__ = _settings


def run(source: "RunSettings | PathLike | list[PathLike] | int | None" = None, **options: Any) -> "Summary":
    """Enhance pictures or video, and find what is in them."""
    from luieo_edge.app import job

    return job.run(_settings("RunSettings").of("source", source, options))


def survey(paths: "SurveySettings | PathLike | list[PathLike] | None" = None, **options: Any) -> "Survey":
    """Count the animals in videos and pictures, and write tables and a page to check them on."""
    from luieo_edge.app.survey import job

    return job.survey(_settings("SurveySettings").of("paths", paths, options))


def pick(source: "PickSettings | PathLike | list[PathLike] | None" = None, **options: Any) -> list[Path]:
    """Choose the frames most worth labelling, with the model's boxes as a start."""
    from luieo_edge.app import pick

    return pick.pick(_settings("PickSettings").of("source", source, options))


def train(out: "TrainSettings | PathLike | None" = None, **options: Any) -> "Trained":
    """Train a network, or fine-tune one."""
    settings = _settings("TrainSettings").of("out", out, options)
    with needs("train", "Training"):
        from luieo_edge.training import loop

    return loop.train(settings)


def evaluate(model: "EvalSettings | PathLike | None" = None, **options: Any) -> "Evaluation":
    """Score a model, through the same runtime that runs it."""
    from luieo_edge.evaluation import report

    return report.evaluate_and_report(_settings("EvalSettings").of("model", model, options))


def export_onnx(checkpoint: "ExportSettings | PathLike | None" = None, **options: Any) -> "Converted":
    """Turn a checkpoint into an ONNX file, and prove that it gives the same results."""
    settings = _settings("ExportSettings").of("checkpoint", checkpoint, options)
    with needs("train", "Export"):
        from luieo_edge.export import exporter

    return exporter.export(settings)


def build_engine(model: "BuildSettings | PathLike | None" = None, **options: Any) -> "Converted":
    """Build a TensorRT engine, in the precision that the ONNX file holds."""
    settings = _settings("BuildSettings").of("model", model, options)
    with needs("gpu", "Building an engine"):
        from luieo_edge.export import engine

    return engine.build_engine(settings)


def benchmark(model: "BenchSettings | PathLike | list[PathLike] | None" = None, **options: Any) -> "Benchmark":
    """Measure FPS, latency, FLOPs, start-up time and memory."""
    from luieo_edge.bench.benchmark import measure_all

    return measure_all(_settings("BenchSettings").of("model", model, options))
