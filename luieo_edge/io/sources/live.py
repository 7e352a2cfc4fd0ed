"""Live video: always the newest frame, and never giving up."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from itertools import count
from queue import SimpleQueue
from threading import Condition, Event, Thread
from typing import Protocol

import av

from luieo_edge.core.addresses import redact
from luieo_edge.core.errors import first_line
from luieo_edge.core.frame import Frame
from luieo_edge.core.images import Array
from luieo_edge.io.codecs import Encoder
from luieo_edge.io.decoding import LiveDecoder
from luieo_edge.io.memory import Trimmer
from luieo_edge.io.pixels import Converter, progressive, ratio
from luieo_edge.io.quality import RAW_QUALITY
from luieo_edge.io.sources.base import STALL_SECONDS, Frames, Source, SourceInfo, Waiting
from luieo_edge.io.units import Unit, Units

log = logging.getLogger(__name__)

FIRST_RETRY, LONGEST_RETRY = 0.1, 1.0
FIRST_FRAME_SECONDS = 3
BURST_SECONDS = 0.05  # Frames that come in a bunch are all kept, while the oldest is this fresh.
MAX_WAITING = 3
MAX_UNDECODED = 15  # Further behind than this, the decoder leaves off until the next key frame.
MAX_REORDERED = 32


@dataclass(frozen=True)
class Arrival:
    pixels: Callable[[], Array]
    """Converts on demand, so that a dropped frame costs nothing."""
    arrived: float = field(default_factory=time.monotonic)
    sender_time: float | None = None
    """Seconds by the sender's own clock."""
    unix_ns: int = field(default_factory=time.time_ns)
    camera: str = "camera"
    aspect: Fraction = Fraction(1)
    unit: Unit | None = None


class Feed(Protocol):
    def connect(self, closing: Event) -> Iterator[Unit | Arrival]:
        """Frames, compressed or not, until the connection ends or fails, or soon after `closing` is set."""
        ...

    def close(self) -> None: ...


def demuxed(container: av.container.InputContainer, closing: Event) -> Iterator[Unit | Arrival]:
    """The video of a stream that FFmpeg has opened. H.264 and H.265 stay compressed."""
    if not container.streams.video:
        raise OSError("it has no video")
    stream, converter = container.streams.video[0], Converter()
    stream.codec_context.thread_count = 1
    units = Units.of(stream)
    for packet in container.demux(stream):
        if closing.is_set():
            return
        with suppress(av.InvalidDataError):
            if units:
                yield from units.from_packet(packet)
                continue
            aspect = ratio(stream.sample_aspect_ratio) or Fraction(1)
            for picture in stream.decode(packet):
                yield Arrival(partial(converter.to_bgr, picture), sender_time=picture.time, aspect=aspect)


