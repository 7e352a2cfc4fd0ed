"""720p at 30 FPS over RTP on loopback, recorded and watched, with the sender restarting.

    python benchmarks/live.py VIDEO [--minutes 30] [--restarts 20]

Needs Linux and FFmpeg. The sender copies a prepared stream, so it takes almost no CPU.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
import zlib
from contextlib import suppress
from pathlib import Path

import av

FFMPEG = ["ffmpeg", "-v", "error", "-nostdin"]
RTP, PAGE = "udp://127.0.0.1:15602", "http://127.0.0.1:18080/"
SETTLING_SECONDS = 1


def get(name):
    try:
        return urllib.request.urlopen(PAGE + name, timeout=5).read()
    except urllib.error.HTTPError as error:
        return error.read()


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
    copy = f"-c copy -frames:v {frames} -rtpflags skip_rtcp -f rtp {RTP}?pkt_size=1400"
    with subprocess.Popen([*FFMPEG, "-re", "-stream_loop", "-1", "-i", clip, *copy.split()], stdout=subprocess.DEVNULL):
        while health()["frames"] == before and time.monotonic() < began + 10:
            time.sleep(0.01)
        back = time.monotonic() - began
        time.sleep(SETTLING_SECONDS)
        settled = health()["dropped"]
    resident = int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    time.sleep(1.5)
    return back, health()["dropped"] - settled, resident


def soak(video, minutes, restarts, folder):
    clip, frames = folder / "clip.ts", round(minutes * 60 * 30 / (restarts + 1))
    encode = "-t 10 -an -vf scale=1280:720,fps=30 -c:v libx264 -preset veryfast -tune zerolatency -g 30 -b:v 5M"
    subprocess.run([*FFMPEG, "-i", video, *encode.split(), clip], check=True)
    flags = f"run {RTP} --serve 18080 --raw-out dive.mp4 --detections dive.jsonl"
    with subprocess.Popen([sys.executable, "-m", "luieo_edge", *flags.split()], cwd=folder) as run:
        try:
            time.sleep(5)
            threading.Thread(target=watch, args=[received := [0]], daemon=True).start()
            back, dropped, resident = zip(*(leg(clip, frames, run.pid) for _ in range(restarts + 1)), strict=True)
            state = health()
            ticks = Path(f"/proc/{run.pid}/stat").read_text().split()[13:15]
        finally:
            run.terminate()
    raw = sorted(folder.glob("dive-*.mp4"))
    return {
        "in_the_raw_record": sum(packet.size > 0 for path in raw for packet in av.open(str(path)).demux()),
        "viewer_bytes_for_each_of_the_cameras": round(received[0] / sum(path.stat().st_size for path in raw), 2),
        "cores": round(sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") / minutes / 60, 2),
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
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(soak(given.video, given.minutes, given.restarts, Path(scratch))))
