"""Live recordings, in numbered files that play even if the power is cut. No file is ever replaced."""

import glob
import re
from bisect import bisect_left, insort
from fractions import Fraction
from pathlib import Path

from luieo_edge.core.frame import Recorded
from luieo_edge.core.result import Result
from luieo_edge.io.codecs import Encoder
from luieo_edge.io.quality import LIVE_QUALITY
from luieo_edge.io.sinks.base import Sink, picture
from luieo_edge.io.sinks.budget import Budget
from luieo_edge.io.sinks.fragments import CONTAINERS, Fragments
from luieo_edge.io.units import USUAL_DURATION, Unit

GAP_SECONDS = 2
Placed = tuple[Path, Unit]


class Cutter:
    """Decides each frame's file: dive.mp4 becomes dive-0001.mp4 and on, after any that exist. It touches no disk."""

    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self._seconds = path, seconds
        earlier = path.parent.glob(f"{glob.escape(path.stem)}-*{path.suffix}")
        numbers = (re.fullmatch(r"-(\d+)", file.stem[len(path.stem) :]) for file in earlier)
        self._number = max((int(match[1]) for match in numbers if match), default=0)
        self._first: Unit | None = None
        self._times: list[tuple[Fraction, int]] = []

    def place(self, unit: Unit) -> Placed | None:
        """None before a stream's first key frame. Afterwards `unit` knows where it is."""
        going_on = self._first is not None and self._first.epoch == unit.epoch
        if unit.key and not (self._first and going_on and unit.time - self._first.time < self._seconds):
            self._number, self._first, self._times = self._number + 1, unit, []
        elif not going_on:
            return None
        path, times = self.path.with_stem(f"{self.path.stem}-{self._number:04}"), self._times
        insort(times, entry := (unit.time, unit.number))
        # Asked once the frame is decoded, when all that are shown before it have come.
        unit.recorded = lambda: Recorded(path.name, bisect_left(times, entry))
        return path, unit


class SegmentFiles:
    """A sink of compressed frames, which it stores untouched."""

    records = True

    def __init__(self, path: Path, budget: Budget, in_run_time: bool = False) -> None:
        budget.spend(0)
        self.name, self._budget, self._in_run_time = str(path.with_stem(f"{path.stem}-NNNN")), budget, in_run_time
        self._file: Fragments | None = None

    def write(self, placed: Placed) -> None:
        path, unit = placed
        self._budget.spend(len(unit.data))
        if not self._file or self._file.path != path:
            self.commit()
            note = f"Starts {float(unit.time):.6f} s into the run" * self._in_run_time
            self._file = Fragments(path, CONTAINERS[path.suffix.lower()], unit, unit.time, note=note)
        self._file.write(unit)

    def flush(self) -> None:
        if self._file:
            self._file.sync()

    def commit(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    abort = commit


class Segments(Sink):
    """The enhanced picture."""

    def __init__(self, path: Path, boxes: bool, crf: int | None, seconds: float, budget: Budget) -> None:
        self._files, self._cutter = SegmentFiles(path, budget, in_run_time=True), Cutter(path, seconds)
        self.name, self._boxes, self._seconds = self._files.name, boxes, seconds
        self._quality = LIVE_QUALITY.at(crf)
        self._encoder: Encoder | None = None
        self._start = self._last = Fraction(0)

    def write(self, result: Result) -> None:
        frame, time = result.frame, result.frame.timestamp or Fraction(0)
        due = time - self._start >= self._seconds or time - self._last > GAP_SECONDS
        if not self._encoder or due or frame.size != self._encoder.size:
            self.commit()
            self._encoder, self._start = Encoder(frame.size, 1 / USUAL_DURATION, self._quality, frame.aspect), time
        self._last = time
        self._store(self._encoder.encode(picture(result, self._boxes), time))

    def _store(self, units: list[Unit]) -> None:
        for placed in filter(None, map(self._cutter.place, units)):
            self._files.write(placed)

    def flush(self) -> None:
        self._files.flush()

    def commit(self) -> None:
        encoder, self._encoder = self._encoder, None
        try:
            self._store(encoder.finish() if encoder else [])
        finally:
            self._files.commit()
