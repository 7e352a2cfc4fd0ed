"""Proving that a conversion gives its source's picture and boxes."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

import cv2
import numpy as np

from luieo_edge.core.boxes import MAX_CANDIDATES
from luieo_edge.core.errors import LuieoError
from luieo_edge.core.images import Array
from luieo_edge.core.spec import ModelSpec, Precision
from luieo_edge.core.threads import default_threads
from luieo_edge.runtime.backends.onnxruntime import OnnxRuntimeBackend
from luieo_edge.runtime.pipeline import Pipeline
from luieo_edge.runtime.yolo import Yolo
from luieo_edge.water.seabed import sample_frames

COMPARED = 50  # Of a frame's best candidates. All that are confident are compared too, up to:
MOST_COMPARED = 400
CONFIDENT, ALWAYS_CONFIDENT = 0.25, 3
FAINT_SHARE = 0.9  # Of the other candidates, so many must have a match. They are noise in lower precision.
SMALLEST = 0.04  # A box counts as at least this share of the frame, so that a pixel is not a large error.


@dataclass(frozen=True)
class Agreement:
    levels: float
    """Mean grey levels, in the worst frame."""
    boxes: float
    """The worst side of a confident box, as a share of that box's size."""
    scores: float

    def holds(self, precision: Precision, resized: bool) -> bool:
        # The two errors are independent, so they add in quadrature.
        most = np.hypot(astuple(LIMITS[precision]), astuple(RESIZING) if resized else 0)
        return bool(np.less_equal(astuple(self), most).all())

    def __str__(self) -> str:
        return f"within {self.levels:.2f} grey levels, {self.boxes:.2%} in box sides and {self.scores:.3f} in scores"


# Well above the worst that benchmarks/conversions.py measures. For INT8, in the water of its calibration.
LIMITS: dict[Precision, Agreement] = {
    "fp32": Agreement(0.5, 0.005, 0.005),
    "fp16": Agreement(1, 0.02, 0.04),
    "int8": Agreement(2, 0.4, 0.3),
}
# A frame graph rounds some pixels the other way from OpenCV, which matters in low contrast.
RESIZING = Agreement(1.5, 0.05, 0.08)


@dataclass(frozen=True)
class Converted:
    path: Path
    spec: ModelSpec
    agreement: Agreement | None
    """With its source. None for an engine that this machine cannot run."""


def on_cpu(model: bytes, name: Path, size: int | None = None) -> Pipeline:
    """A graph that is not yet a file, ready to run."""
    backend = OnnxRuntimeBackend(name, default_threads(), model=model)
    return Pipeline(backend, size or backend.spec.size)


def agreement(source: Pipeline, converted: Pipeline, frames: Iterable[Array] = ()) -> Agreement:
    """On `frames`, or else on the demo's."""
    levels, pairs = [], []
    for frame in list(frames) or sample_frames(3):
        if converted.spec.frame:
            frame = cv2.resize(frame, converted.spec.frame)
        (picture, expected), (copy, actual) = source.unsuppressed(frame), converted.unsuppressed(frame)
        levels.append(cv2.norm(picture, copy, cv2.NORM_L1) / frame.size)
        pairs.append((expected, actual, max(frame.shape)))
    return Agreement(max(levels), *_box_errors(pairs))


def _box_errors(pairs: list[tuple[Array, Array, int]]) -> tuple[float, float]:
    """How far each side's best candidates are from their nearest on the other.

    Suppression is left out, as it turns a tie between two scores into a different set of boxes.
    """
    confident, faint = [(0.0, 0.0)], [(0.0, 0.0)]
    for expected, actual, side in pairs:
        if not (np.isfinite(expected).all() and np.isfinite(actual).all()):
            return math.inf, math.inf
        for rows, others in ((expected, actual), (actual, expected)):
            count = int(np.clip((rows[:, 4] >= CONFIDENT).sum(), COMPARED, MOST_COMPARED))
            by_class = {kind: others[others[:, 5] == kind, :5].T.copy() for kind in np.unique(others[:, 5])}
            # A graph that keeps only its best boxes may have dropped the match of a faint one.
            floor = others[:, 4].min(initial=1) if len(others) <= MAX_CANDIDATES else -math.inf
            for rank, row in enumerate(rows[np.argsort(-rows[:, 4])[:count]]):
                apart = np.abs(by_class.get(row[5], np.full((5, 1), np.inf)) - row[:5, None])
                box, score = apart[:4].max(0) / max(*(row[2:4] - row[:2]), SMALLEST * side), apart[4]
                nearest = np.maximum(box, score).argmin()
                error = float(box[nearest]), float(score[nearest])
                error = (0.0, abs(float(row[4] - floor))) if abs(row[4] - floor) < max(error) else error
                (confident if row[4] >= CONFIDENT or rank < ALWAYS_CONFIDENT else faint).append(error)
    boxes, scores = np.maximum(np.max(confident, 0), np.quantile(faint, FAINT_SHARE, 0, method="higher")).tolist()
    return boxes, scores


def prove(source: Pipeline, converted: Pipeline, frames: Iterable[Array] = ()) -> Agreement:
    return _required(agreement(source, converted, frames), converted.spec.precision, converted.spec.frame is not None)


def prove_detector(source: Yolo, converted: Yolo) -> Agreement:
    pairs = [(source.candidates(f, 0)[0], converted.candidates(f, 0)[0], max(f.shape)) for f in sample_frames(3)]
    return _required(Agreement(0, *_box_errors(pairs)), "fp16", resized=False)


def _required(found: Agreement, precision: Precision, resized: bool) -> Agreement:
    if not found.holds(precision, resized):
        raise LuieoError(
            f"The converted model differs from its source ({found}), so it was not written. "
            "Try a higher --precision, or run `luieo doctor`."
        )
    return found
