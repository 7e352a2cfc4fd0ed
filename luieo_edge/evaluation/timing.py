"""Timing one model on one back end. `luieo bench` runs this module as a child process."""

import io
import itertools
import json
import sys
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from luieo_edge.errors import LuieoError
from luieo_edge.evaluation.machine import peak_memory
from luieo_edge.images import Array
from luieo_edge.runtime.backends.base import UnusableError
from luieo_edge.runtime.pipeline import Pipeline, load
from luieo_edge.runtime.sources.choose import open_source

ROTATED = 8
MAX_ROTATED_BYTES = 100e6
WARM_UP_SHARE = 0.2
MIN_TIMED = 5


@dataclass(frozen=True)
class Trial:
    model: Path | None = None
    backend: str = "auto"
    device: str = "auto"
    size: int | None = None
    threads: int | None = None
    seconds: float = 3
    source: Path | None = None
    boxes: Path | None = None
    pairs: Path | None = None


def sample(source: Path | None, size: tuple[int, int]) -> bytes:
    """Frames to rotate through, as a .npy file's content. Zeros would skip the work on boxes."""
    count = int(np.clip(MAX_ROTATED_BYTES / (3 * size[0] * size[1]), 2, ROTATED))
    if source:
        with closing(open_source(source)) as opened:
            frames = [cv2.resize(frame.pixels, size) for frame in itertools.islice(opened, count)]
            opened.raise_failures()
    else:
        from luieo_edge.demo.seabed import sample_frames

        frames = sample_frames(count, size)
    file = io.BytesIO()
    np.save(file, frames)
    return file.getvalue()


def percentiles(seconds: list[float]) -> dict[str, float]:
    return {f"p{share}": round(float(np.percentile(seconds, share)) * 1000, 3) for share in (50, 95, 99)}


def time_calls(pipeline: Pipeline, frames: Array, seconds: float) -> dict[str, list[float]]:
    """Seconds by stage and in all, from a host frame to a host result: a GPU is waited for."""
    laps, end = defaultdict[str, list[float]](list), time.perf_counter() + seconds
    for frame in itertools.cycle(frames):
        began = time.perf_counter()
        if began > end and len(laps["total"]) >= MIN_TIMED:
            break
        pipeline(frame)
        for stage, lap in (pipeline.stopwatch.laps | {"total": time.perf_counter() - began}).items():
            laps[stage].append(lap)
    return laps


def measure(trial: Trial, frames: Array, launched: float) -> dict[str, Any]:
    with load(trial.model, trial.backend, trial.threads, trial.size, device=trial.device) as pipeline:
        pipeline(frames[0])
        startup = time.time() - launched
        time_calls(pipeline, frames, trial.seconds * WARM_UP_SHARE)
        laps = time_calls(pipeline, frames, trial.seconds)
        total = laps.pop("total")
        found = {
            "description": pipeline.backend.description,
            "precision": pipeline.spec.precision,
            "threads": pipeline.backend.threads,
            "frames_timed": len(total),
            "fps": round(len(total) / sum(total), 1),
            "latency_ms": percentiles(total),
            "network_ms": percentiles(laps["network"]),
            "stages_ms": {stage: percentiles(values) for stage, values in laps.items()},
            "startup_seconds": round(startup, 2),
            "peak_memory_bytes": peak_memory(),
        }
        if trial.boxes or trial.pairs:
            from luieo_edge.evaluation.evaluate import evaluate

            for part in evaluate(pipeline, trial.boxes, trial.pairs).summary.values():
                found |= {key: part[key] for key in ("map50", "map50_95", "psnr") if key in part}
    return found


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    given |= {name: given[name] and Path(given[name]) for name in ("model", "boxes", "pairs")}
    try:
        outcome = measure(Trial(**given), np.load(io.BytesIO(sys.stdin.buffer.read())), float(sys.argv[2]))
    except LuieoError as error:
        outcome = {"unusable" if isinstance(error, UnusableError) else "error": str(error)}
    print(json.dumps(outcome))
