"""Smoothing and tracking."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from luieo_edge import Detections
from luieo_edge.runtime.sources.arrays import Arrays
from luieo_edge.runtime.tracking import Tracker
from support import levels_apart


@pytest.mark.parametrize("kind", ["lamp", "fish"])
def test_the_background_does_not_pump(pipeline, frame, kind):
    clip = [frame.copy() for _ in range(30)]
    for number, picture in enumerate(clip):
        if kind == "fish":
            cv2.ellipse(picture, (number * 26 - 60, 80), (70, 28), 0, 0, 360, (30, 30, 20), -1)
        elif number // 5 % 2:
            cv2.circle(picture, (500, 70), 40, (255, 255, 255), -1)
    means = np.array([cv2.mean(result.image[180:])[:3] for result in pipeline.stream(clip)])
    assert np.abs(np.diff(means, axis=0)).max() < 1


def test_a_cut_leaves_no_ghost(pipeline, frame):
    other = cv2.multiply(frame[::-1].copy(), (1.3, 0.7, 0.5, 0))
    results = list(pipeline.stream([frame] * 5 + [other]))
    assert levels_apart(results[-1].image, pipeline(other).image) < 0.1


def test_smoothing_goes_by_the_clock(pipeline, frame):
    lit = cv2.circle(frame.copy(), (500, 70), 70, (255, 255, 255), -1)

    def after_a_second(rate):
        source = Arrays([frame] + [lit] * rate)
        source.rate = Fraction(rate)
        return list(pipeline.stream(source))[-1].image

    slow, fast = after_a_second(5), after_a_second(40)
    assert levels_apart(slow, fast) < 0.25 * levels_apart(fast, pipeline(lit).image)


def test_flicker_is_halved_on_the_fixed_camera(pipeline, data):
    steady, alone = [], []
    for result in pipeline.stream(data / "video/turbid_1080p.avi"):
        steady.append(cv2.mean(result.image)[:3])
        alone.append(cv2.mean(pipeline(result.frame.pixels).image)[:3])
        if len(steady) == 150:
            break
    assert np.abs(np.diff(steady, axis=0)).mean() <= 0.5 * np.abs(np.diff(alone, axis=0)).mean()


def test_tracks_count_animals_and_outlast_a_faint_spell():
    tracker, ids = Tracker(0.25), set()
    for step in range(40):
        boxes = np.array([[10 + 3 * step, 20, 60 + 3 * step, 50], [400, 200, 440, 260]], np.float32)
        scores = np.array([0.8, 0.15 if 15 < step < 25 else 0.6], np.float32)
        shown = tracker.update(Detections(boxes, scores, np.arange(2), ("fish", "crab")), (640, 360), step / 30)
        ids |= set(zip(shown.labels, shown.track_ids.tolist(), strict=True))
    assert ids == {("fish", 1), ("crab", 2)} and tracker.counts() == {"fish": 1, "crab": 1}
