"""Copy-paste: cut-out animals and other objects, put into other frames in those frames' light."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from luieo_edge.core.boxes import areas, intersections
from luieo_edge.core.errors import LuieoError
from luieo_edge.core.folders import list_images
from luieo_edge.core.images import Array
from luieo_edge.core.preprocess import resize
from luieo_edge.core.stills import decode
from luieo_edge.core.text import class_key
from luieo_edge.training.augment import Rng, log_uniform

BACKGROUND = "background"
MOST_ANIMALS, MOST_OBJECTS = 8, 4
MAX_HIDDEN = 0.2  # Of the box of an animal that is already there.
MIN_CONTRAST = 0.7  # Of the frame's spread. A fainter animal would be a box around nothing.
SIDES = (0.024, 0.45)  # An animal's long side, as shares of the network's size.
OBJECT_SIDES = (0.05, 0.5)  # A smaller object could not be told from a far fish.
KEPT, KEPT_SIDE = 4096, 256  # Decoding is most of the work, so this many stay in memory, at up to this size.


class Cutouts:
    """The PNGs with transparency in a folder's subfolders, which are named for their classes or `background`."""

    def __init__(self, folder: Path, classes: tuple[str, ...]) -> None:
        index = {BACKGROUND: -1} | {class_key(name): i for i, name in enumerate(classes)}
        named = (child for child in sorted(folder.glob("*/")) if class_key(child.name) in index)
        self.files = {index[class_key(child.name)]: paths for child in named if (paths := list_images(child))}
        if not self.files:
            raise LuieoError(
                f"{folder} has no cut-outs of these classes. Put PNGs in {folder / classes[0]}, and so on."
            )
        self.shares = np.array([len(self.files.get(kind, ())) for kind in range(len(classes))]) ** 0.5
        self.read = lru_cache(KEPT)(_read)

    def paste_animals(self, rng: Rng, frame: Array, boxes: Array, size: int, labelled: Array) -> Array:
        """Draw a few on `frame`, clear of its N×4 `boxes`. Returns their rows of box and class.

        They are of the frame's `labelled` classes, as nothing there would count against a false box of another.
        """
        if not (shares := self.shares * labelled).any():
            return np.zeros((0, 5))
        kinds = rng.choice(len(shares), rng.integers(1, MOST_ANIMALS + 1), p=shares / shares.sum())
        return self._paste(rng, frame, boxes, size, kinds.tolist())

    def paste_objects(self, rng: Rng, frame: Array, boxes: Array, size: int) -> None:
        """As `paste_animals`, for things that must get no box."""
        count = rng.integers(1, MOST_OBJECTS + 1) if -1 in self.files else 0
        self._paste(rng, frame, boxes, size, [-1] * count)

    def _paste(self, rng: Rng, frame: Array, boxes: Array, size: int, kinds: list[int]) -> Array:
        rows, faintest = np.zeros((0, 5)), MIN_CONTRAST * np.mean(cv2.meanStdDev(frame[::4])[1])
        for kind in kinds:
            cutout, light = self.read(self.files[kind][rng.integers(len(self.files[kind]))])
            if kind < 0:
                side, degrees = size * log_uniform(rng, *OBJECT_SIDES), rng.normal(0, 60)
            else:
                side = np.clip(max(cutout.shape) * log_uniform(rng, 0.18, 1.5), *np.multiply(SIDES, size))
                degrees = rng.normal(0, 22)
            cutout = _posed(rng, cutout, side, degrees)
            extent = np.array(cutout.shape[1::-1])
            if extent.min() < 4 or (extent > frame.shape[1::-1]).any():
                continue
            left, top = corner = rng.integers(frame.shape[1::-1] - extent + 1)
            box = np.concatenate([corner, corner + extent])
            if hides(box, np.vstack([boxes, rows[:, :4]])):
                continue
            window = frame[top : box[3], left : box[2]]
            blended = _blended(rng, window, cutout, light)
            change = np.mean(cv2.mean(cv2.absdiff(blended, window), cutout[..., 3] // 128)[:3])
            if change > faintest:
                window[:] = blended
                rows = np.vstack([rows, [*box, kind]])
        return rows


def _read(path: Path) -> tuple[Array, Array]:
    """BGRA pixels, and their mean colour, hidden ones included, which stands for the light they were in."""
    pixels = decode(path, cv2.IMREAD_UNCHANGED)
    if pixels.shape[2:] != (4,) or pixels.dtype != np.uint8:
        raise LuieoError(f"{path} is not an 8-bit picture with transparency. Save it as an RGBA PNG.")
    if (scale := KEPT_SIDE / max(pixels.shape)) < 1:
        pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return pixels, np.array(cv2.mean(pixels)[:3])


def _posed(rng: Rng, animal: Array, side: float, degrees: float) -> Array:
    """Scaled to a long `side`, turned, perhaps mirrored, and trimmed to its outline."""
    height, width = animal.shape[:2]
    scale = side / max(height, width) * np.array([1, log_uniform(rng, 0.8, 1.3)])
    shape = np.maximum(scale * (width, height), 1).astype(int)
    animal = resize(cv2.flip(animal, 1) if rng.random() < 0.5 else animal, tuple(shape.tolist()))
    radius = int(np.hypot(*shape)) + 2
    turn = cv2.getRotationMatrix2D((shape / 2).tolist(), degrees, 1)
    turn[:, 2] += (radius - shape) / 2
    animal = cv2.warpAffine(animal, turn, (radius, radius))
    left, top, width, height = cv2.boundingRect((animal[..., 3] > 96).view(np.uint8))
    return animal[top : top + height, left : left + width]


def hides(box: Array, others: Array) -> bool:
    """Whether `box` covers too much of any of N×4 `others`."""
    return bool((intersections(box[None], others) > MAX_HIDDEN * areas(others)).any())


def _blended(rng: Rng, window: Array, animal: Array, light: Array) -> Array:
    gain = ((np.array(cv2.mean(window)[:3]) + 12) / (light + 12)) ** rng.uniform(0.7, 1)
    # Fish are often darker than the reef behind them, and far ones fade into it.
    gain *= log_uniform(rng, 0.2 if rng.random() < 0.3 else 0.55, 1.5) * np.exp(rng.normal(0, 0.12, 3))
    opacity = cv2.GaussianBlur(animal[..., 3], (3, 3), rng.uniform(0.3, 1)) * np.float32(rng.uniform(0.85, 1) / 255)
    return cv2.blendLinear(cv2.transform(animal[..., :3].copy(), np.diag(gain)), window, opacity, 1 - opacity)
