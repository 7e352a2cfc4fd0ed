"""A picture, or a folder of them."""

import logging
from collections.abc import Generator, Iterator
from pathlib import Path

from luieo_edge.errors import LuieoError
from luieo_edge.images import read_image, require_images
from luieo_edge.runtime.frame import Frame
from luieo_edge.runtime.sources.base import NAMED_FAILURES, Source
from luieo_edge.runtime.threads import read_ahead

log = logging.getLogger(__name__)


class Stills(Source):
    kind = "stills"

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.root = path if path.is_dir() else path.parent
        self.files = require_images(path) if path.is_dir() else [path]
        self.names = [file.relative_to(self.root).as_posix() for file in self.files]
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
