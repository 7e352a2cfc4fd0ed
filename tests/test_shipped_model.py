"""What a pilot should be able to count on from the default weights."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest
import skimage.data

from luieo_edge import evaluate
from luieo_edge.core.boxes import centred_in
from luieo_edge.core.folders import list_images
from luieo_edge.core.stills import read_image
from luieo_edge.training.augment import empty_water
from support import SHIPPED_CHECKPOINT, SHIPPED_ONNX, levels_apart

SHORT = pytest.mark.xfail(strict=True, reason="a goal that the shipped weights do not reach")


def test_size_and_classes(pipeline):
    assert SHIPPED_ONNX.stat().st_size + SHIPPED_CHECKPOINT.stat().st_size < 12e6
    assert " ".join(pipeline.classes) == "holothurian echinus scallop fish jellyfish starfish shark stingray diver"


def test_the_demo_is_cleared_and_its_urchins_found(pipeline, frame):
    result = pipeline(frame)
    assert np.ptp(result.image.mean((0, 1))) < 0.3 * np.ptp(frame.mean((0, 1)))
    assert result.labels.count("echinus") >= 5


@pytest.mark.parametrize("name", ["astronaut", "coffee"])
def test_a_frame_taken_in_air_is_nearly_unchanged(pipeline, name):
    picture = getattr(skimage.data, name)()[..., ::-1]
    assert levels_apart(pipeline(picture).image, picture) < 5


def test_a_dark_frame_stays_dark(pipeline, frame):
    assert pipeline(frame // 10).image.mean() < 15


@pytest.mark.parametrize("seed", range(10))
def test_empty_water_keeps_its_colour_and_has_no_boxes(pipeline, seed):
    water = empty_water(np.random.default_rng(seed), (640, 360))
    result = pipeline(water)
    assert not result.labels and levels_apart(result.image, water) < 8


@pytest.mark.parametrize("size", [(360, 640), (720, 1280), (1080, 1920)])
@pytest.mark.parametrize("network_size", [256, 512])
def test_static_has_no_boxes(pipeline, size, network_size):
    pipeline = replace(pipeline, size=network_size)
    assert not pipeline(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)).labels


def test_a_caption_rarely_gets_a_box(pipeline):
    boxed = 0
    for seed, grey in itertools.product(range(12), (0, 255)):
        water = empty_water(np.random.default_rng(seed), (960, 540))
        cv2.putText(water, "DEPTH 12.4 m  HDG 270", (20, 510), 0, 0.8, (grey,) * 3, 2, cv2.LINE_AA)
        boxed += bool(pipeline(water).labels)
    assert boxed <= 5


def test_a_lamp_in_view_barely_changes_the_rest(pipeline, frame):
    lit = cv2.circle(frame.copy(), (500, 70), 40, (255, 255, 255), -1)
    assert levels_apart(pipeline(lit).image[180:], pipeline(frame).image[180:]) < 8


def test_open_water_on_the_reef_stays_blue_and_smooth(pipeline, data):
    result = next(pipeline.stream(data / "video/reef_720p.mp4"))
    before, after = (picture[20:120].astype(np.float32) for picture in (result.frame.pixels, result.image))
    assert (after[..., 2] < after[..., 1]).all() and (after[..., 1] < after[..., 0]).all()
    noise = [np.abs(water - cv2.blur(water, (9, 9))).mean() for water in (before, after)]
    assert noise[1] < 2 * noise[0]


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("u45/25.png", (0.43, 0.46)),
        ("lsui/val/raw/0136.jpg", (0.42, 0.52)),
        pytest.param("lsui/val/raw/0178.jpg", (0.5, 0.55), marks=SHORT),
    ],
)
def test_fish_on_reefs_that_it_has_not_seen_are_found(pipeline, data, name, place):
    result = pipeline(read_image(data / name))
    point = np.multiply(place, result.frame.size)
    assert result.labels[0] == "fish" and (result.boxes[0, :2] < point).all() and (point < result.boxes[0, 2:]).all()


def test_starfish_on_the_seabed_are_found(pipeline, data):
    assert pipeline(read_image(data / "uodd/val/002033.jpg")).labels.count("starfish") >= 3


def test_coral_is_rarely_taken_for_an_animal(pipeline, data):
    """The clip has a few fish and a ray, and nothing else."""
    results = pipeline.stream(data / "video/reef_720p.mp4")
    assert np.mean([bool(set(result.labels) - {"fish", "stingray"}) for result in results]) < 0.02


def test_water_does_not_turn_red_or_purple(pipeline, data):
    shares = []
    for path in list_images(data / "u45") + list_images(data / "uccs")[::5]:
        raw = read_image(path)
        redness, enhanced = (p[..., 2].astype(int) - p[..., 1] for p in (raw, pipeline(raw).image))
        farthest = redness <= np.percentile(redness, 30)  # Most red is lost where there is most water.
        shares.append((enhanced[farthest] > 25).mean())
    assert np.mean(shares) < 0.005 and max(shares) < 0.05


def test_dark_things_in_green_water_rarely_turn_blue(pipeline, data):
    shares = []
    for path in list_images(data / "u45"):
        raw = read_image(path)
        before, after = (p[..., 0].astype(int) - p[..., 1] for p in (raw, pipeline(raw).image))
        shares.append(((before < -25) & (after > 25)).mean())
    assert np.mean(shares) < 0.003


@pytest.mark.parametrize(("map50", "map50_95"), [(0.81, 0.45), pytest.param(0.845, 0.47, marks=SHORT)])
def test_accuracy_on_the_seabed(data, map50, map50_95):
    found = evaluate(boxes=data / "uodd").detection
    assert found.map50 >= map50 and found.map50_95 >= map50_95


def test_accuracy_in_tanks_and_of_the_picture(data):
    assert evaluate(boxes=data / "aquarium").detection.map50 >= 0.64
    assert evaluate(pairs=data / "lsui").enhancement["psnr"] >= 23


def test_accuracy_in_new_water(data):
    assert evaluate(boxes=data / "deepfish").detection.map50 >= 0.28
    assert evaluate(boxes=data / "suim").detection.classes["diver"].map50 >= 0.58
    assert evaluate(background=data / "gear/val").background.per_100_images <= 15


def test_the_float_gets_no_box(pipeline, data):
    """It hangs in the middle of the top half."""
    for result in pipeline.stream(data / "video/turbid_1080p.avi"):
        assert not centred_in(result.boxes, np.array([700, 0, 1000, 500])).any()
