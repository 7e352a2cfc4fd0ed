"""Frames that a program already holds."""

from collections.abc import Generator, Iterable

from luieo_edge.images import Array, as_frame
from luieo_edge.runtime.frame import Frame
from luieo_edge.runtime.sources.base import Source


class Arrays(Source):
    kind = "video"

    def __init__(self, arrays: Iterable[Array]) -> None:
        super().__init__("arrays")
        self._arrays = arrays

    def frames(self) -> Generator[Frame, None, None]:
        for index, pixels in enumerate(self._arrays):
            yield Frame(as_frame(pixels), index, index / self.rate, 1 / self.rate)
