"""Labelled boxes, whatever file they came from."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from luieo_edge.core.boxes import areas, intersections
from luieo_edge.core.errors import LuieoError, UnreadableError
from luieo_edge.core.images import Array
from luieo_edge.core.stills import decode, picture_size, read_image
from luieo_edge.core.text import class_key
from luieo_edge.data.splits import Split

MIN_INSIDE = 0.25  # Of a box's area. The part outside is cut off.


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    boxes: Array
    """N×4 left, top, right, bottom."""
    classes: Array
    """N indices into the set's class names."""
    crowd: Array
    """N flags: a region of many animals, which is neither a target nor background."""
    extent: tuple[int, int] | None
    """The width and height that `boxes` refer to; None for the picture's own."""

    def load(self) -> tuple[Array, Array]:
        """The upright frame, and the boxes in its pixels."""
        frame = read_image(self.path)
        height, width = frame.shape[:2]
        extent = self.extent or (width, height)
        boxes = self.boxes / np.tile(extent, 2)
        if width != height and extent == (height, width):
            boxes = self._rotated_upright(boxes)
        return frame, (boxes.clip(0, 1) * (width, height, width, height)).astype(np.float32)

    def only(self, kept: Array) -> "LabelledImage":
        return replace(self, boxes=self.boxes[kept], classes=self.classes[kept], crowd=self.crowd[kept])

    def _rotated_upright(self, boxes: Array) -> Array:
        """Boxes that were drawn on the stored pixels of a picture with an orientation tag."""
        upright = decode(self.path, cv2.IMREAD_GRAYSCALE)
        stored = decode(self.path, cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION)
        for across, down in ((-1, 1), (1, -1), (1, 1), (-1, -1)):
            if np.array_equal(stored.T[::down, ::across], upright):
                corners = boxes.reshape(-1, 2, 2)[..., ::-1]
                corners = np.where((across < 0, down < 0), 1 - corners, corners)
                return np.sort(corners, axis=1).reshape(-1, 4)
        raise LuieoError(
            f"{self.path} was turned after it was labelled: its width and height are swapped. "
            "Restore the picture, or export the labels again."
        )


@dataclass
class BoxSet:
    path: Path
    classes: tuple[str, ...]
    images: list[LabelledImage] = field(default_factory=list)
    category_ids: tuple[int, ...] = ()
    """The file's own id for each class."""
    split: Split | None = None
    """What its files say that it is. None for a set with no splits."""
    remarks: dict[str, list[Path]] = field(default_factory=dict)
    """What was skipped or missing, with the file of each case."""

    def remark(self, what: str, where: Path, count: int = 1) -> None:
        if count:
            self.remarks.setdefault(what, []).extend([where] * count)

    def add(self, path: Path, rows: list[list[float]], extent: tuple[int, int] | None) -> None:
        """Add an image whose `rows` are left, top, right, bottom, class index, crowd."""
        table = np.array(rows, np.float64).reshape(-1, 6)
        usable = (np.abs(table) < 1e9).all(1) & (table[:, 2:4] > table[:, :2]).all(1)
        table = table[usable].astype(np.float32)
        self.remark("boxes skipped for having no area", path, int((~usable).sum()))
        if len(table):
            with suppress(UnreadableError):  # That is said when it is loaded.
                # With no size given, it is not known here whether the picture is stored on its side.
                whole = np.array([[0, 0, *(extent or [max(picture_size(path))] * 2)]])
                inside = intersections(table[:, :4], whole)[:, 0] >= MIN_INSIDE * areas(table)
                self.remark("boxes skipped for lying outside their picture", path, int((~inside).sum()))
                table = table[inside]
        self.remark("crowd boxes, neither targets nor background", path, int(table[:, 5].sum()))
        self.images.append(LabelledImage(path, table[:, :4], table[:, 4].astype(int), table[:, 5] > 0, extent))

    def summary(self) -> str:
        boxes = sum(len(image.boxes) for image in self.images)
        remarks = "".join(f"; {len(files)} {what} (first: {files[0].name})" for what, files in self.remarks.items())
        return f"{self.path}: {len(self.images)} images, {boxes} boxes{remarks}"

    def renamed(self, renames: "Renames") -> "BoxSet":
        classes, index = renames.apply(self.classes)
        images = [replace(image, classes=index[image.classes]) for image in self.images]
        return replace(self, classes=classes, images=[image.only(image.classes >= 0) for image in images])

    def indices_in(self, classes: tuple[str, ...]) -> Array:
        """For each of this set's classes, its index in `classes`, or -1."""
        index = {class_key(name): i for i, name in enumerate(classes)}
        return np.array([index.get(class_key(name), -1) for name in self.classes], int)


class Renames:
    """OLD=NEW entries. Classes that get one name are merged, and one that gets none is dropped."""

    def __init__(self, entries: Iterable[str], known: Iterable[str]) -> None:
        self._names, classes = {}, {class_key(name): name for name in known}
        for entry in entries:
            old, sign, new = entry.rpartition("=")
            if not sign or class_key(old) not in classes:
                raise LuieoError(
                    f"Cannot --rename {entry}. Write OLD=NEW, where OLD is in: {', '.join(classes.values())}."
                )
            self._names[class_key(old)] = new.strip()

    def apply(self, classes: tuple[str, ...]) -> tuple[tuple[str, ...], Array]:
        """The new classes, and each old one's index among them, or -1."""
        names = [self._names.get(class_key(name), name) for name in classes]
        kept = {class_key(name): name for name in names if name}
        return tuple(kept.values()), np.array([list(kept).index(class_key(n)) if n else -1 for n in names], int)


def text_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError as error:
        raise LuieoError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
