"""Live frames from RTSP and HTTP, USB cameras and GStreamer."""

import re
import shlex
import shutil
from collections.abc import Iterator
from functools import partial
from threading import Event
from urllib.parse import parse_qsl

import av
import cv2

from luieo_edge.core.addresses import redact, with_quoted_password
from luieo_edge.core.errors import LuieoError
from luieo_edge.core.images import as_frame
from luieo_edge.io.gstreamer import LAUNCH, QUICK_START, Launcher
from luieo_edge.io.sources.live import Arrival, demuxed
from luieo_edge.io.units import Unit

OPEN_SECONDS, SILENT_SECONDS = 4.0, 3.0


class NetworkStream:
    def __init__(self, address: str) -> None:
        scheme, _, rest = with_quoted_password(address).partition("://")
        self._address = f"{scheme.lower().replace('rtspt', 'rtsp')}://{rest}"

    def connect(self, closing: Event) -> Iterator[Unit | Arrival]:
        http = self._address.startswith("http")
        options = {} if http else QUICK_START | {"rtsp_transport": "tcp", "allowed_media_types": "video"}
        with av.open(self._address, container_options=options, timeout=(OPEN_SECONDS, SILENT_SECONDS)) as container:
            if http and (container.duration or (container.size or 0) > 0):
                raise LuieoError(f"{redact(self._address)} is a file, not a camera. Download it, and give its path.")
            yield from demuxed(container, closing)

    def close(self) -> None:
        pass


class Camera:
    """A USB camera by number or device path."""

    def __init__(self, name: str) -> None:
        self._name = int(name) if name.isdigit() else name
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

    def connect(self, closing: Event) -> Iterator[Arrival]:
        capture = cv2.VideoCapture(self._name)
        try:
            if not capture.isOpened():
                raise OSError("no such camera, or another program has it")
            # Uncompressed, most USB cameras manage only 640×480 or 10 FPS.
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, 1280)
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, 720)
            while not closing.is_set() and (read := capture.read())[0]:
                yield Arrival(partial(as_frame, read[1]))
        finally:
            capture.release()

    def close(self) -> None:
        pass


class GStreamer:
    def __init__(self, pipeline: str) -> None:
        if not shutil.which(LAUNCH):
            raise LuieoError(f"{LAUNCH} is missing. Install gstreamer1.0-tools and its base and good plugins.")
        # Pipelines written for OpenCV end in an appsink.
        pipeline = re.sub(r"!\s*appsink\b[^!]*$", "", pipeline)
        try:
            words = shlex.split(pipeline)
        except ValueError as error:
            raise LuieoError("The GStreamer pipeline has an unclosed quote. Close it.") from error
        self._launcher = Launcher(words)

    def connect(self, closing: Event) -> Iterator[Unit | Arrival]:
        with self._launcher.video(closing, SILENT_SECONDS) as container:
            yield from demuxed(container, closing)

    def close(self) -> None:
        self._launcher.stop()


def csi_pipeline(address: str) -> str:
    """`csi://0?width=1280&height=720&fps=30` for a Jetson's camera."""
    sensor, _, query = address.partition("://")[2].partition("?")
    values = {"sensor": sensor.rstrip("/") or "0", "width": "1280", "height": "720", "fps": "30"}
    given = dict(parse_qsl(query))
    if not set(given) <= set(values) or not all(v.isascii() and v.isdigit() for v in (values | given).values()):
        raise LuieoError(f"Cannot read {redact(address)}. Write it as csi://0?width=1280&height=720&fps=30.")
    return (
        "nvarguscamerasrc sensor-id={sensor} ! "
        "video/x-raw(memory:NVMM),width={width},height={height},framerate={fps}/1 ! "
        "nvvidconv ! video/x-raw,format=I420"
    ).format(**values | given)
