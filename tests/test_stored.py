"""Format 1, as users have it on disk. If one of these must change, add a migration."""

import hashlib
import json
from pathlib import Path

import cv2
import pytest

from luieo_edge import LuieoError
from luieo_edge.models.checkpoint import build
from luieo_edge.spec import ModelSpec
from support import read_lines

STORED = (
    '{"format": 1, "arch": "nano", "classes": ["fish"], "size": 512, "switches": {"shared": false}, '
    '"precision": "fp16", "target": "tensorrt", "frame": [1280, 720], "parameters": 7}'
)


def test_a_models_description_opens():
    spec = ModelSpec.from_metadata({"luieo_edge": STORED}, Path("m.onnx"))
    assert spec == ModelSpec("nano", ("fish",), 512, {"shared": False}, "fp16", "tensorrt", (1280, 720), 7)


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(LuieoError, match=r"format 99.*up to 1\. Upgrade"):
        ModelSpec.from_metadata({"luieo_edge": json.dumps({"format": 99})}, Path("m.onnx"))


@pytest.mark.parametrize(
    ("arch", "digest"), [("nano", "51904f594607"), ("luieo", "744815e685b2"), ("lepf", "af95b2898330")]
)
def test_a_checkpoints_tensors_keep_their_names_and_shapes(arch, digest):
    state = build(ModelSpec(arch, ("fish",) * (arch != "lepf"), 128)).state_dict()
    layout = sorted((name, *tensor.shape) for name, tensor in state.items())
    assert hashlib.sha256(json.dumps(layout).encode()).hexdigest()[:12] == digest


def test_a_line_of_detections_keeps_its_fields(luieo, frame):
    cv2.imwrite("a.png", frame)
    luieo("run", "a.png", "--detections", "d.jsonl")
    (line,) = read_lines("d.jsonl")
    assert set(line.pop("detections")[0]) == {"label", "score", "box", "track"}
    still = {"frame": 0, "time": None, "unix_time": None, "file": "a.png", "width": 640, "height": 360}
    assert line == {"format": 1, **still}
