"""RTP/H.264 to a ground station such as QGroundControl."""

import logging
from contextlib import suppress
from fractions import Fraction

import av

from luieo_edge.core.addresses import host_and_port
from luieo_edge.core.errors import LuieoError, first_line
from luieo_edge.core.result import Result
from luieo_edge.io.codecs import Encoder
from luieo_edge.io.quality import LIVE_QUALITY
from luieo_edge.io.sinks.base import Sink, picture
from luieo_edge.io.units import TICK, Muxer

log = logging.getLogger(__name__)

OPTIONS = {"payload_type": "96", "rtpflags": "skip_rtcp", "flush_packets": "1"}
KEY_SECONDS = 1


class RtpSender(Sink):
    records = False

    def __init__(self, address: str, rate: Fraction, boxes: bool, crf: int | None) -> None:
        host, port = host_and_port(address)
        if not host:
            raise LuieoError(f"The output udp://:{port} has no host. Write it as udp://127.0.0.1:{port}.")
        self.name = f"udp://{f'[{host}]' if ':' in host else host}:{port}"
        self._rate, self._boxes, self._quality = rate, boxes, LIVE_QUALITY.at(crf)
        self._container: av.container.OutputContainer | None = None
        self._encoder: Encoder | None = None
        self._muxer: Muxer
        self._keyed = self._time = Fraction(0)
        self._failing = False

    def write(self, result: Result) -> None:
        frame = result.frame
        time = self._time = max(
            frame.timestamp or Fraction(0), self._time + (TICK if frame.unix_ns else frame.duration or 1 / self._rate)
        )
        try:
            if not self._encoder or self._encoder.size != frame.size:
                self.commit()
                self._encoder = Encoder(frame.size, self._rate, self._quality, frame.aspect)
            if key := time - self._keyed >= KEY_SECONDS:
                self._keyed = time
            for unit in self._encoder.encode(picture(result, self._boxes), time, key=key):
                if not self._container:
                    self._container = av.open(f"{self.name}?pkt_size=1400", "w", "rtp", OPTIONS)
                    self._muxer = Muxer(self._container, unit, unit.time)
                self._muxer.write(unit)
            self._failing = False
        except (OSError, av.FFmpegError) as error:
            # A pulled tether comes back, so the next frame tries again.
            if not self._failing:
                log.warning("Cannot send to %s (%s), and will keep trying", self.name, first_line(error))
            self._failing = True
            self.commit()

    def commit(self) -> None:
        container, self._container, self._encoder = self._container, None, None
        if container:
            with suppress(OSError, av.FFmpegError):
                container.close()
