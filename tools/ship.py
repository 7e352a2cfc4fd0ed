"""Make a shipped model: a trained detector with calibrated scores, and the enhancer of another run."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch

from luieo_edge import export_onnx
from luieo_edge.core.boxes import overlaps
from luieo_edge.core.encoder_weights import encoder_weights
from luieo_edge.core.errors import LuieoError
from luieo_edge.core.folders import require_images
from luieo_edge.core.images import Array
from luieo_edge.core.shipped import ENHANCER, WITHOUT_ENCODER, model_file
from luieo_edge.core.stills import read_image
from luieo_edge.data.labels import BoxSet
from luieo_edge.data.sets import open_boxes
from luieo_edge.models.checkpoint import build, load_checkpoint, save_checkpoint
from luieo_edge.models.network import Network
from luieo_edge.runtime.loading import load
from luieo_edge.runtime.pipeline import Pipeline
from luieo_edge.training.carry_over import CLASS_LAYERS

FAINTEST, THRESHOLD = 0.05, 0.25


def verdicts(pipeline: Pipeline, sets: list[BoxSet], background: list[Path]) -> Iterator[tuple[float, int, bool]]:
    """Each box's score, its class, and whether it is right. A set judges only the classes that it labels."""
    for found in sets:
        index = found.indices_in(pipeline.classes)
        for image in found.images:
            frame, truth = image.load()
            boxes = pipeline(frame, "stills").detections
            boxes, free = boxes[np.isin(boxes.classes, index)], np.ones(len(truth))
            for score, kind, iou in zip(boxes.scores, boxes.classes, overlaps(boxes.boxes, truth), strict=True):
                fits = iou * free * (index[image.classes] == kind)
                if right := fits.max(initial=0) >= 0.5:
                    free[fits.argmax()] = 0
                yield score, kind, right
    for path in background:
        boxes = pipeline(read_image(path), "stills").detections
        yield from ((score, kind, False) for score, kind in zip(boxes.scores, boxes.classes, strict=True))


def shifts(rows: Array, classes: int, precision: float) -> torch.Tensor:
    """What to add to each class's logit, so that a box at the threshold is right with this `precision`.

    It is Platt scaling with one slope. A class with few boxes is drawn toward the rest.
    """
    scores, kinds, right = torch.from_numpy(rows).T
    above = scores.logit(1e-4) - torch.tensor(THRESHOLD).logit()
    slope, common, own = (torch.zeros(n, dtype=torch.float64, requires_grad=True) for n in (1, 1, classes))
    solver = torch.optim.LBFGS([slope, common, own], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        solver.zero_grad()
        odds = slope * above + common + own[kinds.long()]
        total = torch.nn.functional.binary_cross_entropy_with_logits(odds, right, reduction="sum") + own.square().sum()
        total.backward()
        return total

    solver.step(loss)
    return ((common + own - torch.tensor(precision).logit()) / slope).detach().float()


def without_encoder(model: onnx.ModelProto) -> onnx.ModelProto:
    """The graph with the encoder's weights left out, and read by the names under which they will be added."""
    names = {values.tobytes(): name for name, values in encoder_weights().items()}
    renamed = {tensor.name: names[tensor.raw_data] for tensor in model.graph.initializer if tensor.raw_data in names}
    if len(renamed) != len(names):
        raise LuieoError("Export has changed some of the encoder's weights, so they cannot be left out.")
    for tensor in [tensor for tensor in model.graph.initializer if tensor.name in renamed]:
        model.graph.initializer.remove(tensor)
    for node in model.graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
    return model


def _network(path: Path) -> Network:
    return load_checkpoint(model_file(path, "torch"))


def with_voter(large: Network, nano: Network) -> Network:
    if (large.spec.arch, nano.spec.arch, large.spec.classes) != ("large", "nano", nano.spec.classes):
        raise LuieoError("--voter adds a `nano` to a `large` of the same classes. Give such a pair.")
    both = build(replace(large.spec, switches=large.spec.switches | {"ensemble": True}))
    voter = {f"nano.{name}": values for name, values in nano.state_dict().items() if not name.startswith("enhancer.")}
    both.load_state_dict(large.state_dict() | voter)
    return both.eval()


def ship(
    detector: Path, enhancer: Path, voter: Path | None, boxes: list[Path], background: Path, precision: float, out: Path
) -> None:
    network = _network(detector)
    network.enhancer.load_state_dict(_network(enhancer).enhancer.state_dict())
    network = with_voter(network, _network(voter)) if voter else network
    with TemporaryDirectory() as scratch:
        save_checkpoint(network, uncalibrated := Path(scratch, "model.safetensors"))
        with load(uncalibrated, conf=FAINTEST) as pipeline:
            rows = list(verdicts(pipeline, [open_boxes(path, "val") for path in boxes], require_images(background)))
    added = shifts(np.array(rows, np.float64), len(network.spec.classes), precision)
    print(
        "Added to the logits:", dict(zip(network.spec.classes, added.double().numpy().round(2).tolist(), strict=True))
    )
    for name, values in network.named_parameters():
        if CLASS_LAYERS in name and name.endswith("bias"):
            values.data += added
    # Fine-tuning leaves the trunk as it is, unless it is asked not to.
    switches = {name: value for name, value in network.spec.switches.items() if name != "train_trunk"}
    network.spec = replace(network.spec, switches=switches)
    checkpoint, graph = (out / f"{network.spec.arch}{suffix}" for suffix in (".safetensors", ".onnx"))
    save_checkpoint(network, checkpoint)
    export_onnx(checkpoint, out=graph, force=True)
    export_onnx(enhancer, out=out / ENHANCER.name, force=True)
    if hasattr(network, "dinov2"):
        graph.with_suffix(WITHOUT_ENCODER).write_bytes(without_encoder(onnx.load(graph)).SerializeToString())
        graph.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detector", type=Path)
    parser.add_argument("enhancer", type=Path)
    parser.add_argument("--voter", type=Path, help="For `large`: the `nano` that votes beside it.")
    parser.add_argument("--boxes", type=Path, nargs="+", required=True, help="Sets whose val splits calibrate it.")
    parser.add_argument("--background", type=Path, required=True, help="Held-out pictures with no animal.")
    parser.add_argument("--precision", type=float, default=0.4, help="How often a box at the threshold is right.")
    parser.add_argument("--out", type=Path, required=True, help="The folder whose model it replaces.")
    try:
        ship(**vars(parser.parse_args()))
    except LuieoError as error:
        sys.exit(f"Error: {error}")
