"""Pictures on disk: one file, or a folder with a copy of each picture and video, or a file for each frame."""

from pathlib import Path

import numpy as np

from luieo_edge.core.files import write_bytes
from luieo_edge.core.folders import is_image
from luieo_edge.core.frame import Frame
from luieo_edge.core.images import to_uint8
from luieo_edge.core.result import Result
from luieo_edge.core.stills import DEEP, HEIF, Still, encode
from luieo_edge.io.sinks.base import Sink, picture
from luieo_edge.io.sinks.budget import Budget
from luieo_edge.io.sinks.fragments import CONTAINERS
from luieo_edge.io.sinks.video import VideoCopy
from luieo_edge.water.correction import correct_deep


def copy_name(name: str) -> str:
    """Of a file's enhanced copy. A format that we do not write keeps its suffix, so that no two names meet."""
    path = Path(name)
    if is_image(path):
        return f"{name}.jpg" if path.suffix.lower() in HEIF else name
    return name if path.suffix.lower() in CONTAINERS else f"{name}.mp4"


def frame_name(frame: Frame) -> str:
    if isinstance(frame.origin, Still):
        return copy_name(str(frame.name))
    return f"{frame.name or '.'}/frame_{frame.index:06}.jpg"


class Picture(Sink):
    def __init__(self, path: Path, boxes: bool, budget: Budget) -> None:
        self.name, self.path, self._boxes, self._budget = str(path), path, boxes, budget

    def write(self, result: Result) -> None:
        self.save(result, self.path)

    def save(self, result: Result, path: Path) -> None:
        pixels, still = picture(result, self._boxes), result.frame.origin
        still = still if isinstance(still, Still) else None
        if still and still.deep is not None and result.correction and path.suffix.lower() in DEEP:
            drawn = (pixels != result.image).any(2)
            pixels, ink = correct_deep(still.deep, result.correction), pixels[drawn]
            pixels[drawn] = ink * np.uint16(257)
        self.store(path, encode(pixels, path.suffix, still))

    def store(self, path: Path, content: bytes) -> None:
        self._budget.spend(len(content))
        write_bytes(path, content)


class Folder(Picture):
    def __init__(self, path: Path, boxes: bool, crf: int | None, budget: Budget) -> None:
        super().__init__(path, boxes, budget)
        self._crf = crf
        self._video: VideoCopy | None = None

    def write(self, result: Result) -> None:
        frame = result.frame
        if frame.index == 0 or isinstance(frame.origin, Still):
            self.commit()
        if frame.name and not isinstance(frame.origin, Still):
            self._video = self._video or VideoCopy(self.path / copy_name(frame.name), self._boxes, self._crf)
            self._video.write(result)
        else:
            self.save(result, self.path / frame_name(frame))

    def commit(self) -> None:
        if self._video:
            self._video.commit()
        self._video = None

    def abort(self) -> None:
        if self._video:
            self._video.abort()


class PhysicalMaps(Picture):
    """J, B and t of a `luieo` model, as three PNG files for each frame."""

    @staticmethod
    def paths(path: Path) -> list[Path]:
        return [path.with_name(f"{path.name}.{letter}.png") for letter in "JBt"]

    def write(self, result: Result) -> None:
        maps = (result.image, to_uint8(result.maps["light"]), to_uint8(result.maps["transmission"]))
        for path, pixels in zip(self.paths(self.path / frame_name(result.frame)), maps, strict=True):
            self.store(path, encode(pixels, ".png"))
