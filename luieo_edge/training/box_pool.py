"""Which labelled picture to show next, from any mix of sets."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from luieo_edge.core.errors import LuieoError
from luieo_edge.core.images import Array
from luieo_edge.core.text import class_key
from luieo_edge.data.labels import BoxSet, LabelledImage
from luieo_edge.training.augment import Rng, WeightedSampler
from luieo_edge.training.settings import TrainSettings


@dataclass(frozen=True)
class Entry:
    image: LabelledImage
    """Its classes are the model's indices."""
    labelled: Array
    """For each of the model's classes, whether an animal of it would have a box here."""


class BoxPool:
    def __init__(self, sets: list[BoxSet], classes: tuple[str, ...], settings: TrainSettings) -> None:
        self.entries: list[Entry] = []
        weights = []
        for path, found in zip(settings.boxes, sets, strict=True):
            index = found.indices_in(classes)
            absent = {class_key(name) for name in settings.absent_from(path)}
            labelled = np.array([i in index or class_key(c) in absent for i, c in enumerate(classes)])
            images = [replace(image, classes=index[image.classes]) for image in found.images]
            entries = [Entry(image.only(image.classes >= 0), labelled) for image in images]
            self.entries += entries
            # A set's share grows more slowly than its size, so that a small set is not drowned by a large one.
            repeats = _repeats(entries, len(classes))
            weights.append(repeats / repeats.sum() * len(entries) ** 0.4)
        if not any((~entry.image.crowd).any() for entry in self.entries):
            raise LuieoError(f"{sets[0].summary()}: none of {', '.join(classes)} to learn from. Check the labels.")
        if len(sets) > 1:
            self.entries = _joined(self.entries)
        self.sampler = WeightedSampler(np.concatenate(weights))
        self.counts = np.bincount(np.concatenate([entry.image.classes for entry in self.entries]))

    def draw(self, rng: Rng) -> Entry:
        return self.entries[self.sampler.draw(rng)]

    def draw_box(self, rng: Rng, entry: Entry) -> int:
        """The index of one of a picture's boxes. Rare classes are likelier."""
        return WeightedSampler(self.counts[entry.image.classes] ** -0.5).draw(rng)


def _repeats(entries: list[Entry], classes: int) -> Array:
    """How much more often to show each image: by the rarest class in it (as LVIS does), and by its boxes."""
    counts = np.array([np.bincount(entry.image.classes, minlength=classes) for entry in entries])
    present = counts > 0
    rarity = np.sqrt(0.5 / present.mean(0).clip(0.02))
    repeats: Array = (present * rarity).max(1).clip(1) * (2 + counts.sum(1)) ** 0.3
    return repeats


def _joined(entries: list[Entry]) -> list[Entry]:
    """Where sets list one file at one size, each takes from the others the classes that it does not label."""
    keys = [(entry.image.path.resolve(), entry.image.extent) for entry in entries]
    listings = defaultdict(list)
    for key, entry in zip(keys, entries, strict=True):
        listings[key].append(entry)
    joined = []
    for key, entry in zip(keys, entries, strict=True):
        image, labelled = entry.image, entry.labelled
        for other in (other for other in listings[key] if other is not entry):
            more = other.image.only(~labelled[other.image.classes])
            image = replace(
                image,
                boxes=np.concatenate([image.boxes, more.boxes]),
                classes=np.concatenate([image.classes, more.classes]),
                crowd=np.concatenate([image.crowd, more.crowd]),
            )
            labelled = labelled | other.labelled
        joined.append(Entry(image, labelled))
    return joined
