"""A Jetson's decoder, with GStreamer's software ones in its place. That proves our side of the pipe, not the device."""

import signal
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import pytest

from luieo_edge.io import decoding
from luieo_edge.io.pixels import Converter
from luieo_edge.io.sources.choose import open_source
from luieo_edge.io.units import Units
from support import levels_apart, needs
from support.media import ffmpeg

pytestmark = [needs("ffmpeg"), needs("gst-launch-1.0")]
H264 = "-c:v libx264 -preset ultrafast -g 10 -pix_fmt yuv420p"


@pytest.fixture
def jetson(monkeypatch):
    def pretend(element):
        monkeypatch.setattr(decoding, "JETSON_DECODER", element)
        decoding.jetson_decodes.cache_clear()

    monkeypatch.setattr(decoding, "JETSON_MARK", Path())
    yield pretend
    decoding.jetson_decodes.cache_clear()


def stream(codec, size="320x192"):
    """Its units, and the frames that FFmpeg makes of them."""
    ffmpeg(f"-y -f lavfi -i testsrc2=s={size}:r=30:d=1 -vf setsar=4/3 -colorspace bt709 {codec} clip.ts")
    with av.open("clip.ts") as file, av.open("clip.ts") as again:
        maker = Units.of(file.streams.video[0])
        units = [unit for packet in file.demux() for unit in maker.from_packet(packet)]
        return units, list(map(Converter().to_bgr, again.decode()))


@pytest.mark.parametrize(
    ("element", "codec"),
    [("avdec_h264", H264), ("avdec_h265", "-c:v libx265 -x265-params bframes=0:log-level=none -pix_fmt yuv420p")],
)
def test_each_frame_comes_back_at_once_with_its_number_colours_and_shape(jetson, monkeypatch, element, codec):
    jetson("avdec_h264 max-threads=1")
    monkeypatch.setattr(decoding, "FRAME_SECONDS", 5)
    with closing(decoding.LiveDecoder()) as decoder:
        jetson(f"{element} max-threads=1")
        for size in ("322x182", "640x360"):
            for unit, expected in zip(*stream(codec, size), strict=True):
                (picture,) = decoder.decode(unit)
                assert picture.pts == unit.number and levels_apart(Converter().to_bgr(picture), expected) < 0.1
            assert isinstance(decoder._codec, decoding.GStreamerDecoder) and decoder.aspect == Fraction(4, 3)


@pytest.mark.parametrize("element", ["nosuchelement", "avdec_h264 max-threads=1 ! videobalance hue=0.5"])
def test_a_decoder_that_is_missing_or_wrong_fails_its_trial(jetson, element):
    jetson(element)
    assert not decoding.jetson_decodes()


@pytest.mark.parametrize("codec", [f"{H264} -bf 2", f"{H264} -pix_fmt yuv422p", f"{H264} -flags +ildct"])
def test_other_kinds_of_stream_stay_on_the_cpu(jetson, codec):
    jetson("avdec_h264 max-threads=1")
    with closing(decoding.LiveDecoder()) as decoder:
        assert sum(len(list(decoder.decode(unit))) for unit in stream(codec)[0]) >= 28
        assert isinstance(decoder._codec, av.VideoCodecContext)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_the_cpu_takes_over_from_a_decoder_that_dies_or_hangs(jetson, fault):
    jetson("avdec_h264 max-threads=1")
    units, frames = stream(H264)
    with closing(decoding.LiveDecoder()) as decoder:
        assert list(decoder.decode(units[0]))
        (child := decoder._codec._launcher._child).send_signal(fault)
        pictures = {picture.pts: picture for unit in units[1:] for picture in decoder.decode(unit)}
        assert levels_apart(Converter().to_bgr(pictures[units[20].number]), frames[20]) == 0
        assert child.poll() is not None


@pytest.mark.parametrize("size", [(854, 480), (321, 241), (320, 241), (640, 360)])
def test_a_gstreamer_source_of_any_size_is_not_askew(size):
    pipeline = "gst:videotestsrc is-live=true pattern=smpte75 ! video/x-raw,format=I420,width={},height={}"
    with closing(open_source(pipeline.format(*size))) as source:
        pixels = next(source.frames()).pixels
    yellow = pixels[: size[1] // 2, size[0] // 6 : size[0] // 4]
    assert pixels.shape[1::-1] == size and abs(yellow - [0, 191, 191]).max() < 20
