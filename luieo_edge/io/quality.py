"""What each kind of output asks of its encoder."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Quality:
    crf: int
    live: bool
    """Whether each frame must leave at once."""
    bit_rate: float | None = None
    """A cap, in bits a second."""
    key_frames: int = 60

    def at(self, crf: int | None) -> "Quality":
        return replace(self, crf=crf or self.crf)


FILE_QUALITY = Quality(21, live=False, key_frames=250)
LIVE_QUALITY = Quality(24, live=True, bit_rate=12e6)
RAW_QUALITY = Quality(18, live=True, bit_rate=40e6)
