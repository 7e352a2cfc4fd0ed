"""What one viewer in Chromium costs, and how old its picture is, with 720p at 30 FPS on loopback.

    python benchmarks/view.py VIDEO [--seconds 15]

Needs Linux, FFmpeg and Chromium. The age is the page's own figure: from a frame's first packet to now.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time

import numpy as np
from loopback import PAGE, PORT, RTP, camera_clip, cpu_seconds, sender
from playwright.sync_api import sync_playwright

MEGABITS = 5


def watch(page, pid, seconds):
    sizes, ages, rates = [], [], []
    page.goto(PAGE)
    page.wait_for_timeout(5000)
    page.on("response", lambda reply: sizes.append(int(reply.headers["content-length"])))
    began, used = time.monotonic(), cpu_seconds(pid)
    while (elapsed := time.monotonic() - began) < seconds:
        page.wait_for_timeout(500)
        age = re.search(r"([\d.]+) (m?s)", page.inner_text("#age"))
        ages.append(float(age[1]) * (1000 if age[2] == "s" else 1))
        rates.append(int(page.inner_text("#fps").split()[0]))
    print(f"{sum(sizes) * 8 / elapsed / 1e6:.1f} Mbit/s of {MEGABITS}, {(cpu_seconds(pid) - used) / elapsed:.2f} cores")
    print(
        f"{np.median(rates):.0f} FPS; age by thirds, ms:", [round(np.median(part)) for part in np.array_split(ages, 3)]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video")
    parser.add_argument("--seconds", type=float, default=15)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        clip = camera_clip(given.video, folder, MEGABITS)
        with (
            subprocess.Popen([sys.executable, "-m", "luieo_edge", "run", RTP, "--serve", PORT], cwd=folder) as run,
            sender(clip) as camera,
        ):
            try:
                quiet = ["--disable-background-networking", "--disable-component-update"]
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
                time.sleep(3)
                watch(browser.new_page(), run.pid, given.seconds)
            finally:
                run.terminate()
                camera.terminate()
