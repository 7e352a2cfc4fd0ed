"""A camera and a page on loopback, for the benchmarks of live and served video. Needs Linux and FFmpeg."""

import os
import subprocess
import urllib.request
from pathlib import Path

FFMPEG = ["ffmpeg", "-v", "error", "-nostdin"]
RTP, PORT = "udp://127.0.0.1:15602", "18080"
PAGE = f"http://127.0.0.1:{PORT}/"


def camera_clip(video, folder, megabits):
    """Ten seconds of `video` as a vehicle's camera sends it: 720p at 30 FPS."""
    encode = "-t 10 -an -vf scale=1280:720,fps=30 -c:v libx264 -preset veryfast -tune zerolatency -g 30"
    clip = Path(folder, "clip.ts")
    subprocess.run([*FFMPEG, "-i", video, *encode.split(), "-b:v", f"{megabits}M", clip], check=True)
    return clip


def sender(clip, *limit):
    """It copies the prepared stream, so it takes almost no CPU."""
    copy = [*limit, *f"-c copy -rtpflags skip_rtcp -f rtp {RTP}?pkt_size=1400".split()]
    return subprocess.Popen([*FFMPEG, "-re", "-stream_loop", "-1", "-i", clip, *copy], stdout=subprocess.DEVNULL)


def get(name):
    try:
        return urllib.request.urlopen(PAGE + name, timeout=5).read()
    except urllib.error.HTTPError as error:
        return error.read()


def cpu_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")
