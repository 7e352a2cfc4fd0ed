"""Train YOLO26n on the shipped detectors' sets, and export it for `--detector`.

    pip install ultralytics
    python benchmarks/peer_training.py WORK --minutes 10 [--size 320 --batch 16]

Run it from the folder that holds the sets. YOLO cannot leave a class unlabelled in one set, so there it is background.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import torch
import yaml

from luieo_edge.core.folders import require_images
from luieo_edge.core.stills import picture_size
from luieo_edge.data.sets import open_boxes
from luieo_edge.training.settings import TrainSettings

os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0"}


def pictures(settings):
    """Each picture's path, and its rows of class, centre and size."""
    for path in settings.boxes:
        found = open_boxes(path, "train")
        index = found.indices_in(settings.classes)
        for image in found.images:
            corners = (image.boxes.reshape(-1, 2, 2) / (image.extent or picture_size(image.path))).clip(0, 1)
            rows = np.column_stack([index[image.classes], corners.mean(1), corners[:, 1] - corners[:, 0]])
            yield image.path, rows[rows[:, 0] >= 0]
    for folder in settings.background:
        yield from ((path, np.zeros((0, 5))) for path in require_images(folder))


def write_set(folder):
    settings = TrainSettings.read("detector", out=folder)
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    for number, (path, rows) in enumerate(pictures(settings)):
        (folder / "images" / f"{number}{path.suffix}").symlink_to(path.resolve())
        np.savetxt(folder / "labels" / f"{number}.txt", rows, "%.6g")
    # It insists on a validation split, which here chooses nothing.
    (folder / "val.txt").write_text("\n".join(map(str, sorted((folder / "images").iterdir())[:8])))
    about = {"path": str(folder), "train": "images", "val": "val.txt", "names": list(settings.classes)}
    (folder / "data.yaml").write_text(yaml.safe_dump(about))
    return folder / "data.yaml"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--size", type=int, default=512)
    given = parser.parse_args()
    from ultralytics import YOLO

    work = given.work.absolute()
    how = {"imgsz": given.size, "batch": given.batch, "cache": "ram", "val": False, "plots": False}
    # Its defaults are for hundreds of epochs, and their optimiser is very slow on a CPU with no BF16.
    how |= {"optimizer": "AdamW", "lr0": 2e-3, "warmup_epochs": 0.5, "warmup_bias_lr": 0.0}
    torch.set_flush_denormal(True)
    YOLO("yolo26n.yaml").train(data=write_set(work / "set"), time=given.minutes / 60, project=work, name="run", **how)
    print(f"{time.process_time() / 60:.0f} core-minutes")
    print(YOLO(work / "run/weights/last.pt").export(format="onnx", imgsz=given.size, dynamic=True, simplify=False))
