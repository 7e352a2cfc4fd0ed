"""A picture, a folder of pictures and videos, or several of those."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from luieo_edge.core.errors import LuieoError
from luieo_edge.core.folders import CAMERA_RAW, is_image, is_video, list_files
from luieo_edge.core.frame import Frame, Kind
from luieo_edge.core.threads import read_ahead
from luieo_edge.io.sources.base import Frames, InputError, Source, SourceInfo, Waiting

log = logging.getLogger(__name__)

NAMED_FAILURES, NAMED_OTHERS = 3, 50
OUTPUT_MARK = ".luieo-output"
"""A file in an output folder that lies inside its own source, so that the next run does not read it."""


def is_still(path: Path) -> bool:
    return is_image(path) or path.suffix.lower() in CAMERA_RAW


def read_file(path: Path, name: str, index: int = 0, threads: int = 0) -> Iterator[Frame]:
    """The frames of a picture or a video."""
    if is_still(path):
        from luieo_edge.core.stills import read_still

        pixels, still = read_still(path)
        yield Frame(pixels, index, name=name, origin=still, navigation=still.navigation())
        return
    from luieo_edge.io.sources.video import VideoFile

    with closing(VideoFile(path, threads)) as video:
        yield from (replace(frame, name=name) for frame in video.read())


def report_failures(failures: list[str]) -> None:
    for failure in failures[NAMED_FAILURES:]:
        log.warning("%s", failure)
    if failures:
        more = len(failures) - NAMED_FAILURES
        raise InputError(" ".join(failures[:NAMED_FAILURES]) + (f" So too for {more} more." if more > 0 else ""))


class Files(Source):
    def __init__(self, paths: list[Path]) -> None:
        for path in paths:
            if not path.exists():
                raise LuieoError(f"{path} does not exist. Check the path.")
        found = {Path(os.path.abspath(file)): file for path in paths for file in _footage(path)}
        name = ", ".join(map(str, paths))
        if not found:
            raise LuieoError(f"No pictures or videos in {name}. Give a folder of JPEG, PNG, TIFF or MP4 files.")
        if len({file.anchor for file in found}) > 1:
            raise LuieoError(f"{name} lie on several drives. Give the paths of one at a time.")
        root = Path(os.path.commonpath([os.path.abspath(path if path.is_dir() else path.parent) for path in paths]))
        names, stills = tuple(file.relative_to(root).as_posix() for file in found), all(map(is_still, found))
        kind: Kind = "stills" if stills else "video"
        files, folders = tuple(found.values()), tuple(filter(Path.is_dir, paths))
        self.info = SourceInfo(name, kind, SourceInfo.rate, len(files) if stills else None, files, names, root, folders)

    def frames(self, waiting: Waiting | None = None) -> Frames:
        return read_ahead(self._read(), 2)

    def _read(self) -> Iterator[Frame]:
        failures = []
        for index, (file, name) in enumerate(zip(self.info.files, self.info.names, strict=True)):
            try:
                yield from read_file(file, name, index)
            except LuieoError as error:
                failures.append(str(error))
        report_failures(failures)


def _footage(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = list_files(path)
    folders = {parent for file in files for parent in file.relative_to(path).parents[:-1]}
    outputs = {path / folder for folder in folders if (path / folder / OUTPUT_MARK).exists()}
    entries = {*files, *(path / folder for folder in folders)}
    copies = {(entry.parent, f"{name}-enhanced") for entry in entries for name in (entry.stem, entry.name)}
    outputs |= {entry for entry in entries if {(entry.parent, entry.stem), (entry.parent, entry.name)} & copies}
    files = [file for file in files if outputs.isdisjoint((file, *file.parents))] if outputs else files
    others = [file for file in files if not (is_still(file) or is_video(file))]
    for reason, names in (("earlier results", sorted(outputs)), ("not pictures or videos", others)):
        more = len(names) - NAMED_OTHERS
        rest = f", and {more} more that end in {' '.join(sorted({n.suffix for n in names[-more:]}))}" * (more > 0)
        if names:
            log.warning("Passed over, as they are %s: %s%s", reason, ", ".join(map(str, names[:NAMED_OTHERS])), rest)
    return [file for file in files if is_still(file) or is_video(file)]
