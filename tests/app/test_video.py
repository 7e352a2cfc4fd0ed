import signal
import struct
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import cv2
import numpy as np
import pytest

from luieo_edge.io.sources.choose import sample_video
from support import levels_apart, needs, read_lines
from support.media import ffmpeg, first_picture, frame_times, pattern, probe
from support.streams import live_run

pytestmark = needs("ffmpeg")
RUN = "--out out.mp4 --detections out.jsonl --size 128".split()
TONE = "-f lavfi -i sine=duration=1"


def assert_same_times(source):
    given = frame_times(source)
    given -= given[0]
    assert frame_times("out.mp4") == pytest.approx(given, abs=1e-3)
    assert [line["time"] for line in read_lines("out.jsonl")] == pytest.approx(given, abs=1e-3)


def test_an_action_cameras_file_keeps_frames_and_sound(luieo):
    ffmpeg(f"{pattern(rate='30000/1001')} {TONE} -timecode 01:00:00:00 -pix_fmt yuv420p in.mp4")
    Path("in.mp4").write_bytes(Path("in.mp4").read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert [stream["codec_type"] for stream in probe("in.mp4")["streams"]] == ["video", "audio", "data"]
    luieo("run", "in.mp4", *RUN)
    assert_same_times("in.mp4")
    video, audio, timecode = probe("out.mp4")["streams"]
    assert timecode["tags"]["timecode"] == "01:00:00:00"
    assert (video["codec_name"], video["pix_fmt"], audio["codec_name"]) == ("h264", "yuv420p", "aac")
    assert video["duration"] == probe("in.mp4")["streams"][0]["duration"]
    assert ffmpeg("-i in.mp4 -map a -f s16le -t 0.9 -") == ffmpeg("-i out.mp4 -map a -f s16le -t 0.9 -")
    content = Path("out.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_a_variable_frame_rate_is_kept(luieo):
    ffmpeg(rf"{pattern(seconds=2)} -vf 'select=lt(n\,10)+not(mod(n\,7))' -fps_mode vfr in.mp4")
    luieo("run", "in.mp4", *RUN)
    assert np.ptp(np.diff(frame_times("in.mp4"))) > 0.1
    assert_same_times("in.mp4")


@pytest.mark.parametrize(
    ("name", "codecs"),
    [("in.avi", "-c:v mjpeg -c:a pcm_s16le"), ("in.mkv", "-c:a flac"), ("in.ts", ""), ("in.mov", "-c:a pcm_s24le")],
)
def test_other_containers_come_out_as_browsers_play_them(luieo, name, codecs):
    ffmpeg(f"{pattern()} {TONE} {codecs} {name}")
    luieo("run", name, *RUN)
    assert_same_times(name)
    audio = probe("out.mp4")["streams"][1]
    assert audio["codec_name"] == "aac" and float(audio["duration"]) == pytest.approx(1, abs=0.1)


def test_an_avi_with_reordered_frames_keeps_its_times(luieo):
    ffmpeg(f"{pattern(rate='10')} -c:v libx264 -bf 2 in.avi")
    luieo("run", "in.avi", *RUN)
    assert frame_times("out.mp4") == pytest.approx(np.arange(10) / 10)


def test_rotation_metadata_is_obeyed(luieo, pipeline):
    ffmpeg(f"{pattern(seconds=0.2)} flat.mp4")
    ffmpeg("-i flat.mp4 -c copy -metadata:s:v rotate=90 in.mp4")
    assert levels_apart(next(pipeline.stream("in.mp4")).frame.pixels, first_picture("in.mp4", 120, 160)) < 8
    luieo("run", "in.mp4", *RUN)
    video = probe("out.mp4")["streams"][0]
    assert (video["width"], video["height"]) == (120, 160) and "side_data_list" not in video


@pytest.mark.parametrize(("out", "video"), [("out.mp4", "out.mp4"), ("clear/", "clear/in.mkv")])
def test_a_lower_crf_is_closer_to_the_enhanced_frame(luieo, pipeline, frame, out, video, monkeypatch):
    monkeypatch.setenv("LUIEO_CODECS", "cpu")
    Path("card").mkdir()
    cv2.imwrite("in.png", frame)
    ffmpeg("-loop 1 -i in.png -frames:v 3 card/in.mkv")
    made, errors = next(pipeline.stream("card/in.mkv")).image, []
    for flags in (["--crf", 35], [], ["--crf", 10]):
        luieo("run", "card/in.mkv" if out == video else "card", "--out", out, "--no-boxes", "--force", *flags)
        errors.append(levels_apart(made, first_picture(video, 640, 360)))
    assert errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize("size", [(320, 180), (321, 181)])
def test_a_player_sees_the_colours_that_we_made(luieo, pipeline, frame, size):
    cv2.imwrite("in.png", cv2.resize(cv2.blur(frame, (9, 9)), size))
    ffmpeg("-loop 1 -i in.png -frames:v 5 in.mkv")
    luieo("run", "in.mkv", "--out", "out.mp4", "--no-boxes")
    made, seen = next(pipeline.stream("in.mkv")).image, first_picture("out.mp4", *np.add(size, size[0] % 2))
    seen = seen[: size[1], : size[0]]
    assert probe("out.mp4")["streams"][0]["pix_fmt"] == "yuv420p"
    assert np.abs(made.mean((0, 1)) - seen.mean((0, 1))).max() < 2 and levels_apart(made, seen) < 5


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.avi"])
def test_a_cut_file_gives_what_is_readable_and_an_error(luieo, name):
    ffmpeg(f"{pattern(seconds=2)} -movflags faststart {name}")
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: len(content) * 3 // 5])
    assert f"{name} is damaged or cut short" in luieo.refuses("run", name, *RUN)
    assert 10 < len(frame_times("out.mp4")) == len(read_lines("out.jsonl")) < 60


@pytest.mark.parametrize(
    "matrix", [(-1, 0, 0, 1), (1, 0, 0, -1), (-1, 0, 0, -1), (0, 1, -1, 0), (0, 1, 1, 0), (0, -1, -1, 0)]
)
def test_any_display_matrix_is_shown_as_ffmpeg_shows_it(pipeline, matrix):
    def packed(a, b, c, d):
        return struct.pack(">9i", *(value << 16 for value in (a, b, 0, c, d, 0, 0, 0)), 1 << 30)

    ffmpeg(f"{pattern(seconds=0.1)} in.mp4")
    head, _, tail = Path("in.mp4").read_bytes().rpartition(packed(1, 0, 0, 1))
    Path("in.mp4").write_bytes(head + packed(*matrix) + tail)
    pixels = next(pipeline.stream("in.mp4")).frame.pixels
    assert levels_apart(pixels, first_picture("in.mp4", *pixels.shape[1::-1])) < 8


def test_joined_clips_keep_their_sound(luieo):
    ffmpeg(f"{pattern()} {TONE} -c:a aac one.ts")
    Path("in.ts").write_bytes(Path("one.ts").read_bytes() * 2)
    luieo.attempt("run", "in.ts", *RUN)
    assert [float(track["duration"]) for track in probe("out.mp4")["streams"]] == pytest.approx([2, 2], abs=0.15)


def test_an_interrupted_run_says_so_and_spares_the_earlier_file():
    ffmpeg(f"{pattern(seconds=60)} -preset ultrafast in.mp4")
    Path("out.mp4").write_bytes(b"complete")
    with live_run("in.mp4", *RUN, "--force") as run:
        run.wait_for_frames(5)
        assert run.stop(signal.SIGINT) == 130
    assert Path("out.mp4").read_bytes() == b"complete" and not Path("out.jsonl").exists()
    assert len(frame_times("out.partial.mp4")) == len(read_lines("out.partial.jsonl"))


def test_a_file_drops_nothing_for_a_slow_reader(pipeline):
    ffmpeg(f"{pattern(seconds=0.4)} in.mp4")
    numbers = []
    for result in pipeline.stream("in.mp4"):
        time.sleep(0.06)
        numbers.append(result.frame.index)
    assert numbers == list(range(12))


def test_several_outputs_at_once(luieo):
    ffmpeg(f"{pattern(seconds=0.2)} {TONE} in.mp4")
    luieo("run", "in.mp4", "--out", "a.mkv", "--out", "b.mov", "--out", "frames")
    assert len(frame_times("a.mkv")) == len(frame_times("b.mov")) == len(list(Path("frames").iterdir())) == 6
    assert "--force" in luieo.refuses("run", "in.mp4", "--out", "frames")
    assert "also an input" in luieo.refuses("run", "in.mp4", "--out", "in.mp4", "--force")


@pytest.mark.parametrize("curve", ["arib-std-b67", "smpte2084", "bt2020-10"])
def test_hdr_and_wide_gamut_give_the_plain_picture(pipeline, frame, curve):
    cv2.imwrite("in.png", frame)
    convert = f"zscale=tin=bt709:pin=bt709:min=gbr:rin=pc:p=2020:m=2020_ncl:r=tv:t={curve.replace('bt2020-', '2020_')}"
    tags = f"-colorspace bt2020nc -color_primaries bt2020 -color_trc {curve}"
    ffmpeg(f"-i in.png -crf 4 -vf format=gbrp,{convert}:npl=203,format=yuv420p10le {tags} in.mp4")
    ffmpeg("-i in.mp4 -vf zscale=t=bt709:p=bt709:m=gbr:r=pc:npl=203,format=gbrp back.png")
    best = cv2.PSNR(cv2.imread("back.png"), frame)  # The file's halved colour planes cost this much.
    assert cv2.PSNR(next(pipeline.stream("in.mp4")).frame.pixels, frame) > best - 1 > 30


def test_interlaced_video_loses_its_combs_and_keeps_its_frames(luieo, pipeline):
    moving = "-f lavfi -i color=navy:s=160x120:r=50:d=0.4 -f lavfi -i color=white:s=30x120 -filter_complex"
    ffmpeg(f"{moving} overlay=x=n*6:shortest=1,interlace -flags +ilme+ildct -crf 4 in.mp4")
    frames = [result.frame.pixels.astype(int) for result in pipeline.stream("in.mp4")]
    assert max(np.abs(np.diff(pixels, axis=0)).mean() for pixels in frames) < 2
    luieo("run", "in.mp4", *RUN)
    assert_same_times("in.mp4")


def test_after_a_change_of_size_the_video_and_the_boxes_agree(luieo):
    Path("in.h264").write_bytes(
        b"".join(ffmpeg(f"{pattern(s, seconds=0.2)} -f h264 -") for s in ("160x120", "320x240"))
    )
    luieo("run", "in.h264", *RUN)
    assert [line["width"] for line in read_lines("out.jsonl")] == [probe("out.mp4")["streams"][0]["width"]] * 12


@pytest.mark.parametrize(("name", "out"), [("in.mkv", "out.mp4"), ("in.mp4", "out.mkv"), ("in.mp4", "out.mp4")])
def test_tags_and_telemetry_are_kept(luieo, name, out):
    Path("depth.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nDepth 12.5 m\n")
    tags = "-metadata creation_time=2024-04-07T07:19:54Z -metadata location=+12.5000-045.2500/"
    ffmpeg(f"{pattern()} -i depth.srt -c:s {'srt' if name == 'in.mkv' else 'mov_text'} {tags} {name}")
    luieo("run", name, "--out", out, "--detections", "d.jsonl", "--size", 128)
    kept = {key.lower(): value for key, value in probe(out)["format"]["tags"].items()}
    assert kept["creation_time"].startswith("2024-04-07T07:19:54") and kept["location"].startswith("+12.5000-045.25")
    assert b"00:00:01,000\nDepth 12.5 m" in ffmpeg(f"-i {out} -f srt -")
    assert read_lines("d.jsonl")[-1]["navigation"] == {"latitude": 12.5, "longitude": -45.25, "depth": 12.5}


def test_a_card_of_pictures_and_videos_is_all_done_or_named(luieo, frame):
    Path("card").mkdir()
    ffmpeg(f"{pattern(seconds=0.2)} card/GX01.MP4 card/b.avi")
    cv2.imwrite("card/a.jpg", frame)
    Path("card/a.jpg").rename("card/a.jfif")
    Path("card/notes.txt").write_text("dive at nine")
    assert "notes.txt" in luieo("run", "card").err
    assert sorted(path.name for path in Path("card-enhanced").iterdir()) == ["GX01.MP4", "a.jfif", "b.avi.mp4"]
    assert [line["file"] for line in read_lines("card-enhanced.jsonl")] == ["GX01.MP4"] * 6 + ["a.jfif"] + ["b.avi"] * 6
    Path("card/c.DNG").write_bytes(b"II*\0")
    assert "c.DNG is a camera's raw file" in luieo.refuses("run", "card", "--out", "again")
    assert len(frame_times("again/b.avi.mp4")) == 6
    luieo("run", "card/b.avi", "--size", 128, "card/a.jfif")
    assert Path("b-enhanced.mp4").exists() and Path("a-enhanced.jfif").exists()


def test_a_path_is_what_the_user_meant(luieo):
    ffmpeg(f"{pattern(seconds=0.2)} in.mp4")
    assert "20240612 does not exist" in luieo.refuses("run", "20240612")
    assert "cannot write x.mxf" in luieo.refuses("run", "in.mp4", "--out", "x.mxf")
    Path("frames").mkdir()
    for name in ("frame_000099.jpg", "mine.jpg"):
        Path("frames", name).write_bytes(b"old")
    luieo("run", "in.mp4", "--out", "frames", "--force")
    assert sorted(path.name for path in Path("frames").iterdir())[-2:] == ["frame_000005.jpg", "mine.jpg"]
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        ffmpeg("-i in.mp4 -c copy -movflags faststart web.mp4")
        address = f"http://127.0.0.1:{server.server_port}/web.mp4"
        assert "is a file" in luieo.refuses("run", address, "--detections", "d.jsonl")
        server.shutdown()


def test_sound_that_changes_its_layout_is_kept(luieo):
    Path("in.ts").write_bytes(b"".join(ffmpeg(f"{pattern()} {TONE} -c:a ac3 -ac {n} -f mpegts -") for n in (2, 1)))
    luieo.attempt("run", "in.ts", *RUN)
    assert [float(track["duration"]) for track in probe("out.mp4")["streams"]] == pytest.approx([2, 2], abs=0.15)


def test_a_hydrophones_sound_is_untouched_where_the_container_holds_it(luieo):
    ffmpeg(f"{pattern(seconds=0.2)} {TONE} -c:a pcm_s24le -ac 4 -ar 96000 in.mov")
    assert "reduced" in luieo("run", "in.mov", "--out", "a.mov", "--out", "a.mp4").err
    assert ffmpeg("-i a.mov -map a -f s24le -") == ffmpeg("-i in.mov -map a -f s24le -")


@pytest.mark.parametrize("name", ["in.mp4", "in.h264"])
def test_samples_come_from_all_through_a_video(name):
    ffmpeg(f"-f lavfi -i color=s=32x32:r=5:d=40 -vf geq=lum=16+N:cb=128:cr=128 -g 100 {name}")
    levels = [frame.mean() for frame in sample_video(Path(name), 10)]
    assert len(levels) == 10 and np.diff(levels).min() > 15 and levels[-1] > 190
