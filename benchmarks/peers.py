"""Our enhanced frames, boxes and tracks against YOLO26n's boxes alone, side by side in one run.

    pip install ultralytics openvino nncf lap
    python benchmarks/peers.py VIDEO WORK --calibration SET [--whole-job] [--device cuda]

Frames are 1080p, inputs 640 wide, and every contender has the same cores. The peer has random weights, so it finds no
boxes and pays nothing for suppression, tracking or drawing. WORK keeps the converted models between runs.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
import yaml

import luieo_edge
from luieo_edge.io.sources.video import VideoFile
from luieo_edge.runtime.backends.onnxruntime import Session
from luieo_edge.runtime.backends.torch import Replayed

SIZE, FRAME, CLASSES = 640, (1920, 1080), tuple("abcdefghi")
FINE = 15  # The CRF at which our video is as true to its frames as the peer's.
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_VERBOSE": "0"}


def letterbox(frame):
    small = cv2.copyMakeBorder(cv2.resize(frame, (640, 360)), 12, 12, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3)
    return np.multiply(cv2.split(small)[::-1], np.float32(1 / 255))[None]


def yolo(name):
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    model = YOLO(f"{name}.yaml")
    smaller = DetectionModel(f"{name}.yaml", nc=len(CLASSES), verbose=False)
    smaller.args, smaller.task, model.model = model.model.args, "detect", smaller
    # Untrained activations fade to nothing, which would leave INT8 no ranges to measure.
    with torch.no_grad():
        for _ in range(100):
            model.model.train()(torch.rand(2, 3, 64, 64))
    return model


def yolo_files(name, work, frames):
    from onnxruntime import quantization  # After luieo_edge, which turns its telemetry off.

    fp32, int8 = work / f"{name}.onnx", work / f"{name}-int8.onnx"
    if not int8.exists():
        Path(yolo(name).export(format="onnx", imgsz=(384, 640), opset=19, simplify=True)).replace(fp32)

        class Reader(quantization.CalibrationDataReader):
            get_next = partial(next, ({"images": letterbox(frame)} for frame in frames), None)

        # Everything up to the heads' last convolutions, which is what makes it fastest.
        nodes = [node.name for node in onnx.load(fp32).graph.node]
        last = max(i for i, node in enumerate(nodes) if node.endswith("/Conv") and "dfl" not in node)
        quantization.quantize_static(
            fp32, int8, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=nodes[last + 1 :],
        )  # fmt: skip
    return {"FP32": fp32, "INT8": int8}


def boxes_alone(network, frame):
    (found,) = next(iter(network({"images": letterbox(frame)}).values()))
    return found[found[:, 4] > 0.25] if found.shape[1] == 6 else found[:, found[4:].max(0) > 0.25]


def peer_networks(files, threads):
    sys.modules["openvino_telemetry"] = None  # Or importing OpenVINO reports to its maker.
    import openvino

    for precision, path in files.items():
        yield f"ONNX Runtime {precision}", Session(path.read_bytes(), threads).run
    for precision, path, hint in (
        ("FP32", files["FP32"], "f32"),
        ("BF16", files["FP32"], "bf16"),
        ("INT8", files["INT8"], "f32"),
    ):
        if hint == "bf16" and "BF16" not in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            continue
        settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": hint, "PERFORMANCE_HINT": "LATENCY"}
        settings["ENABLE_CPU_PINNING"] = False  # Or two instances would share the first core.
        request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
        yield f"OpenVINO {precision}", partial(request.infer, share_inputs=True, share_outputs=True)


def one_by_one(network):
    return lambda frames: [boxes_alone(network, frame) for frame in frames]


def side_by_side(networks):
    def run(frames):
        with ThreadPoolExecutor(len(networks)) as pool:
            shares = (frames[number :: len(networks)] for number in range(len(networks)))
            list(pool.map(lambda network, share: one_by_one(network)(share), networks, shares))

    return run


def streamed(pipeline):
    return lambda frames: deque(pipeline.stream(frames), 0)


def on_cpu(given, frames):
    load = partial(luieo_edge.load, threads=given.threads, size=SIZE, device="cpu")
    if not (int8 := given.work / "nano-int8.onnx").exists():
        luieo_edge.export_onnx(out=int8, config="calibration/cpu", calibration=given.calibration)
    contenders = {"nano, FP32": streamed(load()), "nano, INT8": streamed(load(int8))}
    files = yolo_files("yolo26n", given.work, frames[:8])
    for runtime, network in peer_networks(files, given.threads):
        contenders[f"YOLO26n, {runtime}, one instance"] = one_by_one(network)
    for instances in zip(*(peer_networks(files, 1) for _ in range(given.threads)), strict=True):
        contenders[f"YOLO26n, {instances[0][0]}, an instance a core"] = side_by_side([run for _, run in instances])
    from ultralytics import YOLO

    theirs = partial(YOLO(files["FP32"], task="detect").predict, imgsz=(384, 640), verbose=False)
    contenders["--detector with the FP32 file"] = streamed(load(detector=files["FP32"], size=None))
    contenders["Ultralytics with the FP32 file"] = lambda frames: [theirs(frame) for frame in frames]
    return contenders


def whole_job(given, frames):
    """Commands on a minute of video, start-up included."""
    work, video = given.work.absolute(), given.work.absolute() / "minute.mp4"
    if not video.exists():
        convert = "-t 60 -an -vf scale=1920:1080,setpts=N/30/TB -r 30 -preset veryfast -b:v 10M".split()
        subprocess.run(["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", given.video, *convert, video], check=True)
    if not (export := work / "yolo26n_int8_openvino_model").exists():
        import nncf
        import openvino

        export.mkdir()
        graph = openvino.Core().read_model(source := yolo_files("yolo26n", work, frames[:8])["FP32"])
        openvino.save_model(nncf.quantize(graph, nncf.Dataset(frames[:8], letterbox)), export / "yolo26n.xml")
        about = {entry.key: entry.value for entry in onnx.load(source).metadata_props}
        (export / "metadata.yaml").write_text(yaml.safe_dump(about))
    # Ultralytics' own command, with OpenVINO's reports to its maker turned off.
    yolo = "import sys; sys.modules['openvino_telemetry'] = None; from ultralytics.cfg import entrypoint; entrypoint()"
    theirs = ["-c", yolo, "track", f"source={video}", "imgsz=384,640", f"project={work}", "exist_ok", "save_txt=True"]
    ours = ["-m", "luieo_edge", "run", video, "--size", str(SIZE), "--force", "--detections", work / "d.jsonl"]
    print("| Command | Seconds |\n|---|---|")
    timed("luieo run, to tracks", *ours)
    timed("luieo run in INT8, to tracks", *ours, "--model", work / "nano-int8.onnx")
    timed("luieo run, to video and tracks", *ours, "--out", work / "usual.mp4")
    timed(f"luieo run --crf {FINE}, to video and tracks", *ours, "--out", work / "fine.mp4", "--crf", str(FINE))
    exports = (export, work / "yolo26n-int8.onnx")
    fastest = min(exports, key=lambda path: timed(f"yolo track, {path.name}", *theirs, f"model={path}", "save=False"))
    timed(f"yolo track, {fastest.name}, to video", *theirs, f"model={fastest}", "save=True")
    drawn = [result.annotated for result in islice(luieo_edge.load(size=SIZE).stream(video), 90)]
    # Enhanced frames are harder to encode than raw ones, so the peer's kind of file is written again from ours.
    written = next(work.glob("track/minute.*"))
    fourcc, again = int(cv2.VideoCapture(written).get(cv2.CAP_PROP_FOURCC)), written.with_stem("again")
    writer = cv2.VideoWriter(again, fourcc, 30, FRAME)
    for pixels in drawn:
        writer.write(pixels)
    writer.release()
    for timed_file, scored in ((work / "usual.mp4",) * 2, (work / "fine.mp4",) * 2, (written, again)):
        print(f"{timed_file.name}: {timed_file.stat().st_size / 1e6:.0f} MB, {decibels(scored, drawn):.1f} dB")


def timed(name, *words):
    began = time.perf_counter()
    subprocess.run([sys.executable, *words], check=True, capture_output=True)
    print(f"| {name} | {(seconds := time.perf_counter() - began):.1f} |", flush=True)
    return seconds


def decibels(video, meant):
    """The PSNR of a written video's first frames, against those that went to its encoder."""
    exact = f"-frames:v {len(meant)} -sws_flags accurate_rnd+full_chroma_int -pix_fmt bgr24 -f rawvideo -".split()
    pixels = subprocess.run(["ffmpeg", "-v", "error", "-i", video, *exact], check=True, capture_output=True).stdout
    return np.mean(list(map(cv2.PSNR, np.frombuffer(pixels, np.uint8).reshape(-1, *meant[0].shape), meant)))


