"""The enhanced copy of a video file, with its times, tracks and tags."""

from fractions import Fraction
from pathlib import Path

from luieo_edge.core.files import atomic
from luieo_edge.core.frame import Clip
from luieo_edge.core.result import Result
from luieo_edge.io.codecs import Encoder
from luieo_edge.io.quality import FILE_QUALITY
from luieo_edge.io.sinks.base import Sink, picture
from luieo_edge.io.sinks.fragments import CONTAINERS, Fragments
from luieo_edge.io.sinks.tracks import finish_video
from luieo_edge.io.units import TICK, USUAL_DURATION, Unit


class VideoCopy(Sink):
    """Until it is committed, it has pictures alone."""

    def __init__(self, path: Path, boxes: bool, crf: int | None = None) -> None:
        self.name, self._path, self._boxes, self._quality = str(path), path, boxes, FILE_QUALITY.at(crf)
        self._kind = CONTAINERS[path.suffix.lower()]
        self._encoder: Encoder | None = None
        self._file: Fragments | None = None
        self._clip: Clip | None = None

    def write(self, result: Result) -> None:
        frame = result.frame
        if not self._encoder:
            self._clip = frame.origin if isinstance(frame.origin, Clip) else None
            rate = self._clip.rate if self._clip else 1 / USUAL_DURATION
            self._encoder = Encoder(frame.size, rate, self._quality, frame.aspect)
        self._store(self._encoder.encode(picture(result, self._boxes), frame.timestamp or Fraction(0), frame.duration))

    def _store(self, units: list[Unit]) -> None:
        for unit in units:
            tick = self._clip.tick if self._clip else TICK
            self._file = self._file or Fragments(self._path, self._kind, unit, Fraction(0), tick)
            self._file.write(unit)

    def abort(self) -> None:
        encoder, self._encoder = self._encoder, None
        try:
            self._store(encoder.finish() if encoder else [])
        finally:
            if self._file:
                self._file.close()

    def commit(self) -> None:
        self.abort()
        if self._file:
            with atomic(self._path) as whole:
                finish_video(self._path, self._clip, whole, self._kind)
