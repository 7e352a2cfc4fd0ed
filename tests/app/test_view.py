"""The pilot's page, in Chromium and Firefox."""

import base64
import json
import signal
import socket
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

import luieo_edge
from support import SHIPPED_ONNX, levels_apart, needs, wait_for
from support.firefox import Firefox
from support.media import ffmpeg
from support.streams import X264, child, ffmpeg_sender, free_port, get, live_run, prefix_proxy

pytestmark = needs("ffmpeg")
LOST = "getComputedStyle(document.getElementById('lost')).opacity === '1'"
SHOWN = "Number(document.getElementById('picture').dataset.frame ?? -1)"
PAINTED = f"JSON.stringify([{SHOWN}, document.getElementById('picture').toDataURL()])"
CHANNEL = (
    "performance.getEntriesByType('resource').map((r) => r.name.match(/(camera|h264|jpeg)[?]/)?.[1]).findLast(Boolean)"
)
ENCODED = 12  # Grey levels that compressing again may cost. The next frame is 30 away.
NO_MSE = "delete window.MediaSource"
HARDWARE = "WebGLRenderingContext.prototype.getParameter = () => 'A graphics card'"
NO_WEBGL = """const real = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind) { return kind === '2d' ? real.call(this, kind) : null }"""


def painted(page):
    """The number of the frame on the canvas, and its pixels."""
    number, address = json.loads(page.evaluate(PAINTED))
    return number, cv2.imdecode(np.frombuffer(base64.b64decode(address.partition(",")[2]), np.uint8), cv2.IMREAD_COLOR)


def clip(frame, name, codec=f"{X264} -g 10 -crf 16", seconds=3, filters=""):
    """A pan at 10 FPS, and what the pipeline makes of each of its frames."""
    # The synthetic water is so thick that its gain of 6 would magnify the rounding of any two decoders past 2 levels.
    cv2.imwrite("still.png", cv2.addWeighted(frame, 0.7, luieo_edge.load(device="cpu")(frame).image, 0.3, 0))
    ffmpeg(f"-loop 1 -framerate 10 -i still.png -t {seconds} -vf scroll=h=0.01{filters} {codec} {name}")
    return list(luieo_edge.load(size=256, device="cpu").stream(name))


def sender(port):
    return child(
        f"ffmpeg -v error -re -i dive.ts -c copy -rtpflags skip_rtcp -f rtp udp://127.0.0.1:{port}?pkt_size=1400"
    )


def assert_shows_the_results(page, results, levels=2):
    wait_for(lambda: page.evaluate(SHOWN) >= 5)
    number, pixels = painted(page)
    assert levels_apart(pixels, results[number].image) < levels < levels_apart(pixels, results[number - 1].image)


@pytest.mark.parametrize(
    ("script", "codec", "channel", "levels"),
    [
        (HARDWARE, f"{X264} -g 10", "camera", 2),
        (NO_WEBGL, f"{X264} -g 10", "camera", 2),
        ("", "-pix_fmt yuv444p -c:v libx264 -preset ultrafast -g 10 -crf 12", "h264", ENCODED),
        (NO_MSE, f"{X264} -g 10 -crf 12", "jpeg", ENCODED),
    ],
    ids=["shader", "no WebGL", "encoded once", "no MSE"],
)
def test_the_browser_makes_our_picture_within_the_bit_rate(page, frame, script, codec, channel, levels):
    results, port, sizes = clip(frame, "dive.ts", codec, seconds=5), free_port(), []
    page.add_init_script(script)
    page.on(
        "response", lambda reply: sizes.append(int(reply.headers["content-length"]) + 250 if "?" in reply.url else 0)
    )
    with live_run(f"udp://127.0.0.1:{port}", "--size", 256) as run, prefix_proxy(run.port) as url:
        page.goto(url)
        with sender(port) as sending:
            assert_shows_the_results(page, results, levels)
            assert page.evaluate(CHANNEL) == channel
            assert page.evaluate("!document.getElementById('picture').getContext('2d')") == (script == HARDWARE)
            sending.wait(30)
        page.wait_for_timeout(100)
    assert sum(sizes) < 1.5 * len(ffmpeg("-i dive.ts -c copy -f h264 -"))


