"""Proving that a conversion gives its source's picture and boxes."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from luieo_edge.demo.seabed import sample_frames
from luieo_edge.errors import LuieoError
from luieo_edge.images import Array
from luieo_edge.runtime.backends.onnxruntime import OnnxRuntimeBackend
from luieo_edge.runtime.boxes import overlaps
from luieo_edge.runtime.pipeline import Pipeline
from luieo_edge.runtime.threads import default_threads
from luieo_edge.spec import Precision

COMPARED_BOXES = 10
# Mean grey levels; typical box error as a share of the frame's long side; typical score error.
LIMITS: dict[Precision, tuple[float, float, float]] = {
    "fp32": (2, 0.001, 0.01),
    "fp16": (2, 0.002, 0.02),
    "int8": (3, 0.01, 0.08),
}


@dataclass(frozen=True)
class Agreement:
    levels: float
    boxes: float
    scores: float

    def holds(self, precision: Precision) -> bool:
        errors = self.levels, self.boxes, self.scores
        return all(error <= limit for error, limit in zip(errors, LIMITS[precision], strict=True))

    def __str__(self) -> str:
        return f"within {self.levels:.2f} grey levels, {self.boxes:.2%} in box sides and {self.scores:.3f} in scores"


def on_cpu(model: bytes, name: Path, size: int | None = None) -> Pipeline:
    """A graph that is not yet a file, ready to run."""
    return Pipeline(OnnxRuntimeBackend(name, default_threads(), model=model), size)


def agreement(source: Pipeline, converted: Pipeline, frames: Iterable[Array] = ()) -> Agreement:
    """On `frames`, or else on the demo's. Each frame's best boxes are compared, however faint."""
    source.conf = converted.conf = 0
    levels, box_errors, score_errors = [], [], []
    for frame in list(frames) or sample_frames(3):
        if converted.spec.frame:
            frame = cv2.resize(frame, converted.spec.frame)
        expected, actual = source(frame), converted(frame)
        levels.append(cv2.norm(expected.image, actual.image, cv2.NORM_L1) / frame.size)
        best = expected.boxes[:COMPARED_BOXES]
        for box, score, kind in zip(best, expected.scores, expected.detections.classes, strict=False):
            rivals = actual.detections[actual.detections.classes == kind]
            if len(rivals):
                match = int(overlaps(box[None], rivals.boxes).argmax())
                box_errors.append(np.abs(rivals.boxes[match] - box).max() / max(frame.shape))
                score_errors.append(abs(rivals.scores[match] - score))
            else:
                box_errors.append(1)
                score_errors.append(1)
    # Two near-equal candidates may swap in suppression, so the odd box is allowed to differ.
    boxes, scores = (float(np.quantile(errors or [0], 0.7)) for errors in (box_errors, score_errors))
    return Agreement(max(levels), boxes, scores)


def prove(source: Pipeline, converted: Pipeline, frames: Iterable[Array] = ()) -> Agreement:
    found = agreement(source, converted, frames)
    if not found.holds(converted.spec.precision):
        raise LuieoError(
            f"The converted model differs from its source ({found}), so it was not written. "
            "Try a higher --precision, or run `luieo doctor`."
        )
    return found
