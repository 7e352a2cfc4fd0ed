"""Wall time and peak memory of whole commands, on small and large inputs.

    python benchmarks/scaling.py DATA WORK [stills video sets]

DATA holds uodd/ and video/reef_720p.mp4. Needs Linux and FFmpeg.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
from loopback import PORT, get


def timed(title, *arguments, until=None):
    """To the program's end, or for one that goes on serving, `until` that returns true."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while until and not until():
        if child.poll() is not None:
            sys.exit(f"{title} failed")
        time.sleep(0.05)
    if until:
        os.kill(child.pid, signal.SIGTERM)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = "failed" if status and not until else f"{time.perf_counter() - began:.2f}"
    print(f"| {title} | {seconds} | {usage.ru_maxrss * 1024 / 1e6:.0f} |", flush=True)


def luieo(title, command, until=None):
    timed(title, "-m", "luieo_edge", *command.split(), until=until)


def player_has(seconds):
    with suppress(OSError):
        state = json.loads(get("state"))
        return state["finished"] or len(state["dive"]["marks"]) >= seconds


def stills(data):
    pictures = sorted((data / "uodd/train").iterdir())
    for size in ((64, 64), (1920, 1080), (7680, 4320)):
        cv2.imwrite("one.jpg", cv2.resize(cv2.imread(str(pictures[0])), size))
        luieo("`run`, one {}×{} picture".format(*size), "run one.jpg --force")
    for count in (100, 1000):
        Path(f"{count}").mkdir(exist_ok=True)
        for number in range(len(os.listdir(f"{count}")), count):
            Path(f"{count}/{number}.jpg").symlink_to(pictures[number % len(pictures)])
        luieo(f"`run`, {count:,} pictures", f"run {count} --force")
        luieo(f"`survey`, {count:,} pictures", f"survey {count} --out survey{time.time()}")
    luieo("`run`, 1,000 pictures with 300 boxes each", "run 1000 --conf 0 --force")


def video(data):
    for seconds in (6, 60):
        loop = ["-stream_loop", "-1", "-i", data / "video/reef_720p.mp4", "-t", str(seconds), "-an", "-c", "copy"]
        subprocess.run(["ffmpeg", "-v", "error", "-y", *loop, f"{seconds}.mp4"], check=True)
        luieo(f"`run`, {seconds} s of 720p video", f"run {seconds}.mp4 --force")
        luieo(f"`survey`, {seconds} s of 720p video", f"survey {seconds}.mp4 --out survey{time.time()}")
        luieo(f"`pick`, {seconds} s of 720p video", f"pick {seconds}.mp4 --count 20 --out picked --force")
        for done, ready in (("first second", 1), ("whole", seconds + 1)):
            serve = f"run {seconds}.mp4 --serve {PORT}"
            luieo(f"The player's {done}, {seconds} s of 720p video", serve, partial(player_has, ready))
        call = f"import luieo_edge; luieo_edge.run('{seconds}.mp4', detections='d.jsonl', force=True)"
        timed(f"`luieo_edge.run` to tracks, {seconds} s of 720p video", "-c", call)
    luieo("`survey --workers 1`, 60 s of 720p video", f"survey 60.mp4 --workers 1 --out survey{time.time()}")


def sets(data):
    for times in (1, 10):
        root = Path(f"uodd{times}")
        (root / "annotations").mkdir(parents=True, exist_ok=True)
        for split in ("train", "val"):
            labels = json.loads((data / f"uodd/annotations/instances_{split}.json").read_bytes())
            for part, key in (("images", "id"), ("annotations", "image_id")):
                labels[part] = [row | {key: f"{row[key]}-{copy}"} for copy in range(times) for row in labels[part]]
            (root / f"annotations/instances_{split}.json").write_text(json.dumps(labels))
            (root / split).exists() or (root / split).symlink_to(data / "uodd" / split)
        luieo(f"`eval`, {times}× UODD", f"eval --boxes {root}")
        luieo(f"`export` in INT8, {times}× UODD", f"export --out m.onnx --precision int8 --calibration {root} --force")
        run = f"--from shipped --boxes {root} --epochs {0.2 / times} --out run{time.time()}"
        luieo(f"`train`, 32 steps, export and validation, {times}× UODD", f"train {run}")


if __name__ == "__main__":
    folder, work = (Path(name).resolve() for name in sys.argv[1:3])
    work.mkdir(parents=True, exist_ok=True)
    os.chdir(work)
    print("| Job | Seconds | Peak MB |\n|---|---|---|")
    for group in (stills, video, sets):
        if group.__name__ in (sys.argv[3:] or [group.__name__]):
            group(folder)
