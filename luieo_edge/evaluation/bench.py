"""`luieo bench`: every model, back end and frame size, each timed in a process of its own."""

import json
import logging
import subprocess
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from luieo_edge.children import python_child
from luieo_edge.errors import LuieoError
from luieo_edge.evaluation.cost import cost, graph_of
from luieo_edge.evaluation.machine import describe_machine
from luieo_edge.evaluation.timing import Trial, sample
from luieo_edge.images import MAX_SIDE
from luieo_edge.preprocess import check_size
from luieo_edge.runtime.backends.choose import OPENERS, WAYS, model_file
from luieo_edge.runtime.device import Device

log = logging.getLogger(__name__)


def bench(
    models: list[Path | None], backends: list[str], device: str, frames: list[tuple[int, int]], base: Trial
) -> dict[str, Any]:
    if unknown := set(backends) - {"auto", *OPENERS}:
        raise LuieoError(f"`{min(unknown)}` is not a back end. Use auto, {', '.join(OPENERS)}.")
    if any(max(frame) > MAX_SIDE for frame in frames):
        raise LuieoError(f"A frame is over {MAX_SIDE} pixels on a side. Use a smaller --frame.")
    rows, unusable = [], []
    for model in models:
        name = str(model or "shipped")
        graph, spec = graph_of(model_file(model))
        for frame in [spec.frame] if spec.frame else frames:
            counts = cost(graph, spec, frame, check_size(base.size or spec.size))
            pixels = sample(base.source, frame)
            for path, backend, where in _ways(model, backends, device):
                log.info("Timing %s with %s on %s at %dx%d", name, backend, where, *frame)
                found = _in_child(replace(base, model=path, backend=backend, device=where), pixels)
                row = {"model": name, "backend": backend, "device": where, "frame": list(frame)}
                if "unusable" in found:
                    unusable.append(row | {"reason": found["unusable"]})
                else:
                    rows.append(row | counts | {"file_bytes": path.stat().st_size} | found)
    return {"machine": describe_machine(), "results": rows, "unusable": unusable}


def _ways(model: Path | None, backends: list[str], device: str) -> list[tuple[Path, str, str]]:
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


def _in_child(trial: Trial, frames: bytes) -> dict[str, Any]:
    """A fresh process gives a true start-up time and peak memory, and leaves no threads behind."""
    launch = python_child("luieo_edge.evaluation.timing", json.dumps(asdict(trial), default=str), str(time.time()))
    child = subprocess.run(**launch, input=frames, capture_output=True, check=False)
    if child.returncode:
        last = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return {"unusable": f"It crashed with status {child.returncode}: {last}"}
    found: dict[str, Any] = json.loads(child.stdout.splitlines()[-1])
    if "error" in found:
        raise LuieoError(found["error"])
    return found


def judge(results: dict[str, Any], min_fps: float | None) -> None:
    """Fail if some model and frame size has no back end that runs it, or none that is fast enough."""
    best: dict[str, float] = {}
    for row in (*results["unusable"], *results["results"]):
        key = "{} at {}x{}".format(row["model"], *row["frame"])
        best[key] = max(best.get(key, 0), row.get("fps", 0))
    for key, fps in best.items():
        if not fps:
            raise LuieoError(f"No back end could run {key}. Run `luieo doctor`.")
        if min_fps and fps < min_fps:
            raise LuieoError(
                f"{key} reaches {fps:.1f} FPS, under {min_fps:g}. Try a smaller --size, INT8, or more power."
            )
    if min_fps:
        log.info("Passed: %g FPS or more", min_fps)
