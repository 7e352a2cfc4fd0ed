"""One picture from a source."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Literal, NamedTuple

from luieo_edge.core.images import Array

if TYPE_CHECKING:
    from luieo_edge.core.stills import Still

Kind = Literal["stills", "video", "live"]
"""How frames come: unrelated and of any size; in order; or in order and unable to wait."""


@dataclass(frozen=True)
class Clip:
    """The video file that a frame came from."""

    path: Path
    rate: Fraction
    tick: Fraction
    """Its unit of time."""
    start: Fraction
    """Its own time of its first frame."""
    seconds: float
    """Its length, or 0 where it does not say."""


class Recorded(NamedTuple):
    """Where a live frame is in the raw record."""

    file: str
    frame: int


@dataclass(frozen=True)
class Frame:
    pixels: Array
    """H×W×3 uint8 BGR, upright."""
    index: int = 0
    """Counts from 0. A live source skips the numbers of the frames that it dropped."""
    timestamp: Fraction | None = None
    """Exact seconds from the start of the source; None for a still."""
    duration: Fraction | None = None
    name: str | None = None
    """The path below the source folder of a still, or of one video among several."""
    arrived: float = field(default_factory=monotonic)
    """`time.monotonic()` when it reached this program."""
    unix_ns: int | None = None
    """For a live frame, that moment by the wall clock, or a ROS image's own stamp."""
    camera: str = "camera"
    """The ROS frame id."""
    origin: "Clip | Still | None" = None
    aspect: Fraction = Fraction(1)
    """A pixel's width over its height."""
    unit: int | None = None
    """The number of the compressed live frame that it was decoded from."""
    recorded: Recorded | None = None
    lost_packets: int = 0
    """How many a live source has missed so far."""
    navigation: dict[str, float] | None = None
    """Depth, heading and position, where they are known. docs/formats.md has the keys."""

    @property
    def time(self) -> float | None:
        return None if self.timestamp is None else float(self.timestamp)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]
