"""H.264 encoders and decoders: the machine's own hardware where a trial shows it working, and else the CPU."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial
from itertools import count
from threading import Lock

import av
import cv2
import numpy as np
from av.codec.hwaccel import HWAccel

from luieo_edge.core.images import Array
from luieo_edge.io.pixels import BT709, Converter
from luieo_edge.io.quality import RAW_QUALITY, Quality
from luieo_edge.io.units import Unit, Units

log = logging.getLogger(__name__)

SOFTWARE = "libx264"
# Each one's options, where Q stands for the quality. No B-frames, so that frames leave in order.
ENCODERS = {
    "h264_nvenc": "preset=p2 rc=vbr cq=Q zerolatency=1 delay=0 forced-idr=1",
    "h264_qsv": "preset=veryfast global_quality=Q async_depth=1 forced_idr=1",
    "h264_amf": "usage=lowlatency rc=cqp qp_i=Q qp_p=Q forced_idr=1",
    "h264_videotoolbox": "realtime=1 b=12M",
    "h264_v4l2m2m": "b=12M",
    SOFTWARE: "crf=Q",
}
DECODERS = ("cuda", "d3d11va", "videotoolbox")
TRIAL_SIZE, TRIAL_FRAMES, TRIAL_DECIBELS = (320, 192), 3, 30
_choosing = Lock()


class Encoder:
    """An odd side gets its last row or column twice, as players take only 4:2:0."""

    def __init__(
        self, size: tuple[int, ...], rate: Fraction, quality: Quality, aspect: Fraction = Fraction(1), name: str = ""
    ) -> None:
        self.size, self._rate, self._converter, self._units = size, rate, Converter(), Units("h264")
        self._waiting: deque[tuple[Fraction, Fraction]] = deque()
        self._numbers = count()
        for choice in [name] if name else dict.fromkeys([hardware_encoder() or SOFTWARE, SOFTWARE]):
            try:
                self._codec = _opened(choice, size, rate, quality, aspect)
                break
            except av.FFmpegError:  # Hardware has limits of size, and of how many it runs at once.
                if name or choice == SOFTWARE:
                    raise

    def encode(self, pixels: Array, time: Fraction, duration: Fraction | None = None, key: bool = False) -> list[Unit]:
        if (odd := (pixels.shape[0] % 2, pixels.shape[1] % 2)) != (0, 0):
            pixels = cv2.copyMakeBorder(pixels, 0, odd[0], 0, odd[1], cv2.BORDER_REPLICATE)
        frame = self._converter.to_yuv(pixels, self._codec)
        frame.pts = next(self._numbers)  # The codec counts frames, and their own times wait for them here.
        if key:
            frame.pict_type = av.video.frame.PictureType.I
        self._waiting.append((time, duration or 1 / self._rate))
        return self._taken(frame)

    def finish(self) -> list[Unit]:
        return self._taken(None)

    def _taken(self, frame: av.VideoFrame | None) -> list[Unit]:
        units = []
        for packet in self._codec.encode(frame):
            if unit := self._units.make(bytes(packet), self._waiting[0][0] if self._waiting else Fraction(0)):
                unit.duration = self._waiting.popleft()[1]
                units.append(unit)
        return units


def _opened(
    name: str, size: tuple[int, ...], rate: Fraction, quality: Quality, aspect: Fraction
) -> av.VideoCodecContext:
    codec = av.CodecContext.create(name, "w")
    assert isinstance(codec, av.VideoCodecContext)
    codec.width, codec.height = (side + side % 2 for side in size)
    codec.pix_fmt = "nv12" if name == "h264_qsv" else "yuv420p"
    rate = rate.limit_denominator(1001)
    codec.time_base, codec.framerate, codec.sample_aspect_ratio = 1 / rate, rate, aspect
    codec.colorspace = codec.color_primaries = codec.color_trc = BT709
    codec.color_range, codec.max_b_frames, codec.gop_size = 1, 0, quality.key_frames
    options = dict(entry.split("=") for entry in ENCODERS[name].replace("Q", str(quality.crf)).split())
    if quality.bit_rate:
        options |= {"maxrate": str(round(quality.bit_rate)), "bufsize": str(round(quality.bit_rate / 2))}
        options |= {"b": options["maxrate"]} if "b" in options else {}
    if name == SOFTWARE:
        options |= {"preset": "ultrafast", "tune": "zerolatency"} if quality.live else {"preset": "superfast"}
        options["forced-idr"] = "1"
        codec.thread_type = "SLICE" if quality.live else "FRAME"
    codec.options = {**options}
    codec.open()
    return codec


def decoder(codec: str, device: HWAccel | None = None) -> av.VideoCodecContext:
    """For a live stream, on one thread, as each further one would hold a frame back."""
    made = av.CodecContext.create(codec, "r", hwaccel=device)
    assert isinstance(made, av.VideoCodecContext)
    made.thread_count = 1
    return made


def trial(encoder: str, decode: Callable[[list[Unit]], Iterable[av.VideoFrame]]) -> bool:
    """Whether a few frames come through this encoder and decoder as they went in."""
    rng, (width, height) = np.random.default_rng(0), TRIAL_SIZE
    with suppress(av.FFmpegError, ValueError, RuntimeError, OSError):
        forth = Encoder(TRIAL_SIZE, Fraction(30), RAW_QUALITY, name=encoder)
        given = [cv2.resize(rng.integers(256, size=(4, 6, 3), dtype=np.uint8), (width, height))] * TRIAL_FRAMES
        units = [unit for i, frame in enumerate(given) for unit in forth.encode(frame, Fraction(i, 30))]
        taken = list(map(Converter().to_bgr, decode(units + forth.finish())))
        return len(taken) == len(given) and min(map(cv2.PSNR, given, taken)) > TRIAL_DECIBELS
    return False


def _decoded(units: list[Unit], device: HWAccel | None = None) -> Iterator[av.VideoFrame]:
    codec = decoder("h264", device)
    for packet in [*(av.Packet(unit.data) for unit in units), None]:
        yield from codec.decode(packet)


def hardware_allowed() -> bool:
    return os.environ.get("LUIEO_CODECS") != "cpu"


def hardware_encoder() -> str | None:
    with _choosing:  # Several sinks start at once, and the trial is made once.
        return _hardware_encoder()


@cache
def _hardware_encoder() -> str | None:
    offered = (name for name in ENCODERS if name != SOFTWARE and name in av.codecs_available and hardware_allowed())
    found = next((name for name in offered if trial(name, _decoded)), None)
    log.info("Encoding with %s", found or "x264, on the CPU")
    return found


@cache
def hardware_decoder() -> HWAccel | None:
    for kind in filter(av.codec.hwaccel.hwdevices_available().__contains__, DECODERS):
        if hardware_allowed() and trial(
            SOFTWARE, partial(_decoded, device=HWAccel(kind, allow_software_fallback=False))
        ):
            log.info("Decoding with %s", kind)
            return HWAccel(kind, allow_software_fallback=True)
    log.info("Decoding on the CPU")
    return None
