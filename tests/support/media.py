"""Videos made and read by FFmpeg's own programs."""

import json
import shlex
import subprocess

import numpy as np


def ffmpeg(arguments):
    return subprocess.run(["ffmpeg", "-v", "error", *shlex.split(arguments)], check=True, capture_output=True).stdout


def pattern(size="160x120", rate="30", seconds=1):
    return f"-f lavfi -i testsrc2=size={size}:rate={rate}:duration={seconds}"


def probe(path, *arguments):
    command = ["ffprobe", "-v", "error", "-of", "json", *(arguments or ("-show_streams", "-show_format")), str(path)]
    return json.loads(subprocess.run(command, check=True, capture_output=True, errors="replace").stdout)


def frame_times(path):
    found = probe(path, "-select_streams", "v", "-show_entries", "frame=best_effort_timestamp_time")
    return np.array([float(frame["best_effort_timestamp_time"]) for frame in found["frames"]])


def first_picture(path, width, height):
    raw = ffmpeg(f"-i {path} -frames:v 1 -sws_flags accurate_rnd+full_chroma_int -f rawvideo -pix_fmt bgr24 -")
    return np.frombuffer(raw, np.uint8).reshape(height, width, 3)
