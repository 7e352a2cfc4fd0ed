"""Live sources and recordings, with real senders and receivers on loopback."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from luieo_edge import Stream
from luieo_edge.app.status import Status
from luieo_edge.core.addresses import redact, with_quoted_password
from luieo_edge.io.sources import feeds
from luieo_edge.io.sources.choose import open_source
from support import needs, read_lines, wait_for
from support.media import ffmpeg, frame_times, pattern, probe
from support.streams import (
    X264,
    child,
    ffmpeg_sender,
    free_port,
    get,
    gst_pattern,
    gstreamer_sender,
    live_run,
    rtsp_server,
)

pytestmark = [needs("ffmpeg"), needs("gst-launch-1.0")]
RECORD = "--out dive.mp4 --detections d.jsonl --detections d.json --detections d.csv --detections d.mcap".split()


def has_rtsp_server():
    check = "import gi; gi.require_version('GstRtspServer', '1.0')"
    return os.path.exists("/usr/bin/python3") and not subprocess.call(["/usr/bin/python3", "-I", "-c", check])


@pytest.mark.parametrize("sender", [ffmpeg_sender, gstreamer_sender, rtsp_server])
def test_a_pause_and_a_restart_at_another_size(sender):
    if sender is rtsp_server and not has_rtsp_server():
        pytest.skip("needs GStreamer's RTSP server")
    port = free_port(socket.SOCK_STREAM if sender is rtsp_server else socket.SOCK_DGRAM)
    address = f"rtsp://pilot:s3cret@127.0.0.1:{port}/video" if sender is rtsp_server else f"udp://127.0.0.1:{port}"
    with live_run(address, *RECORD) as run:
        with sender(port) as process:
            run.wait_for_frames(15)
            process.send_signal(signal.SIGSTOP)
            stalled = wait_for(lambda: (health := run.health())["state"] == "stalled" and health)
            time.sleep(1)
            assert run.health()["frames"] == stalled["frames"] and get(run.url + "health")[0] == 503
            process.send_signal(signal.SIGCONT)
            run.wait_for_frames(15)
        with sender(port, "480x270"):
            wait_for(lambda: json.loads(get(run.url + "detections")[1])["width"] == 480)
            run.wait_for_frames(10)
            pages = b"".join(get(run.url + name)[1] for name in ("health", "detections", "state"))
            assert run.stop(signal.SIGTERM) == 0
    assert "Stalled" in run.log() and "dropped; latency p50" in run.log() and "tracks: " in run.log()
    lines, segments = read_lines("d.jsonl"), sorted(Path().glob("dive-*.mp4"))
    assert (np.diff([line["time"] for line in lines]) > 0).all()
    assert sum(len(frame_times(path)) for path in segments) == len(lines)
    assert [probe(path)["streams"][0]["width"] for path in (segments[0], segments[-1])] == [320, 480]
    assert b"s3cret" not in pages + b"".join(path.read_bytes() for path in Path().glob("*.*"))


def test_a_slow_model_gets_fresh_frames_and_drops_are_counted(pipeline):
    port, taken = free_port(), []
    with closing(open_source(f"udp://127.0.0.1:{port}")) as source, ffmpeg_sender(port):
        status = Status(source.info, Stream(pipeline))
        for result in islice(status.stream.results(source.frames()), 12):
            status.note(result)
            taken.append(result.frame.index)
            time.sleep(0.2)
    assert taken[-1] > 3 * len(taken) and status.health()["dropped"] >= taken[-1] + 1 - len(taken)


@pytest.mark.parametrize(
    ("name", "ending"), [("dive.mp4", signal.SIGKILL), ("dive.mkv", signal.SIGKILL), ("dive.mp4", signal.SIGINT)]
)
def test_a_recording_survives_its_end(name, ending):
    port = free_port()
    with live_run(f"udp://127.0.0.1:{port}", "--out", name, *RECORD[2:]) as run, ffmpeg_sender(port):
        run.wait_for_frames(110)
        seen = run.health()["frames"]
        assert run.stop(ending) == (0 if ending == signal.SIGINT else -signal.SIGKILL)
    kept = [len(frame_times(name.replace(".", "-0001."))), len(read_lines("d.jsonl"))]
    kept.append(len(json.loads(Path("d.json").read_bytes())["images"]))
    assert min(kept) >= seen - (0 if ending == signal.SIGINT else 60)


@pytest.mark.parametrize("limit", ["cap", "disk"])
def test_a_full_disk_stops_the_recording_and_not_the_view(limit):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    Path("dive-0001.mp4").write_bytes(b"an earlier dive")
    port, cap = free_port(), 0.0003 if limit == "cap" else 1
    options = {"preexec_fn": small_disk} if limit == "disk" else {}
    with live_run(f"udp://127.0.0.1:{port}", "--out", "dive.mp4", "--max-disk", cap, **options) as run:
        with ffmpeg_sender(port):
            wait_for(lambda: run.health()["recording_stopped"])
            run.wait_for_frames(10)
        assert run.stop(signal.SIGTERM) == 1
    assert "Traceback" not in run.log() and Path("dive-0001.mp4").read_bytes() == b"an earlier dive"
    assert len(frame_times("dive-0002.mp4")) >= 15


def test_the_view_starts_though_the_cap_is_already_reached():
    Path("old.mcap").write_bytes(bytes(2000))
    with live_run(f"gst:{gst_pattern()}", "--detections", "{time}.mcap", "--max-disk", 1e-6) as run:
        run.wait_for_frames(10)
        assert "--max-disk" in run.health()["recording_stopped"]
    assert [path.name for path in Path().glob("*.mcap")] == ["old.mcap"]


def test_a_usage_error_hides_the_password(luieo):
    outcome = luieo.attempt("doctor", "rtsp://admin:s3cret@127.0.0.1/live")
    assert outcome.status == 2 and "***@127.0.0.1" in outcome.err and "s3cret" not in outcome.err


def test_segments_are_cut_by_time():
    port = free_port()
    with live_run(f"udp://127.0.0.1:{port}", "--out", "dive.mp4", "--segment-seconds", 1) as run, ffmpeg_sender(port):
        wait_for(Path("dive-0003.mp4").exists)
        run.stop(signal.SIGTERM)
    assert 0.5 < frame_times("dive-0002.mp4")[-1] < 1


def test_crf_reaches_the_recording_and_the_ground_station(monkeypatch):
    monkeypatch.setenv("LUIEO_CODECS", "cpu")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as station:
        station.bind(("127.0.0.1", 0))
        station.settimeout(30)
        outputs = "--out", "dive.mp4", "--out", f"udp://127.0.0.1:{station.getsockname()[1]}"
        with live_run(f"gst:{gst_pattern()}", *outputs, "--crf", 33) as run:
            sent = b"".join(station.recv(2000) for _ in range(10))
            run.wait_for_frames(5)
            run.stop(signal.SIGTERM)
    # x264 writes its settings into the first frame.
    assert b"crf=33.0" in sent and b"crf=33.0" in Path("dive-0001.mp4").read_bytes()


def test_a_taken_port_suggests_a_second_endpoint(luieo):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as pilot:
        pilot.bind(("127.0.0.1", 0))
        assert "second endpoint" in luieo.refuses("run", f"udp://127.0.0.1:{pilot.getsockname()[1]}")


def test_a_ground_station_that_joins_late_gets_our_rtp():
    port = free_port()
    caps = "application/x-rtp,media=video,encoding-name=H264,payload=96,clock-rate=90000"
    receiver = (
        f"gst-launch-1.0 -q udpsrc address=127.0.0.1 port={port} caps={caps} ! rtph264depay ! h264parse ! "
        "avdec_h264 ! jpegenc ! multifilesink location=got%03d.jpg"
    )
    with live_run(f"gst:{gst_pattern()}", "--out", f"udp://127.0.0.1:{port}") as run:
        run.wait_for_frames(10)
        with child(receiver):
            wait_for(Path("got005.jpg").exists)
    picture = cv2.imread("got004.jpg")
    assert picture.shape == (240, 320, 3) and picture.std() > 30


def test_a_bad_gstreamer_pipeline_is_refused(luieo):
    assert "nosuchelement" in luieo.refuses("run", "gst:nosuchelement ! appsink", "--detections", "d.jsonl")


def test_a_jetson_camera_address_becomes_a_pipeline():
    pipeline = feeds.csi_pipeline("csi://1?fps=60")
    assert pipeline.startswith("nvarguscamerasrc sensor-id=1") and "width=1280,height=720,framerate=60/1" in pipeline


def test_a_camera_is_opened_again_when_it_goes_away(monkeypatch):
    ffmpeg(f"{pattern(seconds=0.1)} camera.avi")
    opened, real = [], cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: opened.append(number) or real("camera.avi"))
    with closing(open_source(0)) as source:
        assert {frame.size for frame in islice(source.frames(), 8)} == {(160, 120)}
    assert opened[:3] == [0, 0, 0]


def test_systemd_hears_from_us_while_there_is_no_signal(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("notify")
        systemd.settimeout(20)
        with live_run(f"udp://127.0.0.1:{free_port()}", env=os.environ | {"NOTIFY_SOCKET": "notify"}):
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://admin:s3cret@camera/live",
        "rtsp://admin:a@s3cret/x@camera/live",
        "admin:s3cret@camera/live",
        "rtsp://admin:my s3cret@camera/live",
        "rtsp:/admin:s3cret@camera/live",
        "rtspsrc location=rtsp://camera user-pw = s3cret ! decodebin",
        "http://camera/video?loginuse=a&loginpas=s3cret",
        "http://camera/video?k=a&s3cret",
        "rtsp://admin:a#s3cret@camera/live",
        "http://camera/video?user=a&password=s3cret",
        'rtspsrc location=rtsp://camera user-pw="a s3cret" ! decodebin',
    ],
)
def test_passwords_are_hidden(text):
    assert "s3cret" not in redact(text) and "camera" in redact(text)


def test_a_password_may_hold_what_ends_a_host():
    assert with_quoted_password("rtsp://a:b#c/d?@host/x") == "rtsp://a:b%23c%2Fd%3F@host/x"
    assert with_quoted_password("rtsp://10.0.0.1:554/a@b") == "rtsp://10.0.0.1:554/a@b"


def pictures(path):
    with av.open(str(path)) as file:
        return [picture.to_ndarray() for picture in file.decode(video=0)]


X265 = "-pix_fmt yuv420p -c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=10:open-gop=0"
RTP = "-rtpflags skip_rtcp -f rtp"


@pytest.mark.parametrize(
    ("scheme", "codec", "form", "name", "advice"),
    [
        ("udp", f"{X264} -g 10", RTP, "raw.mp4", None),
        ("udp", "-c:v libx264 -g 10 -bf 2", RTP, "raw.mkv", None),
        ("udp", X265, RTP, "raw.mp4", "udp265://127.0.0.1"),
        ("udp265", X265, RTP, "raw.mkv", None),
        ("udp265", f"{X264} -g 10", "-f mpegts", "raw.mp4", "mpegts://127.0.0.1"),
        ("udp", f"{X264} -g 10", "-f rtp_mpegts", "raw.mp4", None),
    ],
)
def test_the_raw_record_has_every_frame_and_each_detection_names_its_own(scheme, codec, form, name, advice):
    ffmpeg(f"{pattern(seconds=1.5)} {codec} sent.ts")
    port, flags = free_port(), f"--raw-out {name} --detections d.jsonl --segment-seconds 1 --size 2048".split()
    with live_run(f"{scheme}://127.0.0.1:{port}", *flags) as run:
        ffmpeg(f"-re -i sent.ts -c copy {form} udp://127.0.0.1:{port}?pkt_size=1328")
        wait_for(lambda: run.health()["state"] == "stalled")
        assert run.stop(signal.SIGHUP) == 0
    segments, sent = {path.name: pictures(path) for path in sorted(Path().glob("raw-*"))}, pictures("sent.ts")
    kept, lines = [picture for found in segments.values() for picture in found], read_lines("d.jsonl")
    # A sender of MPEG-TS in RTP keeps its last bytes back.
    whole = len(sent) - 2 * ("rtp_mpegts" in form)
    assert len(segments) == 2 and np.array_equal(kept[:whole], sent[:whole]) and 0 < len(lines) < len(sent)
    for line in lines:
        assert np.array_equal(segments[line["raw"]["file"]][line["raw"]["frame"]], kept[line["frame"]])
    assert advice in run.log() if advice else "Its address" not in run.log()


def test_an_uncompressed_source_has_a_raw_record_too():
    with live_run(f"gst:{gst_pattern()}", "--raw-out", "raw.mp4", "--detections", "d.jsonl") as run:
        run.wait_for_frames(20)
        run.stop(signal.SIGTERM)
    lines = read_lines("d.jsonl")
    assert all(line["raw"] == {"file": "raw-0001.mp4", "frame": line["frame"]} for line in lines)
    assert len(frame_times("raw-0001.mp4")) > lines[-1]["frame"]


def test_a_gstreamer_source_that_hangs_is_started_again(monkeypatch):
    monkeypatch.setattr(feeds, "SILENT_SECONDS", 0.3)
    with closing(open_source(f"gst:{gst_pattern()}")) as source:
        frames = source.frames()
        next(frames)
        (hung := source._feed._launcher._child).send_signal(signal.SIGSTOP)
        assert len(list(islice(frames, 20))) == 20 and hung.poll() is not None


def test_the_view_and_the_record_outlive_the_log():
    port, page = free_port(), free_port(socket.SOCK_STREAM)
    command = (
        f"{sys.executable} -m luieo_edge run udp://127.0.0.1:{port} --serve {page} --detections d.jsonl --size 128"
    )
    with child(command, stderr=subprocess.PIPE) as run:
        run.stderr.close()
        for count in (5, 25):  # The stall between them is logged.
            with ffmpeg_sender(port):
                wait_for(
                    lambda count=count: (
                        json.loads(get(f"http://127.0.0.1:{page}/health")[1] or "{}").get("frames", 0) > count
                    )
                )
            wait_for(lambda: get(f"http://127.0.0.1:{page}/health")[0] == 503)
        run.terminate()
        assert run.wait(30) == 0 and len(read_lines("d.jsonl")) > 25


def test_mavlink_says_where_and_hears_nothing_back():
    mavlink = pytest.importorskip("pymavlink.dialects.v20.ardupilotmega").MAVLink(None, srcSystem=1, srcComponent=1)
    message = mavlink.global_position_int_encode(0, -185_000_000, 1_472_500_000, 0, -12_500, 0, 0, 0, 27_000)
    port, flags = free_port(), ["--detections", "d.jsonl", "--mavlink"]
    with (
        live_run(f"gst:{gst_pattern()}", *flags, f"udp://127.0.0.1:{port}") as run,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as vehicle,
    ):
        run.wait_for_frames(2)
        vehicle.sendto(b"rubbish" + message.pack(mavlink), ("127.0.0.1", port))
        run.wait_for_frames(20)
        assert json.loads(get(run.url + "state")[1])["navigation"]["depth"] == 12.5
        run.stop(signal.SIGTERM)
        with pytest.raises(BlockingIOError):
            vehicle.recv(1, socket.MSG_DONTWAIT)
    first, *_, last = read_lines("d.jsonl")
    place = {"depth": 12.5, "heading": 270, "latitude": -18.5, "longitude": 147.25}
    assert "navigation" not in first and place.items() < last["navigation"].items()
    assert last["navigation"]["depth_age"] > 0.3
