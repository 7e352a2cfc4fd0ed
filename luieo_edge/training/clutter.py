"""Things in view that are no animal, so that standing out from the water is not enough to get a box."""

import string

import cv2
import numpy as np

from luieo_edge.images import Array
from luieo_edge.training.augment import Rng, log_uniform
from luieo_edge.training.paste import hides

LETTERS = list(string.ascii_uppercase + string.ascii_lowercase + 2 * string.digits + "    .:-")


def add_clutter(rng: Rng, frame: Array, boxes: Array) -> None:
    """Draw a few captions, ropes, rings, blocks and boulders on `frame`. Only thin ones may cross its N×4 `boxes`."""
    for _ in range(rng.integers(1, 4)):
        mask = np.zeros(frame.shape[:2], np.uint8)
        place = rng.integers(frame.shape[1::-1])
        shape = (_caption, _rope, _ring, _block, _block, _boulder, _boulder)[rng.integers(7)]
        shape(rng, mask, place)
        left, top, width, height = cv2.boundingRect(mask)
        if shape is not _rope and hides(np.array([left, top, left + width, top + height]), boxes):
            continue
        # Another part of the frame, lit otherwise, gives it a texture.
        texture = cv2.convertScaleAbs(cv2.flip(frame, -1), alpha=log_uniform(rng, 0.2, 2))
        paint = np.full_like(frame, rng.uniform(-60, 315, rng.choice([1, 1, 3])).clip(0, 255))
        flat = {_caption: 1, _boulder: 0.4 * rng.random()}.get(shape, rng.random())
        opacity = cv2.GaussianBlur(mask, (5, 5), rng.uniform(0.3, 1.2)) * np.float32(1 / 255)
        frame[:] = cv2.blendLinear(cv2.addWeighted(paint, flat, texture, 1 - flat, 0), frame, opacity, 1 - opacity)


def _caption(rng: Rng, mask: Array, place: Array) -> None:
    text = "".join(rng.choice(LETTERS, rng.integers(2, 16)))
    font, scale, weight = int(rng.integers(5)), log_uniform(rng, 0.3, 1), int(rng.integers(1, 3))
    cv2.putText(mask, text, place.tolist(), font, scale, (255,), weight, cv2.LINE_AA)


def _rope(rng: Rng, mask: Array, place: Array) -> None:
    headings = rng.uniform(0, 2 * np.pi) + rng.normal(0, rng.uniform(0, 0.3), 12).cumsum()
    points = place + rng.uniform(4, 25) * np.column_stack([np.cos(headings), np.sin(headings)]).cumsum(0)
    cv2.polylines(mask, [points.astype(np.int32)], False, (255,), int(rng.integers(1, 5)), cv2.LINE_AA)


def _ring(rng: Rng, mask: Array, place: Array) -> None:
    axes = log_uniform(rng, 10, 60) * rng.uniform(0.6, 1, 2)
    cv2.ellipse(mask, (place.tolist(), axes.tolist(), rng.uniform(0, 180)), (255,), int(rng.integers(1, 5)))


def _boulder(rng: Rng, mask: Array, place: Array) -> None:
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    reach = log_uniform(rng, 12, 55) * rng.uniform(0.8, 1, 2) * rng.normal(1, 0.04, (16, 1))
    outline = place + reach * np.column_stack([np.cos(angles), np.sin(angles)])
    cv2.fillPoly(mask, [outline.astype(np.int32)], (255,), cv2.LINE_AA)


def _block(rng: Rng, mask: Array, place: Array) -> None:
    sides = log_uniform(rng, 18, 110) * np.array([1, rng.uniform(0.2, 1)])
    corners = cv2.boxPoints((place.tolist(), sides.tolist(), rng.uniform(0, 180)))
    cv2.fillPoly(mask, [(corners + rng.normal(0, 0.06 * sides[1], (4, 2))).astype(np.int32)], (255,), cv2.LINE_AA)
