"""The interface of a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Literal

from luieo_edge.errors import LuieoError
from luieo_edge.runtime.frame import Frame

NAMED_FAILURES = 3
STALL_SECONDS = 1.0


class Source(ABC):
    kind: Literal["stills", "video", "live"]

    def __init__(self, name: str) -> None:
        self.name = name
        """Safe to show: it holds no password."""
        self.files: list[Path] = []
        """What is read, and so must never be written."""
        self.names: list[str] = []
        """Of stills, each file's path below the source folder."""
        self.count: int | None = None
        self.rate = Fraction(30)
        self.dropped = 0
        self.failures: list[str] = []
        self.problem: str | None = None
        """Why a live source has no picture just now."""
        self.while_waiting: Callable[[], None] = lambda: None
        self.stopped = False
        self._frames: Generator[Frame, None, None] | None = None

    @abstractmethod
    def frames(self) -> Generator[Frame, None, None]: ...

    def __iter__(self) -> Iterator[Frame]:
        self._frames = self.frames()
        for frame in self._frames:
            if self.stopped:
                return
            yield frame

    def stop(self) -> None:
        """End the iteration soon. Safe in a signal handler."""
        self.stopped = True

    def close(self) -> None:
        if self._frames:
            self._frames.close()

    def raise_failures(self) -> None:
        """Report what was skipped, now that the rest is done."""
        if self.failures:
            more = len(self.failures) - NAMED_FAILURES
            rest = f" So too for {more} more." if more > 0 else ""
            raise LuieoError(" ".join(self.failures[:NAMED_FAILURES]) + rest)