def on_gpu():
    """Both as one FP16 CUDA graph, from a host frame to a host result."""
    network = yolo("yolo26n").model.fuse().eval().to("cuda", memory_format=torch.channels_last)

    @torch.no_grad()
    @torch.autocast("cuda", torch.float16, cache_enabled=False)
    def whole(frame):
        small = torch.nn.functional.interpolate(frame.permute(0, 3, 1, 2).half(), (360, 640), mode="bilinear")
        return {"boxes": network(torch.nn.functional.pad(small.flip(1) / 255, (0, 0, 12, 12), value=0.45))[0]}

    runner = Replayed(whole, torch.device("cuda"))
    return {
        "nano, PyTorch FP16": streamed(luieo_edge.load(backend="torch", device="cuda", size=SIZE)),
        "YOLO26n, PyTorch FP16": lambda frames: [runner.submit({"frame": frame[None]})() for frame in frames],
    }


def race(contenders, frames, rounds):
    """Median frames a second, over alternating rounds."""
    rates = defaultdict(list)
    for _ in range(rounds):
        for name, run in contenders.items():
            time.sleep(0.03)  # Lets the last runtime's threads stop spinning.
            run(frames[:2])
            began = time.perf_counter()
            run(frames)
            rates[name].append(len(frames) / (time.perf_counter() - began))
    return {name: np.median(values) for name, values in rates.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--calibration", type=Path, help="A set or video, for our INT8.")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--whole-job", action="store_true", help="Time whole commands, after a run without this.")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    pictures = [cv2.resize(frame.pixels, FRAME) for frame in islice(VideoFile(given.video).read(), 60)]
    if given.whole_job:
        sys.exit(whole_job(given, pictures))
    print("| Contender | FPS |\n|---|---|")
    for contender, rate in race(
        on_cpu(given, pictures) if given.device == "cpu" else on_gpu(), pictures, given.rounds
    ).items():
        print(f"| {contender} | {rate:.1f} |")
