"""Average a checkpoint with one that was fine-tuned from it, as in Model Soups (arXiv 2203.05482)."""

import argparse
import sys
from pathlib import Path

from luieo_edge.core.drafts import Drafts
from luieo_edge.core.errors import LuieoError
from luieo_edge.core.shipped import model_file
from luieo_edge.models.checkpoint import load_checkpoint, save_checkpoint
from luieo_edge.training.carry_over import CLASS_LAYERS


def average(start: Path, tuned: Path, share: float, out: Path, force: bool) -> None:
    start, tuned = (model_file(path, "torch") for path in (start, tuned))
    if not 0 <= share <= 1:
        raise LuieoError(f"A share of {share} is out of range. Use 0 to 1.")
    first, network = load_checkpoint(start), load_checkpoint(tuned)
    theirs, known = first.state_dict(), len(first.spec.classes)
    if (first.spec.arch, first.spec.size, first.spec.classes) != (
        network.spec.arch,
        network.spec.size,
        network.spec.classes[:known],
    ):
        raise LuieoError(f"{start} and {tuned} differ in network, classes or size. Give a model and its fine-tuning.")
    for name, ours in network.state_dict().items():
        shared = ours[:known] if CLASS_LAYERS in name else ours  # Added classes stay as they were tuned.
        if ours.is_floating_point() and name in theirs and shared.shape == theirs[name].shape:
            shared.lerp_(theirs[name], share)
    with Drafts(force, (start, tuned)) as drafts:
        save_checkpoint(network, drafts.file(out))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=Path)
    parser.add_argument("tuned", type=Path)
    parser.add_argument("--share", type=float, default=0.25, help="The weight of `start`.")
    parser.add_argument("--out", type=Path, required=True, help="The .safetensors file to write.")
    parser.add_argument("--force", action="store_true", help="Replace it.")
    try:
        average(**vars(parser.parse_args()))
    except LuieoError as error:
        sys.exit(f"Error: {error}")
