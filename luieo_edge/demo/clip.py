"""`luieo demo`: write the synthetic clip, run the main job on it, and show before beside after."""

import logging
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from luieo_edge.demo.seabed import FRAME, flight
from luieo_edge.files import claim
from luieo_edge.images import Array, write_image
from luieo_edge.runtime.job import run
from luieo_edge.runtime.pipeline import Pipeline
from luieo_edge.runtime.result import Detections, Result
from luieo_edge.runtime.sinks.choose import Outputs
from luieo_edge.runtime.sinks.video import VideoCopy
from luieo_edge.runtime.sources.arrays import Arrays
from luieo_edge.runtime.sources.video import VideoFile

log = logging.getLogger(__name__)

FRAMES = 120
FILES = ("synthetic-raw.mp4", "synthetic-enhanced.mp4", "detections.jsonl", "before-after.jpg")


def demo(pipeline: Pipeline, folder: Path, force: bool) -> None:
    raw, enhanced, detections, sheet = paths = [folder / name for name in FILES]
    for path in paths:
        claim(path, force=force)
    frames, nothing = Arrays(map(_labelled, flight(FRAMES))), Detections(np.zeros((0, 4)), np.zeros(0), np.zeros(0), ())
    with closing(VideoCopy(raw, frames, boxes=False)) as sink:
        for frame in frames:
            sink.write(Result(frame.pixels, nothing, frame))
    run(pipeline, VideoFile(raw), Outputs((str(enhanced),), (str(detections),), force=force))
    with closing(VideoFile(raw)) as before, closing(VideoFile(enhanced)) as after:
        write_image(sheet, np.hstack([list(video.sample(2))[-1] for video in (before, after)]))
    log.info("Wrote %s. Next, your own footage: luieo run dive.mp4", sheet)


def _labelled(frame: Array) -> Array:
    colour = (np.array(cv2.mean(frame)[:3]) * 0.55).tolist()
    return cv2.putText(
        frame, "SYNTHETIC SCENE", (14, FRAME[1] - 14), cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 2, cv2.LINE_AA
    )