class Live(Source):
    """One thread receives and another decodes, so a slow decoder loses no packet."""

    def __init__(self, address: str, feed: Feed) -> None:
        self.info, self._feed = SourceInfo(redact(address), "live"), feed
        self.taps: list[Callable[[Unit], None]] = []
        """Each is given every compressed frame as it arrives, and must not wait."""
        self.compresses = False
        """Whether frames that arrive uncompressed are compressed for the taps."""
        self._problem: str | None = None
        self._waiting: list[tuple[int, Arrival]] = []
        self._indices, self._lost = count(), 0
        self._units: SimpleQueue[Unit | None] = SimpleQueue()
        self._changed, self._closing = Condition(), Event()
        jobs = {"receive": self._receive, "decode": self._decode}
        self._threads = [Thread(target=self._guarded, args=[jobs[name]], name=name, daemon=True) for name in jobs]
        self._crash: BaseException | None = None
        self._encoder: Encoder | None = None

    def frames(self, waiting: Waiting | None = None) -> Frames:
        for thread in self._threads:
            thread.start()
        clock, last, stalled = _Clock(), time.monotonic(), False
        patience: float = FIRST_FRAME_SECONDS
        trimmer = Trimmer()
        while not waiting or waiting(self._problem):
            trimmer.tick()
            if taken := self._take():
                index, arrival = taken
                if stalled:
                    log.info("Video from %s after %.1f s without", self.info.name, time.monotonic() - last)
                stalled, patience, self._problem = False, STALL_SECONDS, None
                time_in_run, unit = Fraction(round(clock.read(arrival) * 1e6), 10**6), arrival.unit
                yield Frame(
                    arrival.pixels(), index, time_in_run, None, None, arrival.arrived, arrival.unix_ns, arrival.camera,
                    None, arrival.aspect, unit.number if unit else None, unit.recorded() if unit else None, self._lost,
                )  # fmt: skip
                last = time.monotonic()
            elif not stalled and time.monotonic() - last > patience:
                stalled = True
                log.warning("Stalled: no video from %s for %.0f s. Still listening", self.info.name, patience)

    def _take(self) -> tuple[int, Arrival] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._crash, 0.1)
            if self._crash:
                raise self._crash
            while len(self._waiting) > 1 and time.monotonic() - self._waiting[0][1].arrived > BURST_SECONDS:
                del self._waiting[0]
            return self._waiting.pop(0) if self._waiting else None

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._crash = error

    def _offer(self, arrival: Arrival) -> None:
        with self._changed:
            if len(self._waiting) == MAX_WAITING:
                del self._waiting[0]
            self._waiting.append((next(self._indices), arrival))
            self._changed.notify()

    def _receive(self) -> None:
        pause, behind = FIRST_RETRY, False
        while not self._closing.is_set():
            problem = "the stream ended"
            try:
                for item in self._feed.connect(self._closing):
                    pause = FIRST_RETRY
                    if isinstance(item, Arrival):
                        self._offer(self._compressed(item) if self.compresses else item)
                        continue
                    self._lost += item.lost_packets
                    self._tap(item)
                    behind = (behind and not item.key) or self._units.qsize() >= MAX_UNDECODED
                    if behind:
                        next(self._indices)
                    else:
                        self._units.put(item)
            except (OSError, av.FFmpegError) as error:
                problem = redact(first_line(error))
            if problem != self._problem and not self._closing.is_set():
                log.warning("%s: %s. Reconnecting", self.info.name, problem)
            self._problem = problem
            self._closing.wait(pause)
            pause = min(2 * pause, LONGEST_RETRY)

    def _tap(self, unit: Unit) -> None:
        for tap in self.taps:
            tap(unit)

    def _compressed(self, arrival: Arrival) -> Arrival:
        pixels, seconds = arrival.pixels(), Fraction(arrival.arrived)
        if not self._encoder or self._encoder.size != pixels.shape[1::-1]:
            self._encoder = Encoder(pixels.shape[1::-1], self.info.rate, RAW_QUALITY, arrival.aspect)
        for unit in self._encoder.encode(pixels, seconds):
            self._tap(unit)
            arrival = replace(arrival, unit=unit) if unit.time == seconds else arrival
        return replace(arrival, pixels=lambda: pixels)

    def _decode(self) -> None:
        converter, recent = Converter(), deque[Unit](maxlen=MAX_REORDERED)

        def pictures() -> Iterator[av.VideoFrame]:
            while unit := self._units.get():
                recent.append(unit)
                yield from decoder.decode(unit)

        with closing(LiveDecoder()) as decoder:
            for picture, whole in progressive(pictures()):
                unit = next((unit for unit in reversed(recent) if unit.number == picture.pts), recent[-1])
                pixels = partial(converter.to_bgr, whole)
                self._offer(Arrival(pixels, unit.arrived, float(unit.time), aspect=decoder.aspect, unit=unit))

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        self._units.put(None)
        for thread in self._threads:
            if thread.is_alive():
                thread.join(5)
        self._feed.close()


class _Clock:
    """Seconds since the first frame: spaced as the sender spaced them, while that clock is sane."""

    def __init__(self) -> None:
        self._first: float | None = None
        self._offset, self._last = 0.0, -1.0

    def read(self, arrival: Arrival) -> float:
        self._first = arrival.arrived if self._first is None else self._first
        seconds = arrival.arrived - self._first
        if arrival.sender_time is not None:
            steady = arrival.sender_time + self._offset
            if self._last < 0 or steady <= self._last or abs(steady - seconds) > STALL_SECONDS / 2:
                self._offset = seconds - arrival.sender_time
            seconds = arrival.sender_time + self._offset
        self._last = max(seconds, self._last + 1e-4)
        return self._last
