"""`large`, and the encoder that it fetches."""

import hashlib
import os
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
import torch

import luieo_edge
from luieo_edge.core import encoder_weights
from luieo_edge.core.preprocess import network_input
from luieo_edge.core.shipped import model_file
from luieo_edge.models.checkpoint import load_checkpoint
from luieo_edge.models.large import NANO_VOTE
from support import assert_same_result
from support.sets import coco_set, seabed_folder


@pytest.fixture(scope="module")
def _cache(tmp_path_factory):
    """One for all of these tests. The encoder comes from the user's own, where it is fetched once."""
    folder = tmp_path_factory.mktemp("large")
    try:
        (folder / encoder_weights.encoder_file().name).write_bytes(encoder_weights.fetch())
    except luieo_edge.LuieoError as error:
        pytest.skip(str(error))
    return folder


@pytest.fixture
def encoder(_cache, monkeypatch):
    monkeypatch.setenv("LUIEO_CACHE", str(_cache))


@contextmanager
def hub(monkeypatch, content):
    Path("weights").write_bytes(content)
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(encoder_weights, "URL", f"http://127.0.0.1:{server.server_port}/weights")
        monkeypatch.setattr(encoder_weights, "SHA256", hashlib.sha256(b"right").hexdigest())
        yield
        server.shutdown()


def test_the_encoder_is_fetched_once_and_checked(monkeypatch):
    with hub(monkeypatch, b"wrong"), pytest.raises(luieo_edge.LuieoError, match="arrived damaged"):
        encoder_weights.fetch()
    with pytest.raises(luieo_edge.LuieoError, match=r"Cannot fetch .* copy it to"):
        encoder_weights.fetch()
    with hub(monkeypatch, b"right"):
        encoder_weights.fetch()
    assert encoder_weights.fetch() == b"right"


def test_the_onnx_file_matches_the_checkpoint_and_shares_nanos_picture(luieo, encoder, pipeline, frame):
    graph, checkpoint = (luieo_edge.load("large", name, conf=0.05, device="cpu") for name in ("onnxruntime", "torch"))
    assert_same_result(checkpoint(frame), graph(frame))
    assert_same_result(graph(frame), pipeline(frame), levels=0.1, pixels=640)
    assert "diver" in luieo("info", "--model", "large").out


def test_both_members_learn_alone_and_vote_together(encoder, frame):
    network = load_checkpoint(model_file(Path("large"), "torch"))
    image = torch.from_numpy(network_input(frame, 128))
    together = network(image).candidates
    network.training = True  # The layers stay as they are.
    own, voter = (apart := network(image)).candidates, apart.voter
    assert not torch.allclose(own.logits, voter.logits, atol=0.1)
    assert torch.allclose(together.logits, own.logits.lerp(voter.logits, NANO_VOTE), atol=1e-4)
    assert torch.allclose(together.boxes, own.boxes.lerp(voter.boxes, 0.5), atol=1e-3)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_it_exports_and_builds(luieo, encoder, precision):
    calibration = ["--calibration", seabed_folder(Path("frames")), "--frames", 8] * (precision == "int8")
    luieo(
        "export",
        "large",
        "--precision",
        precision,
        "--size",
        192,
        "--frame",
        "640x360",
        "--out",
        "m.onnx",
        *calibration,
    )
    pytest.importorskip("tensorrt_rtx")
    luieo("build", "m.onnx", "--gpu", "sm86")
    assert os.path.getsize("m.engine") > 20e6


def test_it_learns_a_users_classes_and_teaches_them_to_nano(luieo, encoder):
    shapes, small = coco_set(Path("shapes"), 8), "--size 128 --threads 1 --device cpu --augment none --warmup 5".split()
    luieo(
        "train",
        "--from",
        "large",
        "--boxes",
        shapes,
        *small,
        "--batch",
        4,
        "--views",
        1,
        "--epochs",
        25,
        "--out",
        "big",
    )
    luieo(
        "train",
        "--from",
        "nano",
        "--teacher",
        "big",
        "--unlabelled",
        shapes / "train",
        *small,
        "--batch",
        4,
        "--epochs",
        25,
        "--out",
        "small",
    )
    for model in ("big", "small"):
        assert luieo_edge.evaluate(model, boxes=shapes).detection.map50 > 0.7
