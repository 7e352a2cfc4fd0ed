import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from luieo_edge.calibration.calibrate import choose
from luieo_edge.calibration.equalise import equalise
from luieo_edge.calibration.frames import gather
from luieo_edge.calibration.gate import Gate
from luieo_edge.calibration.quantise import Quantiser
from luieo_edge.calibration.ranges import BINS, Histogram, collect
from luieo_edge.core.folders import list_images
from luieo_edge.core.onnxruntime_library import import_onnxruntime
from luieo_edge.core.preprocess import network_input
from luieo_edge.core.spec import ModelSpec
from luieo_edge.core.stills import read_image, write_image
from luieo_edge.runtime.backends.onnxruntime import Session
from support import SHIPPED_ONNX, needs
from support.media import ffmpeg, pattern
from support.sets import NAMES, coco_set, seabed_folder

INT8 = "export --out m.onnx --precision int8 --size 128 --frames 8".split()


@pytest.mark.parametrize(
    ("count", "level", "cause"),
    [(0, 1, "0 read"), (3, 1, "of 3 read"), (30, 0, "30 are black"), (30, 1, "29 are repeats")],
)
def test_useless_frames_are_refused_with_the_reason(luieo, frame, count, level, cause):
    Path("frames").mkdir()
    for number in range(count):
        write_image(Path(f"frames/{number}.jpg"), frame * level)
    assert cause in luieo.refuses(*INT8, "--calibration", "frames") and not Path("m.onnx").exists()


def test_int8_asks_for_frames(luieo):
    assert "--calibration" in luieo.refuses(*INT8)


def test_a_model_that_fails_the_gate_is_not_written(luieo):
    line = luieo.refuses(*INT8, "--calibration", seabed_folder(Path("frames")), "--min-agreement", 1.01)
    assert "FP32's own boxes" in line and "--precision fp16" in line and not Path("m.onnx").exists()


def test_a_failed_gate_is_tried_again_with_fewer_int8_layers(luieo, monkeypatch):
    verdicts = iter([["it lost a little"], []])
    monkeypatch.setattr(Gate, "failures", lambda *_: next(verdicts))
    log = luieo(*INT8, "--calibration", seabed_folder(Path("frames")), "--min-int8", 0.3).err
    first, second = map(int, re.findall(r"(\d+) of \d+ layers", log))
    assert second < first and log.count("it lost a little") == 1 and Path("m.onnx").exists()


def test_calibration_sees_the_tensors_that_inference_sees(pipeline, monkeypatch):
    folder, fed, real = seabed_folder(Path("frames")), set(), Session.run
    monkeypatch.setattr(Session, "run", lambda self, inputs: fed.add(inputs["image"].tobytes()) or real(self, inputs))
    for path in list_images(folder):
        pipeline(read_image(path))
    gathered = gather(folder, pipeline.spec, 8)
    used, unseen = ({frame.tobytes() for frame in group} for group in (gathered.frames, gathered.unseen))
    assert len(used) == len(unseen) == 8 and used | unseen <= fed and not used & unseen


def test_labels_are_used_where_there_are_enough():
    assert (
        gather(coco_set(Path("many"), 60), ModelSpec("nano", NAMES, 128), 8).labelled.images[0].path.parent.name
        == "val"
    )
    assert gather(Path("many"), ModelSpec("nano", ("eel",), 128), 8).labelled is None


@needs("ffmpeg")
def test_a_video_gives_frames():
    ffmpeg(f"{pattern(seconds=4)} dive.mp4")
    assert len(gather(Path("dive.mp4"), ModelSpec("nano", NAMES, 128), 16).frames) == 16


def test_the_most_harmful_layers_stay_float_within_the_share():
    shares = {"fragile": 0.1, "large": 0.5, "bad": 0.15, "harmless": 0.05, "other": 0.2}
    damage = {"fragile": 9, "large": 20, "bad": 5, "harmless": 0, "other": 1}
    assert set(shares) - choose(damage, shares, 0.8) == {"fragile"}
    assert set(shares) - choose(damage, shares, 0.74) == {"fragile", "bad"}
    damage["harmless"] = 0.01
    assert [set(shares) - choose(damage, shares, 0.8, h) for h in (1e-3, 0)] == [{"fragile"}, {"fragile", "harmless"}]


def test_a_lone_outlier_does_not_set_the_range():
    counts = np.zeros(BINS)
    counts[:200], counts[-1] = 1e6, 1
    assert Histogram(0, 100, counts).best_range(True)[1] < 50


def test_equalising_changes_weights_and_not_results(frames):
    model, inputs = onnx.load(SHIPPED_ONNX), [network_input(frame, 256) for frame in frames]
    graphs = model.SerializeToString(), equalise(model, inputs[:2]).SerializeToString()
    before, after = (Session(graph, 1).run({"image": inputs[3]}) for graph in graphs)
    assert graphs[0] != graphs[1]
    for name in before:
        np.testing.assert_allclose(after[name], before[name], atol=0.01)


def test_a_cpu_runs_int8_matrix_products_in_integers_at_a_fixed_shape(frame):
    quantiser, ort = Quantiser(onnx.load(SHIPPED_ONNX), "cpu"), import_onnxruntime()
    quantiser.histograms = collect(quantiser.model, quantiser.tensors(quantiser.layers), [network_input(frame, 128)])
    options = ort.SessionOptions()
    options.optimized_model_filepath = "run.onnx"
    for side in ("width", "height"):
        options.add_free_dimension_override_by_name(side, 128)
    ort.InferenceSession(quantiser.write(quantiser.layers).SerializeToString(), options)
    kinds = [node.op_type for node in onnx.load("run.onnx").graph.node]
    assert "Gemm" not in kinds and kinds.count("MatMulIntegerToFloat") == 4