def test_no_delay_is_left_by_a_hidden_tab_a_frozen_page_or_a_fast_camera_clock(page):
    port, asked = free_port(), []
    # A tenth fast: in ten seconds it gains what a poor clock does in three hours.
    source = f"-readrate 1.1 -f lavfi -i testsrc2=size=320x240:rate=30 {X264} -g 30 -rtpflags skip_rtcp"
    hide = "(value) => Object.defineProperty(document, 'hidden', { value, configurable: true })"
    page.on("request", lambda request: asked.append(request.url))

    def caught_up():
        return json.loads(get(run.url + "detections")[1])["frame"] - page.evaluate(SHOWN) < 10 and not page.evaluate(
            LOST
        )

    with (
        live_run(f"udp://127.0.0.1:{port}") as run,
        child(f"ffmpeg -v error {source} -f rtp udp://127.0.0.1:{port}?pkt_size=1200", stdout=subprocess.DEVNULL),
    ):
        page.goto(run.url)
        run.wait_for_frames(330)
        wait_for(caught_up)
        page.evaluate(hide, True)
        wait_for(lambda: page.evaluate(LOST))
        asked.clear()
        page.wait_for_timeout(1500)
        assert not [url for url in asked if "camera" in url]
        page.evaluate(hide, False)
        wait_for(caught_up)
        page.evaluate("for (const end = Date.now() + 2000; Date.now() < end; );")
        wait_for(caught_up)
        assert page.evaluate(CHANNEL) == "camera"


@needs("firefox-esr")
def test_firefox_shows_live_and_recorded_dives(frame):
    results, port = clip(frame, "dive.ts", seconds=8), free_port()
    ffmpeg("-i dive.ts -c copy dive.mp4")
    with Firefox() as page:
        with live_run(f"udp://127.0.0.1:{port}", "--size", 256) as run, prefix_proxy(run.port) as url:
            page.goto(url)
            with sender(port):
                assert_shows_the_results(page, results)
                assert page.evaluate(CHANNEL) == "camera"
        for name in ("dive.mp4", "dive.ts"):
            with live_run(name, "--size", 256) as run:
                page.goto(run.url)
                assert_shows_the_results(page, results)


@pytest.mark.parametrize("script", ["", HARDWARE], ids=["script", "shader"])
def test_controls_and_a_lost_signal(page, frame, script):
    page.add_init_script(script)
    model = onnx.load(SHIPPED_ONNX)
    model.metadata_props[0].value = model.metadata_props[0].value.replace('"echinus"', '"<img src=x>"')
    onnx.save(model, "named.onnx")
    clip(frame, "dive.ts", seconds=1, filters=",setsar=4/3")
    port, flags = free_port(), ("--model", "named.onnx", "--size", 384, "--detections", "d.jsonl")
    with live_run(f"udp://127.0.0.1:{port}", *flags) as run:
        page.goto(run.url)
        wait_for(lambda: page.evaluate(LOST) and "No signal" in page.locator("#alarm").text_content())
        assert not page.is_visible("#recording")
        with child(
            f"ffmpeg -v error -re -stream_loop -1 -i dive.ts -c copy -f mpegts udp://127.0.0.1:{port}?pkt_size=1316"
        ):
            wait_for(lambda: not page.evaluate(LOST) and page.is_visible("#recording"))
            wait_for(
                lambda: "<img src=x>: " in page.inner_text("#counts") and not page.locator("#alarm").text_content()
            )
        wait_for(
            lambda: page.evaluate(LOST) and "s old" in page.inner_text("#why") and not page.is_visible("#recording")
        )
        area, enhanced = page.locator("#picture").bounding_box(), painted(page)[1]
        assert area["width"] / area["height"] == pytest.approx(16 / 9 * 4 / 3, abs=0.01)
        page.fill("#strength", "0")
        raw = painted(page)[1]
        page.fill("#strength", "1")
        page.mouse.move(area["x"] + 10, area["y"] + 50)
        page.mouse.down()
        page.mouse.move(area["x"] + area["width"] * 0.75, area["y"] + 50)
        page.mouse.up()
        edge = round(0.75 * raw.shape[1])
        assert np.array_equal(painted(page)[1], np.hstack([enhanced[:, :edge], raw[:, edge:]]))
        assert levels_apart(enhanced, raw) > 10 and not page.locator("img").count()
        assert " 0 so far" not in page.inner_text("#counts")
        page.fill("#conf", "0.95")
        assert "<img src=x>: 0 in view, 0 so far" in page.inner_text("#counts")
        with page.expect_download(lambda file: "enhanced" in file.suggested_filename) as saved:
            page.press("#snapshot", "Enter")
        assert np.array_equal(cv2.imread(str(saved.value.path())), enhanced)
        page.uncheck("#boxes")
        page.press("#counts button:has-text('<img')", "Enter")
        page.set_viewport_size({"width": 400, "height": 300})
        page.reload()
        wait_for(lambda: page.locator("[aria-pressed=true]").count())
        assert [page.input_value(name) for name in ("#split", "#conf")] == ["0.75", "0.95"] and not page.is_checked(
            "#boxes"
        )
        assert page.locator("main").bounding_box()["height"] >= 225
        run.stop(signal.SIGKILL)
        wait_for(lambda: page.evaluate(LOST) and "No answer" in page.inner_text("#why"))


