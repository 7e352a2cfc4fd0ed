"""Track ids. A track is one animal of one class, so the count is the number of ids in the record.

As in ByteTrack (arXiv 2110.06864), confident boxes are matched first, and faint ones then carry the other tracks along.
As in BoT-SORT (arXiv 2206.14651), the camera's motion is taken out first.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from luieo_edge.core.boxes import areas, intersections
from luieo_edge.core.images import Array
from luieo_edge.core.result import Detections
from luieo_edge.runtime import motion

LOST_SECONDS = 1.0  # After its last reported box, a track ends.
LAPSE_SECONDS = 5.0  # Frames this far apart may still follow each other, in a time lapse.
CONFIRM_SECONDS = 0.3
CLEAR_SHARE = 1 / 3  # Of the way from the threshold to 1.
PADDING, PADDING_A_SECOND = 0.15, 1.5  # Boxes are compared grown by this share of their size.
MIN_FIT, MIN_FAINT_FIT = 0.15, 0.35
VELOCITY_SECONDS = 0.2
TRACK = np.dtype(
    [
        ("box", "f4", 4),
        ("velocity", "f4", 2),
        ("kind", "i4"),
        ("id", "i8"),
        ("seen", "f8"),
        ("shown", "f8"),
        ("lasted", "f8"),
    ]
)


class Tracker:
    def __init__(self, conf: float) -> None:
        self._conf, self._tracks = conf, np.zeros(0, TRACK)
        self._time, self._size, self._thumbnail = -math.inf, (0, 0), np.zeros(0)
        self._issued = 0
        self.counts: Counter[str] = Counter()

    def restart(self) -> None:
        """Other footage follows. Ids and counts go on."""
        self._time = -math.inf

    def update(self, found: Detections, pixels: Array, time: float) -> Detections:
        """Those of `found` that reach the threshold and belong to a confirmed track, with ids."""
        sure, before = found.scores >= self._conf, (self._time, self._size, self._thumbnail)
        self._time, self._size, self._thumbnail = time, pixels.shape[1::-1], motion.thumbnail(pixels)
        if not (len(self._tracks) or sure.any()):  # Most of a dive, where the camera's motion does not matter.
            return replace(found[sure], track_ids=np.zeros(0, np.int64))
        step = self._predict(*before)
        tracks = self._tracks
        owners = self._match(found, sure, time)
        rows = np.flatnonzero(owners >= 0)
        matched = owners[rows]
        elapsed = np.maximum(time - tracks["seen"][matched], 1e-3)[:, None]
        # A box that the frame's edge cuts moves at one side alone, so the side that moved less tells the speed.
        first, second = np.split(found.boxes[rows] - tracks["box"][matched], 2, 1)
        error = np.where(np.abs(first) < np.abs(second), first, second) * (first * second > 0)
        tracks["velocity"][matched] += error / (elapsed + VELOCITY_SECONDS)
        tracks["box"][matched], tracks["seen"][matched] = found.boxes[rows], time
        tracks["shown"][owners[sure & (owners >= 0)]] = time

        born = sure & (owners < 0)
        new = np.zeros(born.sum(), TRACK)
        new["box"], new["kind"], new["seen"], new["shown"] = found.boxes[born], found.classes[born], time, time
        owners[born], self._tracks = len(tracks) + np.arange(len(new)), np.concatenate([tracks, new])
        found, owners = found[sure], owners[sure]
        self._confirm(found, owners, step)
        numbers = self._tracks["id"][owners]
        return replace(found, track_ids=numbers)[numbers > 0]

    def _confirm(self, found: Detections, owners: Array, step: float) -> None:
        """In many frames, most stones reach the threshold once. A new track must last, or else be a clear one."""
        tracks = self._tracks
        tracks["lasted"][owners] += step
        whole = (found.boxes[:, :2] > 1).all(1) & (found.boxes[:, 2:] < np.subtract(self._size, 1)).all(1)
        clear = whole & (found.scores >= self._conf + (1 - self._conf) * CLEAR_SHARE)
        new = owners[(tracks["id"][owners] == 0) & (clear | (tracks["lasted"][owners] >= CONFIRM_SECONDS))]
        tracks["id"][new] = self._issued + 1 + np.arange(len(new))
        self._issued += len(new)
        self.counts.update(found.names[kind] for kind in tracks["kind"][new])

    def _predict(self, last_time: float, last_size: tuple[int, ...], last_thumbnail: Array) -> float:
        """Move the tracks on from the last frame. Returns the seconds since, which are endless at a new scene."""
        elapsed, shown = self._time - last_time, self._tracks["shown"]
        tracks = self._tracks[(self._time - shown <= LOST_SECONDS) | (shown == last_time)]
        follows = self._size == last_size and 0 <= elapsed <= LAPSE_SECONDS
        if follows and (moved := motion.shift(last_thumbnail, self._thumbnail)) is not None:
            tracks["box"] += np.tile(moved * self._size + tracks["velocity"] * elapsed, 2)
        else:
            tracks, elapsed = tracks[:0], math.inf
        self._tracks = tracks
        return elapsed

    def _match(self, found: Detections, sure: Array, time: float) -> Array:
        """For each box, its track's row, or -1."""
        tracks, owners = self._tracks, np.full(len(found), -1)
        if not (len(tracks) and len(found)):
            return owners
        padding = PADDING + PADDING_A_SECOND * min(time - tracks["seen"].max(), VELOCITY_SECONDS)
        boxes, predicted = _padded(found.boxes, padding), _padded(tracks["box"], padding)
        shared, own, theirs = intersections(boxes, predicted), areas(boxes)[:, None], areas(predicted)
        # An animal on its way in or out is part of its other box.
        fit = np.maximum(shared / (own + theirs - shared + 1e-6), 0.3 * shared / (np.minimum(own, theirs) + 1e-6))
        fit *= found.classes[:, None] == tracks["kind"]
        rows, columns = np.nonzero(fit >= np.where(sure, MIN_FIT, MIN_FAINT_FIT)[:, None])
        order, taken = np.argsort(-(fit[rows, columns] + sure[rows]), kind="stable"), set()
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            if owners[row] < 0 and column not in taken:
                owners[row] = column
                taken.add(column)
        return owners


def _padded(boxes: Array, share: float) -> Array:
    margin = (boxes[:, 2:] - boxes[:, :2]) * share
    return np.hstack([boxes[:, :2] - margin, boxes[:, 2:] + margin])
