"""`luieo bench`: every model, back end and frame size, each timed in a process of its own."""

import json
import logging
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from luieo_edge.bench.info import cost, graph_of, with_detector
from luieo_edge.bench.machine import describe_machine
from luieo_edge.bench.report import chart
from luieo_edge.bench.settings import BenchSettings
from luieo_edge.bench.timing import sample
from luieo_edge.core.children import python_child
from luieo_edge.core.device import Device
from luieo_edge.core.drafts import Drafts
from luieo_edge.core.errors import LuieoError
from luieo_edge.core.files import write_bytes
from luieo_edge.core.images import MAX_SIDE
from luieo_edge.core.preprocess import check_size
from luieo_edge.core.shipped import NAMES, for_picture, model_file
from luieo_edge.runtime.loading import OPENERS, WAYS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Benchmark:
    machine: dict[str, Any]
    results: list[dict[str, Any]]
    """A row for each model, back end and frame size that ran. docs/api.md lists its keys."""
    unusable: list[dict[str, Any]]
    shortfall: str | None
    """Which model and frame size nothing could run, or not at `min_fps`."""


def measure_all(settings: BenchSettings) -> Benchmark:
    if unknown := set(settings.backend) - {"auto", *OPENERS}:
        raise LuieoError(f"`{min(unknown)}` is not a back end. Use auto, {', '.join(OPENERS)}.")
    if any(max(frame) > MAX_SIDE for frame in settings.frame):
        raise LuieoError(f"A frame is over {MAX_SIDE} pixels on a side. Use a smaller --frame.")
    with Drafts(settings.force, settings.model) as drafts:
        draft = settings.chart and drafts.file(settings.chart)
        rows, unusable = _rows(settings)
        if draft:
            write_bytes(draft, chart(rows).encode(errors="replace"))
    return Benchmark(describe_machine(), rows, unusable, _shortfall([*unusable, *rows], settings.min_fps))


def _rows(settings: BenchSettings) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    rows, unusable = [], []
    shared = {name: getattr(settings, name) for name in ("size", "threads", "seconds", "boxes", "pairs", "detector")}
    for model in settings.model or [None]:
        name = str(model or "shipped")
        label = f"{name} + {settings.detector.name}" if settings.detector else name
        graph, spec = graph_of(model_file(for_picture(model) if settings.detector else model))
        for frame in [spec.frame] if spec.frame else settings.frame:
            counts = cost(graph, spec, frame, check_size(settings.size or spec.size))
            counts = with_detector(counts, settings.detector) if settings.detector else counts
            pixels = sample(settings.source, frame)
            for path, backend, where in _ways(model, settings.backend, settings.device):
                log.info("Timing %s with %s on %s at %dx%d", name, backend, where, *frame)
                found = _in_child(
                    shared
                    | {
                        "model": model if name in NAMES and backend != "torch" else path,
                        "backend": backend,
                        "device": where,
                    },
                    pixels,
                )
                row = {"model": label, "backend": backend, "device": where, "frame": list(frame)}
                if "unusable" in found:
                    unusable.append(row | {"reason": found["unusable"]})
                else:
                    rows.append(row | counts | {"file_bytes": path.stat().st_size} | found)
    return rows, unusable


def _ways(model: Path | None, backends: tuple[str, ...], device: str) -> list[tuple[Path, str, str]]:
    """Each file, back end and device. The shipped model and training folders have two files."""
    if "auto" in backends:
        return [(model_file(model), "auto", device)]
    kind = Device.parse(device).kind
    ways = [
        (path, backend, where if kind == "auto" else device)
        for path in dict.fromkeys(model_file(model, backend) for backend in OPENERS)
        for backend, where in WAYS[path.suffix.lower()]
        if backend in (backends or OPENERS) and kind in ("auto", where)
    ]
    if not ways:
        raise LuieoError(
            f"{model or 'The shipped model'} does not run with that --backend and --device. Leave them out."
        )
    return ways


def _in_child(trial: dict[str, Any], frames: bytes) -> dict[str, Any]:
    """A fresh process gives a true start-up time and peak memory, and leaves no threads behind."""
    launch = python_child("luieo_edge.bench.timing", json.dumps(trial, default=str), str(time.time()))
    child = subprocess.run(**launch, input=frames, capture_output=True, check=False)
    if child.returncode:
        last = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return {"unusable": f"It crashed with status {child.returncode}: {last}"}
    found: dict[str, Any] = json.loads(child.stdout.splitlines()[-1])
    if "error" in found:
        raise LuieoError(found["error"])
    return found


def _shortfall(rows: list[dict[str, Any]], min_fps: float | None) -> str | None:
    best: dict[str, float] = {}
    for row in rows:
        key = "{} at {}x{}".format(row["model"], *row["frame"])
        best[key] = max(best.get(key, 0), row.get("fps", 0))
    for key, fps in best.items():
        if not fps:
            return f"No back end could run {key}. Run `luieo doctor`."
        if min_fps and fps < min_fps:
            return f"{key} reaches {fps:.1f} FPS, under {min_fps:g}. Try a smaller --size, INT8, or more power."
    if min_fps:
        log.info("Passed: %g FPS or more", min_fps)
    return None
