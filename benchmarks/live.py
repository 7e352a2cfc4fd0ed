"""720p at 30 FPS over RTP on loopback, recorded and watched, with the sender restarting.

    python benchmarks/live.py VIDEO [--minutes 30] [--restarts 20] [--megabits 5]

Needs Linux and FFmpeg.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path

import av
from loopback import PORT, RTP, camera_clip, cpu_seconds, get, sender

SETTLING_SECONDS = 1


def health():
    return json.loads(get("health"))


def watch(received):
    """Asks for every frame, as the pilot's page does."""
    after = ""
    with suppress(OSError):
        while True:
            received[0] += len(body := get(f"camera?n={after}"))
            about = json.loads(zlib.decompress(body[8 : 8 + int.from_bytes(body[:4], "big")]))
            after = about["first"] + len(about["ages"]) - 1 if about["ages"] and about["channel"] == "camera" else after


def leg(clip, frames, pid):
    """Seconds from the sender's launch to a result, the frames dropped once it had settled, and the resident MB."""
    before, began = health()["frames"], time.monotonic()
    with sender(clip, "-frames:v", str(frames)):
        while health()["frames"] == before and time.monotonic() < began + 10:
            time.sleep(0.01)
        back = time.monotonic() - began
        time.sleep(SETTLING_SECONDS)
        settled = health()["dropped"]
    resident = int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    time.sleep(1.5)
    return back, health()["dropped"] - settled, resident


def soak(video, minutes, restarts, megabits, folder):
    clip, frames = camera_clip(video, folder, megabits), round(minutes * 60 * 30 / (restarts + 1))
    flags = f"run {RTP} --serve {PORT} --raw-out dive.mp4 --detections dive.jsonl"
    with subprocess.Popen([sys.executable, "-m", "luieo_edge", *flags.split()], cwd=folder) as run:
        try:
            time.sleep(5)
            threading.Thread(target=watch, args=[received := [0]], daemon=True).start()
            back, dropped, resident = zip(*(leg(clip, frames, run.pid) for _ in range(restarts + 1)), strict=True)
            state, used = health(), cpu_seconds(run.pid)
        finally:
            run.terminate()
    raw = sorted(folder.glob("dive-*.mp4"))
    return {
        "in_the_raw_record": sum(packet.size > 0 for path in raw for packet in av.open(str(path)).demux()),
        "viewer_bytes_for_each_of_the_cameras": round(received[0] / sum(path.stat().st_size for path in raw), 2),
        "cores": round(used / minutes / 60, 2),
        "sent": frames * (restarts + 1),
        **{key: state[key] for key in ("frames", "dropped", "lost_packets", "latency_ms")},
        "dropped_outside_restarts": sum(dropped),
        "slowest_return_seconds": round(max(back), 2),
        "resident_mb": [round(value) for value in resident],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--restarts", type=int, default=20)
    parser.add_argument("--megabits", type=float, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(soak(**vars(given), folder=Path(scratch))))
