"""Decoding live video: by FFmpeg, or by a Jetson's decoder, which only GStreamer offers."""

import logging
import shutil
import socket
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from fractions import Fraction
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread

import av

from luieo_edge.core.errors import LuieoError, first_line
from luieo_edge.io.codecs import SOFTWARE, decoder, hardware_allowed, hardware_decoder, trial
from luieo_edge.io.gstreamer import LAUNCH, START_SECONDS, Launcher
from luieo_edge.io.pixels import ratio
from luieo_edge.io.units import Unit, described

log = logging.getLogger(__name__)

JETSON_MARK = Path("/etc/nv_tegra_release")
# With its picture buffer it would hold several frames back.
JETSON_DECODER = "nvv4l2decoder disable-dpb=true enable-max-performance=true ! nvvidconv"
FORMATS = {"h264": "h264", "hevc": "h265"}
FRAME_SECONDS, MAX_MISSES = 0.1, 10  # So many frames in a row may fail to come back in that time.
TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
# GStreamer's data protocol 1.0 carries a time with each buffer: version, kind, length, time, and what we leave unset.
GDP_HEADER, GDP_BUFFER, GDP_CAPS, GDP_UNSET = struct.Struct(">BBxxHIQqqqxxq10x"), 1, 2, (-1,) * 4


def suits_hardware(key: Unit) -> bool:
    """Whether the stream that begins at `key` is 8-bit 4:2:0, with whole frames that come in order."""
    with described(key) as file:
        first, reordered = next(file.decode(video=0), None), file.streams.video[0].codec_context.reorder_depth
        return bool(first and first.format.name == "yuv420p" and not (first.interlaced_frame or reordered))


class GStreamerDecoder:
    """For one epoch, from a key frame on. A unit's number makes the round trip as milliseconds."""

    def __init__(self, key: Unit) -> None:
        with described(key) as file:
            codec = file.streams.video[0].codec_context
            self.sample_aspect_ratio = codec.sample_aspect_ratio
            self._tags = {name: getattr(codec, name) for name in TAGS}
        kind, (self._link, theirs) = FORMATS[key.codec], socket.socketpair()
        self._launcher = Launcher(f"fdsrc blocksize=262144 ! gdpdepay ! {kind}parse ! {JETSON_DECODER}".split(), False)
        self._pictures: SimpleQueue[av.VideoFrame | Exception] = SimpleQueue()
        self._closing, self._misses, self._patience = Event(), 0, float(START_SECONDS)
        self._reader = Thread(target=self._read, args=[theirs], name="gstreamer", daemon=True)
        self._reader.start()
        self._send(GDP_CAPS, f"video/x-{kind},stream-format=byte-stream,alignment=au\0".encode(), 0)

    def _send(self, kind: int, payload: bytes, number: int) -> None:
        self._link.settimeout(MAX_MISSES * self._patience)
        self._link.sendall(GDP_HEADER.pack(1, 0, kind, len(payload), number * 10**6, *GDP_UNSET) + payload)

    def _read(self, stdin: socket.socket) -> None:
        try:
            with stdin, self._launcher.video(self._closing, None, stdin.fileno()) as container:
                container.streams.video[0].codec_context.thread_count = 1
                for picture in container.decode(video=0):
                    self._pictures.put(picture)
                raise OSError
        except (OSError, LuieoError) as error:
            self._pictures.put(error)

    def decode(self, unit: Unit) -> Iterator[av.VideoFrame]:
        """An `OSError` if the decoder has stopped, or lags."""
        self._send(GDP_BUFFER, unit.data, unit.number)
        number, self._misses = -1, self._misses + 1
        with suppress(Empty):
            while number < unit.number:
                if isinstance(picture := self._pictures.get(timeout=self._patience), Exception):
                    raise OSError(first_line(picture))
                picture.pts = number = round((picture.time or 0) * 1000)
                for name, value in self._tags.items():
                    setattr(picture, name, value)
                yield picture
            self._misses = 0
        self._patience = FRAME_SECONDS
        if self._misses >= MAX_MISSES:
            raise OSError("it holds frames back")

    def close(self) -> None:
        self._closing.set()
        self._link.close()
        self._launcher.stop()
        self._reader.join()


def _through_gstreamer(units: list[Unit]) -> Iterator[av.VideoFrame]:
    with closing(GStreamerDecoder(units[0])) as hardware:
        for unit in units:
            yield from hardware.decode(unit)


@cache
def jetson_decodes() -> bool:
    offered = JETSON_MARK.exists() and shutil.which(LAUNCH) and hardware_allowed()
    return bool(offered and trial(SOFTWARE, _through_gstreamer))


class LiveDecoder:
    """Each picture's `pts` is the number of its unit."""

    def __init__(self) -> None:
        self._jetson = jetson_decodes()
        self._codec: GStreamerDecoder | av.VideoCodecContext | None = None
        self._epoch: int | None = None

    @property
    def aspect(self) -> Fraction:
        return ratio(self._codec and self._codec.sample_aspect_ratio) or Fraction(1)

    def decode(self, unit: Unit) -> Iterator[av.VideoFrame]:
        if unit.epoch != self._epoch:
            self._open(unit)
        if isinstance(self._codec, GStreamerDecoder):
            try:
                yield from self._codec.decode(unit)
            except OSError as error:
                log.warning("The Jetson's decoder failed: %s", first_line(error))
                self._jetson = False
                self._open(unit)
        if isinstance(self._codec, av.VideoCodecContext):
            packet = av.Packet(unit.data)
            packet.pts = unit.number
            # The decoder gives nothing before a key frame, and hides lost packets after one.
            with suppress(av.FFmpegError):
                yield from self._codec.decode(packet)

    def _open(self, unit: Unit) -> None:
        self.close()
        with suppress(av.FFmpegError):
            if self._jetson and unit.key and suits_hardware(unit):
                log.info("Decoding with the Jetson's hardware")
                self._codec = GStreamerDecoder(unit)
        self._codec, self._epoch = self._codec or decoder(unit.codec, hardware_decoder()), unit.epoch

    def close(self) -> None:
        if isinstance(self._codec, GStreamerDecoder):
            self._codec.close()
        self._codec = None
