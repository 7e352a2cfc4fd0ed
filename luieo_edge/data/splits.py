"""What data sets call their splits."""

from pathlib import Path
from typing import Literal

Split = Literal["train", "val", "test"]

SPLIT_NAMES: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


def split_folder(root: Path, split: Split) -> Path | None:
    return next((root / name for name in SPLIT_NAMES[split] if (root / name).is_dir()), None)


def search_order(split: Split) -> tuple[Split, ...]:
    """RUOD and DUO publish only train and test, and validate on test."""
    return ("val", "test") if split == "val" else (split,)
