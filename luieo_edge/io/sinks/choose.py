"""From --out, --detections and --maps to sinks. Every path is checked before any is opened."""

import glob
import math
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from luieo_edge.core.addresses import host_and_port, redact
from luieo_edge.core.drafts import Drafts
from luieo_edge.core.errors import LuieoError
from luieo_edge.core.files import write_bytes
from luieo_edge.core.folders import is_image, is_video, list_images
from luieo_edge.core.stills import HEIF
from luieo_edge.io.sinks.base import Sink
from luieo_edge.io.sinks.budget import Budget
from luieo_edge.io.sinks.fragments import CONTAINERS
from luieo_edge.io.sinks.pictures import Folder, PhysicalMaps, Picture, copy_name
from luieo_edge.io.sinks.rtp import RtpSender
from luieo_edge.io.sinks.segments import Cutter, Segments
from luieo_edge.io.sinks.settings import Outputs
from luieo_edge.io.sinks.video import VideoCopy
from luieo_edge.io.sources.base import SourceInfo
from luieo_edge.io.sources.files import OUTPUT_MARK

DETECTION_FORMATS = {
    ".jsonl": "luieo_edge.io.sinks.lines:JsonLines",
    ".json": "luieo_edge.io.sinks.coco:CocoJson",
    ".csv": "luieo_edge.io.sinks.lines:ViameCsv",
    ".mcap": "luieo_edge.io.sinks.mcap:Mcap",
}
RTP_PREFIXES = ("udp://", "rtp://")
FILE_SUFFIX = re.compile(r"\.(?!v\d+$)(\d?[a-z][a-z\d]{1,4})", re.I)  # `dive.2024` and `clear.v2` are folders.
FRAME_FILE = re.compile(r"frame_\d{6,}\.jpg(\.[JBt]\.png)?")
Opener = Callable[[], Sink]


def encodes_video(outputs: Outputs) -> bool:
    return any(Path(out).suffix.lower() in CONTAINERS or out.startswith(RTP_PREFIXES) for out in outputs.out)


class Plan:
    def __init__(self, outputs: Outputs, source: SourceInfo, classes: tuple[str, ...], drafts: Drafts) -> None:
        self.outputs, self.source, self.classes, self.drafts = outputs, source, classes, drafts
        self.budget = Budget(outputs.max_disk if source.kind == "live" else math.inf)
        self._now = time.strftime("%Y%m%d-%H%M%S")
        self.openers: list[Opener] = [
            *map(self._pictures, outputs.out),
            *map(self._detections, outputs.detections),
            *map(self._maps, filter(None, [outputs.maps])),
        ]
        self.raw = self._raw(outputs.raw_out) if outputs.raw_out else None

    def _pictures(self, target: str) -> Opener:
        source, boxes, crf = self.source, self.outputs.boxes, self.outputs.crf
        if target.startswith(RTP_PREFIXES):
            if source.kind == "live" and source.name.startswith(("udp", "rtp:", "mpegts:")):
                _refuse_loop(source.name, target)
            return partial(RtpSender, target, source.rate, boxes, crf)
        if target.startswith("ros2://"):
            from luieo_edge.io.ros import ImagePublisher

            return partial(ImagePublisher, target, boxes)
        if "://" in target:
            raise LuieoError(f"Cannot send to {redact(target)}. Use udp://host:port or ros2:///topic.")
        path = self._path(target)
        if path.suffix.lower() in CONTAINERS:
            if source.names:
                raise LuieoError(f"{path} is a video, but the source is not one. Give --out a folder.")
            if source.kind == "live":
                self.drafts.hold(path)
                return partial(Segments, path, boxes, crf, self.outputs.segment_seconds, self.budget)
            return self._file(path, VideoCopy, boxes, crf)
        if is_image(path) and path.suffix.lower() not in HEIF:
            if source.kind != "stills" or source.count != 1:
                raise LuieoError(f"{path} can hold only one picture. Give --out a folder or a video.")
            return self._file(path, Picture, boxes, self.budget)
        if FILE_SUFFIX.fullmatch(path.suffix) and not (path.is_dir() or target.endswith(("/", "\\"))):
            raise LuieoError(
                f"--out cannot write {path}. Use {', '.join(CONTAINERS)} or a picture, or end a folder's name in /."
            )
        return _named(path, Folder, self._folder(path, lambda file: [file]), boxes, crf, self.budget)

    def _maps(self, target: str) -> Opener:
        if any(is_video(Path(name)) for name in self.source.names):
            raise LuieoError("--maps takes pictures, or one video. Give each video by itself.")
        path = self._path(target)
        return _named(path, PhysicalMaps, self._folder(path, PhysicalMaps.paths), False, self.budget)

    def _detections(self, target: str) -> Opener:
        if target.startswith("ros2://"):
            from luieo_edge.io.ros import DetectionPublisher

            return partial(DetectionPublisher, target)
        path = self._path(target)
        if path.suffix.lower() not in DETECTION_FORMATS:
            raise LuieoError(f"--detections cannot write {redact(target)}. Use {', '.join(DETECTION_FORMATS)}.")
        return self._file(
            path, resolve_name(DETECTION_FORMATS[path.suffix.lower()]), self.classes, self.budget, self.source
        )

    def _raw(self, target: str) -> Cutter:
        if self.source.kind != "live":
            raise LuieoError("--raw-out records a live source, and a file is its own record. Leave it out.")
        if "://" in target or Path(target).suffix.lower() not in CONTAINERS:
            raise LuieoError(f"--raw-out cannot write {redact(target)}. Use {', '.join(CONTAINERS)}.")
        self.drafts.hold(path := self._path(target))
        return Cutter(path, self.outputs.segment_seconds)

    def _file(self, path: Path, kind: Callable[..., Sink], *arguments: object) -> Opener:
        return _named(path, kind, self.drafts.file(path), *arguments)

    def _path(self, target: str) -> Path:
        """`{time}` is filled in. What earlier runs left under the same pattern counts against the cap."""
        path = Path(target).expanduser()
        if self.source.kind == "live":
            pattern = Path(glob.escape(str(path.absolute())).replace("{time}", "*"))
            if path.suffix.lower() in CONTAINERS:
                pattern = pattern.with_stem(f"{pattern.stem}-[0-9]*")
            elif not path.suffix:
                pattern /= "*"
            self.budget.count(map(Path, glob.glob(str(pattern))))
        return Path(str(path).replace("{time}", self._now))

    def _folder(self, folder: Path, files: Callable[[Path], list[Path]]) -> Path:
        source, is_new = self.source, not any(folder.glob("*"))
        frames = [] if source.names else list_images(folder)
        stale = [file for file in frames if file.parent == folder and FRAME_FILE.fullmatch(file.name)]
        draft = self.drafts.folder(folder, (f for name in source.names for f in files(folder / copy_name(name))), stale)
        if is_new and any(folder.resolve().is_relative_to(given.resolve()) for given in source.folders):
            write_bytes(draft / OUTPUT_MARK, b"")
        return draft


def _named(path: Path, kind: Callable[..., Sink], *arguments: object) -> Opener:
    """A sink that writes a draft, and is called by the name that the user gave."""

    def open_sink() -> Sink:
        sink = kind(*arguments)
        sink.name = str(path)
        return sink

    return open_sink


def _refuse_loop(listening: str, sending: str) -> None:
    (here, port), (there, other_port) = host_and_port(listening), host_and_port(sending)
    if port == other_port and there in (here, "127.0.0.1", "localhost"):
        raise LuieoError(f"Port {port} is both the source and an output. Listen on a second endpoint, such as 5602.")
