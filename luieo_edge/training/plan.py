"""From settings to a network and the batches that it learns from."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from luieo_edge.core.errors import LuieoError
from luieo_edge.core.folders import require_images
from luieo_edge.core.preprocess import check_size
from luieo_edge.core.spec import ModelSpec
from luieo_edge.core.text import class_key
from luieo_edge.data.labels import BoxSet, Renames
from luieo_edge.data.sets import open_boxes, open_pairs, open_rgbd
from luieo_edge.models.checkpoint import architecture, build, load_checkpoint
from luieo_edge.models.network import Network
from luieo_edge.runtime.loading import load
from luieo_edge.training.augment import Rng
from luieo_edge.training.batches import Batch
from luieo_edge.training.box_stream import BoxStream
from luieo_edge.training.carry_over import continued
from luieo_edge.training.feature_cache import CachedStream
from luieo_edge.training.picture_streams import PairStream, SimulatedStream
from luieo_edge.training.settings import TrainSettings
from luieo_edge.training.teacher import UNSURE, label


class Stream(Protocol):
    def __len__(self) -> int: ...
    def batch(self, rng: Rng, number: int) -> Batch: ...


class Batches(Dataset[list[Batch] | LuieoError]):
    """Item N is one batch of each stream, and depends on N and the seed alone.

    So a resumed or distributed run sees exactly the batches that a plain one would.
    """

    def __init__(self, streams: list[Stream], seed: int) -> None:
        self.streams, self.seed = streams, seed

    def __getitem__(self, index: int) -> list[Batch] | LuieoError:
        cv2.setNumThreads(0)
        rng = np.random.default_rng((self.seed, index))
        try:
            return [stream.batch(rng, index) for stream in self.streams]
        except LuieoError as error:
            return error  # Raised in a worker, it would come back wrapped in a traceback.


def prepare(settings: TrainSettings, resumed: Path | None, device: torch.device) -> tuple[Network, Batches]:
    """`resumed` is an interrupted run's checkpoint. Once written, it alone says which network that run trains."""
    if not (settings.boxes or settings.pairs or settings.raw or settings.rgbd or settings.unlabelled):
        raise LuieoError("There is nothing to learn from. Give --boxes, --pairs, --raw or --rgbd.")
    if bool(settings.teacher) != bool(settings.unlabelled or settings.distil):
        raise LuieoError("A teacher works on unlabelled footage. Give --teacher with --unlabelled or --distil.")
    for entry in settings.absent:
        if not any(replace(settings, absent=(entry,)).absent_from(p) for p in settings.boxes):
            raise LuieoError(f"--absent {entry} names none of the --boxes sets. Write SET=CLASS,CLASS.")
    sets = [open_boxes(path, "train") for path in settings.boxes]
    if settings.teacher and settings.unlabelled:
        folder = settings.labelled_folder
        if not (resumed and (folder / "train.json").exists()):
            with load(settings.teacher, threads=settings.threads, conf=UNSURE, device=settings.device) as teacher:
                label(teacher, settings.unlabelled, folder)
        settings = replace(settings, boxes=(*settings.boxes, folder))
        sets.append(open_boxes(folder, "train"))
    if settings.rename:
        renames = Renames(settings.rename, (name for found in sets for name in found.classes))
        sets = [found.renamed(renames) for found in sets]
    network = load_checkpoint(resumed) if resumed and resumed.exists() else _network(settings, sets)
    streams = _streams(settings, sets, network)
    if not resumed and settings.pretrained and not settings.start:
        rng = np.random.default_rng(settings.seed)
        network.load_pretrained(streams[0].batch(rng, 0).images)
    if network.frozen_features and isinstance(streams[0], BoxStream) and device.type == "cpu":
        streams[0] = CachedStream(streams[0], network.frozen_features)
    return network, Batches(streams, settings.seed)


def _network(settings: TrainSettings, sets: list[BoxSet]) -> Network:
    start = load_checkpoint(settings.start) if settings.start else None
    if start and start.spec.arch != settings.arch:
        raise LuieoError(f"{settings.start} is a {start.spec.arch} model. Add --arch {start.spec.arch}.")
    named = {class_key(name): name for found in sets for name in found.classes}
    if unknown := [name for name in settings.classes if class_key(name) not in named]:
        raise LuieoError(f"No set has the class {unknown[0]}. They have: {', '.join(named.values())}.")
    kind = architecture(str(settings.arch))
    base = start.spec if start else ModelSpec(str(settings.arch), (), kind.SIZE)
    # A trunk with no weights to start from cannot stay as it is.
    trunk = {"train_trunk": True} if "train_trunk" in kind.SWITCHES and not (start or settings.pretrained) else {}
    spec = replace(
        base,
        classes=settings.classes or tuple(named.values()) or base.classes,
        size=check_size(settings.size or base.size),
        switches=base.switches | trunk | settings.switches,
    )
    if not start:
        return build(spec)
    if not sets or settings.tasks == "enhance":
        return continued(start, replace(spec, classes=base.classes), None, keep=True)
    # A class that the sets name but hold no box of would only be unlearned.
    boxed = {class_key(found.classes[i]) for found in sets for image in found.images for i in image.classes}
    known = set(map(class_key, base.classes))
    keep = settings.keep_classes and not settings.classes
    return continued(
        start, spec, {key for key in map(class_key, spec.classes) if key in boxed or key not in known}, keep
    )


def _streams(settings: TrainSettings, sets: list[BoxSet], network: Network) -> list[Stream]:
    spec = network.spec
    streams: list[Stream] = []
    if sets and settings.tasks != "enhance":
        streams.append(BoxStream(sets, spec.classes, spec.size, settings))
    pictures_given = settings.pairs or settings.raw or settings.rgbd
    # Fine-tuning on boxes alone keeps the enhancement that it started with.
    keeps = settings.tasks == "auto" and settings.start and not pictures_given
    if settings.tasks != "detect" and network.switches.get("enhance", True) and not keeps:
        pairs = [pair for path in settings.pairs for pair in open_pairs(path, "train")]
        raw = [require_images(folder) for folder in settings.raw]
        scenes = open_rgbd(settings.rgbd) if settings.rgbd else []
        if spec.coarse_maps:
            raw += [[image.path for image in found.images] for found in sets]
        if spec.physical_maps and scenes and network.switches["simulation"]:
            streams.append(SimulatedStream(scenes, spec.size, settings))
        if pairs or raw or (scenes and not spec.physical_maps):
            streams.append(PairStream(pairs, raw, scenes, spec, settings))
    if not streams:
        raise LuieoError("With these --tasks and switches, there is nothing to learn. Give --boxes.")
    return streams