@pytest.mark.parametrize(
    ("name", "codec", "levels"), [("dive.mp4", "-pix_fmt yuv420p", 2), ("dive.avi", "-q:v 2", ENCODED)]
)
def test_a_late_viewer_can_play_pause_seek_and_replay(page, frame, name, codec, levels):
    results = clip(frame, name, codec)
    with live_run(name, "--size", 256, "--detections", "d.jsonl") as run:
        wait_for(lambda: "ready to play" in run.log() and Path("d.jsonl").exists())
        page.goto(run.url)
        began = time.monotonic()
        assert_shows_the_results(page, results, levels)
        wait_for(lambda: page.inner_text("#play") == "Replay")
        assert (
            time.monotonic() - began > 2.9 and not page.is_visible("#lost") and "in all" in page.inner_text("#counts")
        )
        page.click("#play")
        wait_for(lambda: page.evaluate(SHOWN) < 25)
        page.click("#play")
        wait_for(lambda: page.inner_text("#play") == "Play")
        page.fill("#seek", "2.05")
        wait_for(lambda: page.evaluate(SHOWN) == 20)
        assert levels_apart(painted(page)[1], results[20].image) < levels
        assert run.stop(signal.SIGINT) == 0


def test_the_page_works_in_another_pages_frame(page):
    port = free_port()
    with live_run(f"udp://127.0.0.1:{port}") as run, ffmpeg_sender(port):
        Path("cockpit.html").write_text(f'<iframe src="{run.url}" width="900" height="500"></iframe>')
        page.goto(Path("cockpit.html").absolute().as_uri())
        wait_for(lambda: " ms" in page.frame_locator("iframe").locator("#age").inner_text())


def test_the_server_only_reads_and_waits_for_no_viewer():
    port = free_port()
    with live_run(f"udp://127.0.0.1:{port}") as run, ffmpeg_sender(port):
        service = json.loads(get(run.url + "register_service")[1])
        assert set(service) >= {"name", "description", "icon", "company", "version", "webpage", "api"}
        assert "http://127.0.0.1:" in run.log() and get(run.url + "health", Host="elsewhere.example")[0] == 403
        with socket.create_connection(("127.0.0.1", run.port)) as poster:
            poster.sendall(b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 0\r\n\r\n")
            assert b" 405 " in poster.recv(100)
        with socket.create_connection(("127.0.0.1", run.port)) as never_reads:
            never_reads.sendall(b"GET /camera HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" * 500)
            run.wait_for_frames(60)
            assert run.stop(signal.SIGTERM) == 0
