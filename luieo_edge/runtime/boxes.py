"""From a network's candidate boxes to detections."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from luieo_edge.images import Array
from luieo_edge.runtime.result import Detections

MAX_CANDIDATES = 2048
MAX_DETECTIONS = 300
SAME_CLASS_IOU = 0.55
SAME_ANIMAL_IOU = 0.7
SECOND_GUESS = 0.2  # Ranks an animal's second class below the default threshold, whatever it scored.


def best_candidates(boxes: Array, scores: Array, conf: float, limit: int) -> Array:
    """A×4 boxes and A×classes scores as rows of box, score and class, as a frame graph gives."""
    flat = scores.ravel()
    chosen = np.flatnonzero(flat >= conf)
    if len(chosen) > limit:
        chosen = chosen[np.argpartition(flat[chosen], -limit)[-limit:]]
    cell, kind = np.divmod(chosen, scores.shape[1])
    rows = np.empty((len(chosen), 6), np.float32)
    rows[:, :4], rows[:, 4], rows[:, 5] = boxes[cell], flat[chosen], kind
    return rows


def select(candidates: Array, size: tuple[int, int], names: tuple[str, ...], conf: float) -> Detections:
    """Non-maximum suppression of K×6 `candidates` in the pixels of a frame of `size`."""
    rows = candidates[candidates[:, 4] >= conf]
    corners, scores, classes = rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int32)
    np.minimum(np.maximum(corners, 0), size * 2, out=corners)
    rectangles: Any = corners.copy()
    rectangles[:, 2:] -= corners[:, :2]
    scores *= np.minimum(rectangles[:, 2], rectangles[:, 3]) > 0
    kept = _suppress(cv2.dnn.NMSBoxesBatched, rectangles, scores, classes, 0, SAME_CLASS_IOU)
    kept = kept[:MAX_DETECTIONS]
    first_guesses = _suppress(cv2.dnn.NMSBoxes, rectangles[kept], scores[kept], 0, SAME_ANIMAL_IOU)
    if len(first_guesses) < len(kept):
        scores[np.delete(kept, first_guesses)] *= SECOND_GUESS
        kept = kept[np.argsort(-scores[kept], kind="stable")]
        kept = kept[scores[kept] >= conf]
    return Detections(corners[kept], scores[kept], classes[kept], names)


def _suppress(method: Callable[..., Any], *arguments: object) -> Array:
    return np.asarray(method(*arguments), np.intp)


def overlaps(first: Array, second: Array) -> Array:
    """N×M intersections over unions of N×4 and M×4 boxes."""
    corners = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = corners.clip(0).prod(2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (first, second)]
    ratios: Array = shared / np.maximum(areas[0][:, None] + areas[1] - shared, 1e-9)
    return ratios
