"""What a run writes."""

from dataclasses import dataclass

from luieo_edge.core.settings import Writing, option
from luieo_edge.io.quality import FILE_QUALITY, LIVE_QUALITY


@dataclass(frozen=True, kw_only=True)
class Outputs(Writing):
    out: tuple[str, ...] = option((), "A video, picture, folder, udp://host:port or ros2:///topic.")
    detections: tuple[str, ...] = option((), "A .jsonl, .json (COCO), .csv (VIAME), .mcap or ros2:///topic.")
    raw_out: str | None = option(None, "Live: an .mp4 or .mkv record of the stream as it arrived, with every frame.")
    boxes: bool = option(True, "Draw the boxes into the picture.")
    crf: int | None = option(
        None,
        f"--out's video quality: lower is better. Left out: {FILE_QUALITY.crf}, or live {LIVE_QUALITY.crf}.",
        1,
        51,
    )
    maps: str | None = option(None, "A folder for a luieo model's J, B and t.")
    segment_seconds: float = option(300, "Live: the length of each video file.", 1)
    max_disk: float = option(20, "Live: stop recording at this many GB.", 0)
