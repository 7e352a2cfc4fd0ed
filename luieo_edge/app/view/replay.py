"""A recorded dive, a second at a time, for viewers who come and seek when they like."""

import math
import os
import tempfile
from fractions import Fraction
from pathlib import Path
from threading import Lock

from luieo_edge.app.view import mp4
from luieo_edge.app.view.broadcast import ENCODED_SHARE
from luieo_edge.app.view.messages import Head, Heads, browser_corrects, pack, percent, pixels_to_send
from luieo_edge.core.result import Result
from luieo_edge.io.codecs import Encoder
from luieo_edge.io.quality import Quality
from luieo_edge.io.sources.video import VideoFile
from luieo_edge.io.units import TICK, Unit


class Replay:
    """The pieces lie in a nameless file. They hold video too, unless a browser can play the source itself."""

    def __init__(self, source: VideoFile) -> None:
        self.clip, self.seconds, self.finished = source.clip, source.seconds, False
        self._scratch = tempfile.TemporaryDirectory()
        self.direct = mp4.playable_file(self.clip, Path(self._scratch.name))
        self._bit_rate = ENCODED_SHARE * 8 * self.clip.path.stat().st_size / self.seconds if self.seconds else None
        self.marks: list[dict[int, int]] = []
        """For each second that is ready: the best score of each class."""
        self._places: list[tuple[int, int]] = []
        self._spool, self._lock = tempfile.TemporaryFile(), Lock()  # noqa: SIM115
        self._heads, self._best = Heads(bool(self.direct)), dict[int, dict[int, int]]()
        self._frames: list[Head] = []
        self._units: list[Unit] = []
        self._encoder: Encoder | None = None
        self._start, self._end = b"", Fraction(0)

    def show(self, result: Result) -> None:
        frame, found = result.frame, result.detections
        time = frame.timestamp or Fraction(0)
        self.direct = self.direct if browser_corrects(result) else None
        is_first = math.floor(time) not in self._best
        best, self._end = self._best.setdefault(math.floor(time), {}), time + (frame.duration or 0)
        for kind, score in zip(found.classes.tolist(), percent(found.scores).tolist(), strict=True):
            best[kind] = max(best.get(kind, 0), score)
        self._frames.append(self._heads.of(result, is_first) | {"time": float(time)})
        if not self.direct:
            self._encoder = self._encoder or Encoder(frame.size, self.clip.rate, Quality(18, True, self._bit_rate, 999))
            self._units += self._encoder.encode(pixels_to_send(result), time, frame.duration, is_first)
        self._store(math.floor(time if self.direct else self._units[-1].time if self._units else 0))

    def finish(self) -> None:
        self._units += self._encoder.finish() if self._encoder else []
        self._store(max(self._best, default=-1) + 1)
        self.seconds, self.finished = float(self._end), True

    def _store(self, until: int) -> None:
        for second in range(len(self.marks), until):
            frames = [head for head in self._frames if head["time"] < second + 1]
            units = [unit for unit in self._units if unit.time < second + 1]
            ends = [round(time / TICK) for time in (*(unit.time for unit in self._units[1:]), self._end)]
            del self._frames[: len(frames)], self._units[: len(units)]
            self._start = self._start or (mp4.Opening(units[0]).segment if units else b"")
            starts = [round(unit.time / TICK) for unit in units]
            video = (
                mp4.fragment(u, start, max(1, end - start)) for u, start, end in zip(units, starts, ends, strict=False)
            )
            piece = pack({"frames": frames, "start": len(self._start)}, self._start + b"".join(video))
            with self._lock:
                self._places.append((self._spool.seek(0, os.SEEK_END), self._spool.write(piece)))
            self.marks.append(self._best.get(second, {}))

    def piece(self, second: int) -> bytes | None:
        if not 0 <= second < len(self.marks):
            return None
        with self._lock:
            self._spool.seek(self._places[second][0])
            return self._spool.read(self._places[second][1])

    def close(self) -> None:
        self._spool.close()
        self._scratch.cleanup()
