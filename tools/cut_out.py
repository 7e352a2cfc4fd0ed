"""Cut a set's animals out along their outlines, for `luieo train --paste`. Needs `pip install transformers`.

The outlines are model-labelled: Segment Anything draws them inside the set's boxes.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from luieo_edge.data.labels import BoxSet
from luieo_edge.data.sets import open_boxes
from luieo_edge.errors import LuieoError, first_line
from luieo_edge.files import claim
from luieo_edge.images import Array, write_image
from luieo_edge.progress import progress_bar
from luieo_edge.runtime.boxes import overlaps
from luieo_edge.training.precision import has_bf16

MODEL = "facebook/sam-vit-base"
SHEET, ACROSS = 1024, 6  # The model's input is far larger than an animal, so 36 share it.
TILE = SHEET // ACROSS
MARGIN = 0.2
PER_CLASS, MIN_SIDE = 500, 24
MIN_QUALITY = 0.75


def animals(found: BoxSet, name: str) -> Iterator[tuple[Array, Array]]:
    """Each whole, unhidden animal of a class: a crop with a margin, and its box in that."""
    for image in found.images:
        wanted = found.indices_in((name,))[image.classes] == 0
        if not wanted.any():
            continue
        frame, boxes = image.load()
        size = np.array(frame.shape[1::-1])
        for box in boxes[wanted & (overlaps(boxes, boxes).sum(1) < 1.05)]:
            corners, sides = box.reshape(2, 2), box[2:] - box[:2]
            if sides.max() >= MIN_SIDE and (corners > 2).all() and (corners < size - 2).all():
                (left, top), (right, bottom) = (corners + [[-MARGIN], [MARGIN]] * sides).clip(0, size).astype(int)
                yield frame[top:bottom, left:right].copy(), corners - (left, top)


@torch.no_grad()
def outlines(model: Any, crops: list[tuple[Array, Array]]) -> Iterator[tuple[Array, float]]:
    """Each crop's 0–255 mask, and the model's estimate of its IoU."""
    sheet, boxes, windows = np.zeros((SHEET, SHEET, 3), np.float32), [], []
    for number, (crop, box) in enumerate(crops):
        top, left = np.multiply(divmod(number, ACROSS), TILE)
        scale = TILE / max(crop.shape[:2])
        tile = cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)[..., ::-1]
        windows.append(np.s_[top : top + tile.shape[0], left : left + tile.shape[1]])
        sheet[windows[-1]] = (tile - tile.mean((0, 1))) / (tile.std() + 4)
        boxes.append((box * scale + (left, top)).ravel())
    with torch.autocast("cpu", torch.bfloat16, enabled=has_bf16(torch.device("cpu"))):
        pixels, prompts = torch.from_numpy(sheet).permute(2, 0, 1)[None], torch.tensor(np.array([boxes])).float()
        found = model(pixels, input_boxes=prompts, multimask_output=False)
    masks, qualities = found.pred_masks[0, :, 0].float().numpy(), found.iou_scores.flatten().tolist()
    for (crop, _), window, logits, quality in zip(crops, windows, masks, qualities, strict=True):
        inside = cv2.resize(cv2.resize(logits, (SHEET, SHEET))[window], crop.shape[1::-1]) > 0
        yield inside.astype(np.uint8) * 255, quality


def load_model() -> Any:
    try:
        from transformers import SamModel

        return SamModel.from_pretrained(MODEL).eval()
    except (ImportError, OSError) as error:
        raise LuieoError(
            f"Cannot load {MODEL} ({first_line(error)}). Run `pip install transformers`, and go online once."
        ) from error


def cut_out(source: Path, out: Path, names: list[str], force: bool) -> None:
    found = open_boxes(source, "train")
    for name in names:
        if (found.indices_in((name,)) < 0).all():
            raise LuieoError(f"{source} has no class {name}. It has: {', '.join(found.classes)}.")
        for number in range(PER_CLASS):
            claim(_file(source, out / name, number), force=force)
    model = load_model()
    for name in names:
        crops = sorted(animals(found, name), key=lambda animal: -animal[0].size)[:PER_CLASS]
        with progress_bar(name, len(crops)) as bar:
            for first in range(0, len(crops), ACROSS**2):
                for number, (mask, quality) in enumerate(outlines(model, crops[first : first + ACROSS**2]), first):
                    crop, box = crops[number]
                    left, top, width, height = cv2.boundingRect(mask)
                    fit = overlaps(np.array([[left, top, left + width, top + height]]), box.reshape(1, 4)).item()
                    if min(quality, fit) >= MIN_QUALITY:
                        write_image(_file(source, out / name, number), np.dstack([crop, mask]))
                    bar.update(number + 1)


def _file(source: Path, folder: Path, number: int) -> Path:
    return folder / f"{source.resolve().stem}-{number:04}.png"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="A COCO or YOLO set.")
    parser.add_argument("out", type=Path, help="The folder to write.")
    parser.add_argument("names", nargs="+", metavar="class")
    parser.add_argument("--force", action="store_true", help="Replace earlier cut-outs of this set.")
    try:
        cut_out(**vars(parser.parse_args()))
    except LuieoError as error:
        sys.exit(f"Error: {error}")
