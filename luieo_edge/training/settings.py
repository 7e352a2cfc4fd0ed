"""Everything that decides a training run."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from luieo_edge.core.errors import LuieoError
from luieo_edge.core.preprocess import check_size
from luieo_edge.core.settings import REQUIRED, Computing, option
from luieo_edge.core.spec import Switches
from luieo_edge.core.text import class_key


def _names(value: Any) -> tuple[str, ...]:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return tuple(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))


def _switches(entries: Any) -> Switches:
    switches = {}
    for entry in _names([f"{k}={v}" for k, v in entries.items()] if isinstance(entries, dict) else entries):
        name, _, value = entry.lower().partition("=")
        if not (value.isdecimal() or value in ("true", "false")):
            raise LuieoError(f"Cannot read --switch {entry}. Write it as vit=false or blocks=5.")
        switches[name] = int(value) if value.isdecimal() else value == "true"
    return switches


def _size_range(value: Any) -> tuple[int, int]:
    text = "-".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    low, _, high = text.partition("-")
    if not (low.isdecimal() and high.isdecimal() and int(low) <= int(high)):
        raise LuieoError(f"Cannot read --sizes {text}. Write it as 256-640.")
    return check_size(int(low)), check_size(int(high))


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Computing):
    PRESET_FOLDERS = ("training",)

    out: Path = option(REQUIRED, "The folder for the run's files.")
    start: Path | None = option(None, "A checkpoint to fine-tune, or nano or large.", flag="from")
    arch: str | None = option(None, "nano, large, luieo or lepf. Left out: that of --from, or nano.")
    boxes: tuple[Path, ...] = option((), "A COCO, YOLO or VOC set.")
    pairs: tuple[Path, ...] = option((), "A set of raw and reference pictures.")
    raw: tuple[Path, ...] = option((), "A folder of raw frames, which get pseudo-references.")
    background: tuple[Path, ...] = option((), "A folder of pictures with none of the classes in them.")
    paste: Path | None = option(None, "Cut-outs to paste into frames: CLASS/*.png and background/*.png.")
    rgbd: Path | None = option(None, "Pictures with depth maps, for simulated water.")
    teacher: Path | None = option(None, "A checkpoint to learn from, or large.")
    unlabelled: tuple[Path, ...] = option((), "A video, or a folder of videos or pictures, for the teacher to label.")
    distil: float = option(0, "The weight of following the teacher on every sample. Slow without a GPU.", 0)
    epochs: float | None = option(None, "Passes over the first kind of set. Left out: 100.", 0.001)
    minutes: float | None = option(None, "Train for this long, whatever --epochs says.", 0.001)
    resume: bool = option(False, "Go on with the run in --out, if there is one.")
    classes: tuple[str, ...] = option((), "The classes to learn, with commas. Left out: all in the sets.", parse=_names)
    keep_classes: bool = option(True, "With --from and no --classes: go on finding the classes that the sets lack.")
    rename: tuple[str, ...] = option((), "OLD=NEW: give a set's class another name, or merge it. OLD= drops it.")
    validate: bool = option(True, "Score held-out pictures as the run goes, and keep the best weights.")
    absent: tuple[str, ...] = option((), "SET=CLASS,CLASS: classes that are nowhere in that set.")
    tasks: Literal["auto", "both", "detect", "enhance"] = option(
        "auto", "`auto` is both, but --from with only --boxes keeps the enhancement."
    )
    switches: Switches = option((), "NAME=VALUE, an architecture's switch.", flag="switch", parse=_switches)
    pretrained: bool = option(True, "Start the encoder from ImageNet weights.")
    sizes: tuple[int, int] | None = option(None, "LOW-HIGH: draw each batch's size from this range.", parse=_size_range)
    crop: float = option(0.625, "The share of a frame's side that a box sample shows.", 0.1, 1)
    views: float = option(8, "large on a CPU: cached views of each picture.", 0.01)
    augment: Literal["full", "geometry", "none"] = option("full", "`geometry` is crop, scale and flip alone.")
    clutter: float = option(0, "The share of samples with made-up gear drawn in.", 0, 1)
    mining: float = option(0, "The extra weight of the model's own most confident false boxes.", 0)
    ease_after: float | None = option(None, "The epoch from which boxes get less augmentation.", 0)
    batch: int = option(16, "Pictures in a batch, for each process.", 1)
    accumulate: int = option(1, "Batches for each update.", 1)
    optimiser: Literal["adamw", "soap"] | None = option(None, "Left out: `soap`, or that of the run being resumed.")
    lr: float = option(3e-3, "The peak learning rate.", 0)
    encoder_lr: float = option(0.4, "The share of it for a pretrained encoder.", 0)
    final_lr: float = option(0.02, "The share of it at the end of the cosine.", 0)
    warmup: int = option(100, "Updates over which it rises from a tenth.", 0)
    beta1: float = option(0.9, "The optimiser's momentum.", 0, 0.999)
    weight_decay: float = option(0.05, "The decoupled weight decay.", 0)
    clip: float = option(10, "The largest gradient norm.", 0)
    pseudo_share: float = option(0.5, "The share of pseudo-references.", 0, 1)
    simulated_share: float = option(0.03, "The share of simulated pairs.", 0, 1)
    alpha: float = option(0.5, "LUIEO's α: enhancement against detection.", 0, 1)
    physical_weight: float = option(0.5, "LUIEO's c_I.", 0)
    seed: int = option(0, "Decides the starting weights and every batch.", 0)
    workers: int | None = option(None, "Loader processes. Left out: none on a CPU, up to 16 for a GPU.", 0)

    @property
    def labelled_folder(self) -> Path:
        """For the teacher's frames and boxes."""
        return self.out / "model-labelled"

    def absent_from(self, path: Path) -> list[str]:
        """The classes that `absent` entries, SET=CLASS,CLASS, rule out for the set at `path`."""
        entries = (entry.partition("=") for entry in self.absent)
        return [
            name
            for where, _, names in entries
            if where == str(path) or where in path.parts
            for name in names.split(",")
        ]

    def renames_in(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(e for e in self.rename if class_key(e.rpartition("=")[0]) in map(class_key, classes))

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=str, indent=2)
