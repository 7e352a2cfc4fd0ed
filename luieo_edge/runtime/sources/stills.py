"""A picture, or a folder of them."""

import logging
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

from luieo_edge.errors import LuieoError
from luieo_edge.images import read_image, require_images
from luieo_edge.runtime.frame import Frame
from luieo_edge.runtime.sources.base import NAMED_FAILURES, Source
from luieo_edge.runtime.threads import read_ahead

log = logging.getLogger(__name__)


class Stills(Source):
    kind = "stills"

    def __init__(self, path: Path, skip: Iterable[Path] = ()) -> None:
        """`skip` holds output folders, which may lie inside the source folder."""
        super().__init__(str(path))
        root = path if path.is_dir() else path.parent
        inner = [out.resolve() for out in skip if path.resolve() in out.resolve().parents]
        listed = require_images(path) if path.is_dir() else [path]
        self.files = [file for file in listed if not any(file.resolve().is_relative_to(out) for out in inner)]
        self.names = [file.relative_to(root).as_posix() for file in self.files]
        self.count = len(self.files)

    def frames(self) -> Generator[Frame, None, None]:
        return read_ahead(self._read())

    def _read(self) -> Iterator[Frame]:
        for index, file in enumerate(self.files):
            try:
                yield Frame(read_image(file), index, name=self.names[index])
            except LuieoError as error:
                self.failures.append(str(error))
                if len(self.failures) > NAMED_FAILURES:
                    log.warning("%s", error)
