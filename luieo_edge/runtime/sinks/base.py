"""The interface of a sink."""

from abc import ABC, abstractmethod

from luieo_edge.images import Array
from luieo_edge.runtime.result import Result


class Sink(ABC):
    name: str
    """Its path or address, safe to show."""
    records = True
    """A record wants every frame. A view wants only the newest."""

    @abstractmethod
    def write(self, result: Result) -> None: ...

    def flush(self) -> None:  # noqa: B027
        """Put what was written on the disk for good. Called twice a second while live."""

    @abstractmethod
    def close(self) -> None: ...


def picture(result: Result, boxes: bool) -> Array:
    return result.annotated if boxes and len(result.detections) else result.image
