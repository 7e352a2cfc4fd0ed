"""Live video for any number of viewers, at no more than one and a half times the camera's bit rate for each."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import count

import cv2

from luieo_edge.app.view import mp4
from luieo_edge.app.view.messages import Head, Heads, browser_corrects, pack, pixels_to_send
from luieo_edge.core.images import Array
from luieo_edge.core.result import Result
from luieo_edge.io.codecs import Encoder
from luieo_edge.io.quality import Quality
from luieo_edge.io.units import TICK, USUAL_DURATION, Unit

MAX_ENTRIES = 600  # Since the last key frame.
MAX_BEHIND = 15  # A viewer who has missed more frames goes on from the last key frame.
SHORTEST, LONGEST = Fraction(1, 240), Fraction(1, 5)  # For which a frame is shown.
ENCODED_SHARE, MAPS_SHARE = 1.2, 0.25  # Of the camera's bit rate.
UNCOMPRESSED_BIT_RATE = 6e6  # Stands in for it where the source has none.
MAPS_BYTES, REPLY_BYTES = 1600, 500
WANTED_SECONDS, RATE_SECONDS = 2, 4
VIDEO_WIDTH, JPEG_WIDTH, JPEG_QUALITY = 1920, 960, 85


@dataclass
class Entry:
    number: int
    key: bool
    head: Head
    body: Callable[[], bytes]
    arrived: float

    @cached_property
    def message(self) -> bytes:
        """Made once, and only if someone is watching."""
        return pack(self.head, self.body())


class Channel:
    """The frames since the last key frame but one."""

    def __init__(self, untouched: bool) -> None:
        self.entries: tuple[Entry, ...] = ()
        self.heads, self._numbers = Heads(untouched), count()
        self._last: Unit | None = None
        self._ticks, self._maps = 0, None
        self._opening: mp4.Opening | None = None

    def add(self, head: Head, body: Callable[[], bytes], key: bool, arrived: float) -> None:
        self._maps = head.get("maps", self._maps)
        head = head | ({"maps": self._maps} if key and self._maps else {})
        kept = self.entries[-MAX_BEHIND if key else -MAX_ENTRIES :]
        self.entries = (*kept, Entry(next(self._numbers), key, head, body, arrived))

    def add_video(self, unit: Unit, head: Head, arrived: float) -> bool:
        """Whether a browser can play it."""
        last, self._last = self._last, unit
        if not last or last.epoch != unit.epoch:
            self._opening, last = mp4.Opening(unit) if unit.key else None, None
            self._last = unit if unit.key else None
        if not (self._opening and (start := self._opening.segment)):
            return False
        unit = self._opening.tagged(unit)
        # The page's clock has no gaps, at which a browser would wait.
        duration = round(min(max(unit.time - last.time if last else USUAL_DURATION, SHORTEST), LONGEST) / TICK)
        ticks, self._ticks = self._ticks, self._ticks + duration
        head["time"] = round(float(ticks * TICK), 4)
        head |= {"epoch": unit.epoch, "start": len(start)} if unit.key else {}
        self.add(head, lambda: start * unit.key + mp4.fragment(unit, ticks, duration), unit.key, arrived)
        return True

    def since(self, after: int | None) -> list[Entry]:
        entries = self.entries
        newer = [entry for entry in entries if after is None or entry.number > after]
        if after is not None and entries and after > entries[-1].number:
            newer = list(entries)  # The viewer knew an earlier run.
        elif newer and newer[0].number - 1 == after and (len(newer) <= MAX_BEHIND or not any(e.key for e in newer)):
            return newer
        return newer[max((i for i, entry in enumerate(newer) if entry.key), default=len(newer)) :]


class Broadcast:
    """`camera` is the camera's own H.264. `h264` and `jpeg` are encoded once for all, and only while someone asks."""

    def __init__(self, changed: Callable[[], object]) -> None:
        self.channels = {name: Channel(name == "camera") for name in ("camera", "h264", "jpeg")}
        self.passes = False
        """Whether `camera` works with this source and model."""
        self._changed, self._units = changed, deque[Unit](maxlen=MAX_ENTRIES)
        self._sizes = deque[tuple[float, int]](maxlen=MAX_ENTRIES)
        self._credit, self._asked = (
            dict.fromkeys(self.channels, 0.0),
            dict.fromkeys(self.channels, -float(WANTED_SECONDS)),
        )
        self._paid, self._pool = time.monotonic(), ThreadPoolExecutor(1, "view-encode")
        self._busy: dict[str, Future[None]] = {}
        self._encoder: tuple[Encoder, float] | None = None
        self._waiting: dict[Fraction, tuple[Head, float]] = {}
        self._keyed = 0.0

    def tap(self, unit: Unit) -> None:
        self._units.append(unit)
        self._sizes.append((unit.arrived, len(unit.data)))

    def watch(self, name: str) -> tuple[str, Channel]:
        name = "h264" if name == "camera" and not self.passes else name
        self._asked[name] = time.monotonic()
        return name, self.channels[name]

    def _byte_rate(self, now: float) -> float:
        recent = [(when, size) for when, size in tuple(self._sizes) if now - when < RATE_SECONDS]
        return sum(size for _, size in recent) / max(now - recent[0][0], 1) if recent else UNCOMPRESSED_BIT_RATE / 8

    def show(self, result: Result) -> None:
        now = time.monotonic()
        rate, elapsed, self._paid = self._byte_rate(now), now - self._paid, now
        for name, credit in self._credit.items():
            share = MAPS_SHARE if name == "camera" else ENCODED_SHARE
            self._credit[name] = min(credit + elapsed * rate * share, rate * share / 2)
        self._pass_on(result)
        for name, compress in (("h264", self._video), ("jpeg", self._jpeg)):
            busy = self._busy.get(name)
            if now - self._asked[name] < WANTED_SECONDS and self._credit[name] >= 0 and not (busy and not busy.done()):
                self._busy[name] = self._pool.submit(compress, result, rate * 8)

    def _pass_on(self, result: Result) -> None:
        """Frames that the network skipped go with no head: later ones are decoded from them, but they are not shown."""
        channel, number = self.channels["camera"], result.frame.unit
        if number is None or not browser_corrects(result):
            self.passes = False
            return
        while self._units and self._units[0].number <= number:
            unit = self._units.popleft()
            head = channel.heads.of(result, False, self._credit["camera"] >= 0) if unit.number == number else {}
            self._credit["camera"] -= MAPS_BYTES * ("maps" in head)
            self.passes = channel.add_video(unit, head, unit.arrived)
        self._changed()

    def _video(self, result: Result, bit_rate: float) -> None:
        channel, pixels, now = self.channels["h264"], _narrowed(pixels_to_send(result), VIDEO_WIDTH), time.monotonic()
        size = pixels.shape[1::-1]
        if not (self._encoder and self._encoder[0].size == size and 0.6 < self._encoder[1] / bit_rate < 1.5):
            self._encoder, self._waiting = (
                (Encoder(size, 1 / USUAL_DURATION, Quality(18, True, bit_rate)), bit_rate),
                {},
            )
        if key := now - self._keyed > 1:
            self._keyed = now
        self._waiting[Fraction(now)] = channel.heads.of(result, False), result.frame.arrived
        for unit in self._encoder[0].encode(pixels, Fraction(now), key=key):
            channel.add_video(unit, *self._waiting.pop(unit.time))
            self._sent("h264")

    def _jpeg(self, result: Result, bit_rate: float) -> None:
        channel, pixels = self.channels["jpeg"], _narrowed(pixels_to_send(result), JPEG_WIDTH)
        content = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
        channel.entries = ()
        channel.add(channel.heads.of(result, True), lambda: content, True, result.frame.arrived)
        self._sent("jpeg")

    def _sent(self, name: str) -> None:
        self._credit[name] -= len(self.channels[name].entries[-1].message) + REPLY_BYTES
        self._changed()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _narrowed(pixels: Array, width: int) -> Array:
    scale = width / max(pixels.shape)
    shape = max(2, round(pixels.shape[1] * scale)), max(2, round(pixels.shape[0] * scale))
    return cv2.resize(pixels, shape, interpolation=cv2.INTER_AREA) if scale < 1 else pixels
