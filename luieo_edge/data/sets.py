"""From the path that a user types to a data set."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from luieo_edge.core.errors import LuieoError
from luieo_edge.core.folders import list_images, natural_order
from luieo_edge.core.images import Array
from luieo_edge.core.stills import decode, read_image
from luieo_edge.data.coco import find_coco, read_coco, split_in
from luieo_edge.data.labels import BoxSet
from luieo_edge.data.splits import SPLIT_NAMES, Split, part_of, search_order, split_folder, split_named
from luieo_edge.data.voc import read_voc
from luieo_edge.data.yolo import find_description, read_yolo

log = logging.getLogger(__name__)

RAW_FOLDERS = ("raw", "raw-890", "input", "trainA", "I")
REFERENCE_FOLDERS = ("reference", "reference-890", "GT", "gt", "target", "trainB", "J")
UIEB_HELD_OUT = 90
_PARTS = {"val": ". It has no splits, so this is the part that training holds out. --split all takes the whole"}


def open_boxes(path: Path, split: Split) -> BoxSet:
    """A COCO file, a data.yaml, a set's folder (of which `split` is taken) or a split's folder."""
    found = find_boxes(_existing(path), split)
    if found is None:
        if split == "all" and any(find_coco(path, name) for name in SPLIT_NAMES):
            raise _kept_apart(path)
        raise LuieoError(
            f"No {split} labels in {path}. Give a COCO .json file, a YOLO data.yaml or a folder of VOC files."
        )
    if not found.images:
        if found.split is None and (whole := find_boxes(path, "all")) and whole.images:
            raise _no_such_part(path, split)
        raise LuieoError(f"None of the pictures of {path} were found. Put them beside the labels.")
    log.info("%s%s", found.summary(), _PARTS.get(split, "") if found.split is None else "")
    return found


def _kept_apart(path: Path) -> LuieoError:
    return LuieoError(f"{path} keeps its splits apart. Score one at a time, with --split train, val or test.")


def _no_such_part(path: Path, split: Split) -> LuieoError:
    return LuieoError(f"{path} has no {split} split. If the model never trained on it, add --split all.")


def find_boxes(path: Path, split: Split) -> BoxSet | None:
    found = _as_published(path, split)
    if found and found.split is None and split != "all":
        kept = set(part_of(sorted((image.path for image in found.images), key=natural_order), split))
        found.images = [image for image in found.images if image.path in kept]
    return found


def _as_published(path: Path, split: Split) -> BoxSet | None:
    if path.is_file():
        return read_coco(path) if path.suffix.lower() == ".json" else read_yolo(path, split)
    if description := find_description(path):
        return read_yolo(description, split)
    if annotations := find_coco(path, split):
        found = read_coco(annotations)
        return replace(found, split=found.split or split_in(annotations.relative_to(path)))
    for parent in path.absolute().parents[:2]:
        if (description := find_description(parent)) and description.stem in ("data", "classes"):
            return read_yolo(description, split, path)
    return read_voc(path, split)


@dataclass(frozen=True)
class Pair:
    raw: Path
    reference: Path

    def load(self) -> tuple[Array, Array]:
        raw, reference = read_image(self.raw), read_image(self.reference)
        if raw.shape != reference.shape:
            raise LuieoError(f"{self.raw} and {self.reference} differ in size. Make them equal.")
        return raw, reference


def open_pairs(path: Path, split: Split, quiet: bool = False, unseen: bool = False) -> list[Pair]:
    """Raw and reference pictures of equal stems. A model that has not seen an unsplit set gets all of it."""
    named = {name: folder for name in SPLIT_NAMES if (folder := split_folder(_existing(path), name))}
    root = next((named[wanted] for wanted in search_order(split) if wanted in named), path)
    if named and root == path:
        if split == "all":
            raise _kept_apart(path)
        raise LuieoError(f"{path} has no {split} split. Name one of its folders.")
    pairs = [Pair(*files) for files in _matched(root, RAW_FOLDERS, REFERENCE_FOLDERS)]
    if (root / "raw-890").is_dir() and len(pairs) > UIEB_HELD_OUT:
        # UIEB publishes no split. Papers hold out 90 pairs; ours are spread evenly by name.
        held_out = set(np.linspace(0, len(pairs) - 1, UIEB_HELD_OUT).round().astype(int))
        pairs = [pair for i, pair in enumerate(pairs) if (i in held_out) == (split != "train") or split == "all"]
    elif not (unseen or split_named([root.resolve().name])) and not (pairs := part_of(pairs, split)):
        raise _no_such_part(path, split)
    log.log(logging.DEBUG if quiet else logging.INFO, "%s: %d pairs", root, len(pairs))
    return pairs


@dataclass(frozen=True)
class Scene:
    rgb: Path
    depth: Path

    def load(self) -> tuple[Array, Array]:
        """The frame, and the H×W distance of each pixel in metres."""
        frame, depth = read_image(self.rgb), decode(self.depth, cv2.IMREAD_ANYDEPTH)
        if depth.dtype != np.uint16 or not depth.any():
            raise LuieoError(f"{self.depth} is not a depth map. Use 16-bit PNG, in millimetres.")
        # Depth cameras write 0 where they saw nothing, which is mostly far away.
        metres = np.where(depth > 0, depth, depth.max()).astype(np.float32) / 1000
        return frame, cv2.resize(metres, (frame.shape[1], frame.shape[0]))


def open_rgbd(path: Path) -> list[Scene]:
    """Pictures in rgb/ with depth maps of equal stems in depth/."""
    return [Scene(*files) for files in _matched(_existing(path), ("rgb", "images"), ("depth",))]


def _existing(path: Path) -> Path:
    if not path.exists():
        raise LuieoError(f"{path} does not exist. Check the path.")
    return path


def _matched(root: Path, *sides: tuple[str, ...]) -> list[tuple[Path, Path]]:
    listings = []
    for names in sides:
        folder = next((root / name for name in names if (root / name).is_dir()), root / names[0])
        listings.append({p.relative_to(folder).with_suffix(""): p for p in list_images(folder)})
    first, second = listings
    matched = [(path, second[stem]) for stem, path in first.items() if stem in second]
    if not matched:
        raise LuieoError(
            f"No pairs in {root}. It needs {sides[0][0]}/ and {sides[1][0]}/ folders whose files have equal names."
        )
    if unmatched := len(first) + len(second) - 2 * len(matched):
        log.warning("%s: %d pictures have no partner and are skipped", root, unmatched)
    return matched
