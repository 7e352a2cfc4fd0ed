import struct
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from luieo_edge import LuieoError
from luieo_edge.core.stills import read_image, write_image
from support import levels_apart, read_lines
from support.sets import jpeg_with_orientation


def test_a_picture_gets_an_enhanced_copy_and_a_line(luieo, pipeline, frame):
    cv2.imwrite("dive.png", frame)
    luieo("run", "dive.png", "--no-boxes", "--device", "cpu")
    assert np.array_equal(cv2.imread("dive-enhanced.png"), pipeline(frame).image)
    (line,) = read_lines("dive-enhanced.jsonl")
    assert [found["label"] for found in line["detections"]] == pipeline(frame).labels
    luieo("run", "dive.png", "--out", "boxed.png", "--conf", 0.01)
    assert levels_apart(cv2.imread("boxed.png"), pipeline(frame).image) > 0.1


def test_a_messy_folder_is_done_but_for_its_bad_file(luieo, frames):
    good = ["a/x.jpg", "b/x.jpg", "LOUD.JPG", "récif à 5 m.png", "x.jpg", "x.png"]
    for name in good:
        write_image(Path("in", name), frames[0])
    Path("in/._x.jpg").write_bytes(b"\0\5\26\7")
    Path("in/broken.jpg").write_bytes(b"not a picture")
    assert "broken.jpg" in luieo.refuses("run", "in", "--out", "out", "--detections", "d.jsonl")
    assert sorted(path.relative_to("out").as_posix() for path in Path("out").rglob("*.*")) == sorted(good)
    assert sorted(line["file"] for line in read_lines("d.jsonl")) == sorted(good)


@pytest.mark.parametrize("turn", [1, 3, 6, 8])
@pytest.mark.parametrize("resumes", [12_000, None])
def test_a_jpeg_that_lost_bytes_is_not_passed_off_as_whole(luieo, frame, resumes, turn):
    whole = jpeg_with_orientation(frame, turn)
    Path("cut.jpg").write_bytes(whole[:9000] + (whole[resumes:] if resumes else b""))
    assert "cut.jpg is damaged" in luieo.refuses("run", "cut.jpg")


@pytest.mark.parametrize(("mode", "progressive"), [("RGB", False), ("RGB", True), ("L", False), ("CMYK", False)])
def test_a_jpeg_with_grey_borders_is_whole(frame, mode, progressive):
    bordered = np.pad(frame, ((32, 32), (0, 0), (0, 0)), constant_values=128)
    Image.fromarray(bordered).convert(mode).save("grey.jpg", progressive=progressive)
    assert read_image(Path("grey.jpg")).shape == bordered.shape


def test_nothing_is_overwritten_without_force_and_the_input_never(luieo, frame):
    write_image(Path("in/a.png"), frame)
    Path("old.png").write_bytes(b"precious")
    Path("link.png").symlink_to("in/a.png")
    assert "--force" in luieo.refuses("run", "in/a.png", "--detections", "d.jsonl", "--out", "old.png")
    assert Path("old.png").read_bytes() == b"precious" and not Path("d.jsonl").exists()
    for source, out in [("in/a.png", "in/a.png"), ("in/a.png", "link.png"), ("in", "in"), ("in/a.png", "in")]:
        assert "also an input" in luieo.refuses("run", source, "--out", out, "--force")
    assert np.array_equal(cv2.imread("in/a.png"), frame)
    luieo("run", "in/a.png", "--out", "old.png", "--force")
    assert cv2.imread("old.png").shape == frame.shape


def test_pictures_in_a_subfolder_are_inputs_too(luieo, frame):
    for name in ("in/a.png", "in/day2/a.png"):
        write_image(Path(name), frame)
    assert "also an input" in luieo.refuses("run", "in", "--out", "in/day2", "--force")


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_odd_files_do_not_stop_a_folder(luieo, frame):
    write_image(Path("in/caf\udce9.png"), frame)
    cv2.imwrite("in/grey.pgm", frame[..., 1])
    luieo("run", "in", "--out", "out", *(f"--detections=d.{kind}" for kind in ("mcap", "csv", "json", "jsonl")))
    assert len(list(Path("out").iterdir())) == 2


def test_an_orientation_tag_is_obeyed(luieo, pipeline, frame):
    Path("turned.jpg").write_bytes(jpeg_with_orientation(np.rot90(frame).copy(), 6))
    luieo("run", "turned.jpg", "--out", "out.png", "--no-boxes")
    upright = np.rot90(cv2.imread("turned.jpg", cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION), -1)
    assert levels_apart(upright, frame) < 3 and np.array_equal(cv2.imread("out.png"), pipeline(upright).image)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("form", ["grey", "alpha", "16-bit"])
def test_other_depths_give_the_plain_result(pipeline, frame, form, suffix):
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    given, plain = {
        "grey": (grey, cv2.merge([grey] * 3)),
        "alpha": (cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA), frame),
        "16-bit": (frame.astype(np.uint16) * 257, frame),
    }[form]
    cv2.imwrite(f"in{suffix}", given)
    assert np.array_equal(read_image(Path(f"in{suffix}")), plain)
    assert np.array_equal(pipeline(given).image, pipeline(plain).image)


def test_twelve_bits_in_sixteen_are_named(luieo, pipeline, frame):
    twelve = frame.astype(np.uint16) * 16
    twelve[5, 5] = twelve[:, 99] = 65_535  # A hot pixel, and a hot column.
    cv2.imwrite("in.png", twelve)
    assert "12 or 14 bits in 16" in luieo.refuses("run", "in.png")
    with pytest.raises(LuieoError, match="bits in 16"):
        pipeline(twelve)


@pytest.mark.parametrize("given", [None, "a.jpg", np.zeros((3, 40, 40)), np.zeros((0, 4, 3)), np.zeros((9, 9, 3))])
def test_what_is_not_a_frame_is_refused(pipeline, given):
    with pytest.raises(LuieoError, match="The frame"):
        pipeline(given)


@pytest.mark.parametrize("name", ["absent.mp4", "empty.mp4", "notes.txt", "empty.png", "folder"])
def test_unreadable_input_is_named(luieo, name):
    Path("folder").mkdir()
    for made, content in (("empty.mp4", ""), ("empty.png", ""), ("notes.txt", "dive at nine")):
        Path(made).write_text(content)
    assert name in luieo.refuses("run", name)
    assert not list(Path().glob("*enhanced*"))


def test_a_folder_does_not_take_its_own_results_as_input(luieo, frame):
    write_image(Path("a.png"), frame)
    for _ in range(2):
        luieo("run", ".", "--force")
    assert [line["file"] for line in read_lines(f"{Path.cwd().name}-enhanced.jsonl")] == ["a.png"]


@pytest.mark.parametrize("out", ["out.jpg", "out.png", "out.tif", "out.webp", "out.avif"])
def test_time_position_and_colour_profile_are_kept(luieo, frame, out):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[274] = 6
    exif.get_ifd(0x8769)[0x9003] = "2024:04:07 07:19:54"
    exif.get_ifd(0x8825).update({1: "S", 2: (1.0, 30.0, 0.0), 3: "E", 4: (2.0, 0.0, 36.0)})
    Image.fromarray(frame[..., ::-1]).save("in.jpg", exif=exif, icc_profile=profile)
    luieo("run", "in.jpg", "--out", out, "--detections", "d.jsonl")
    luieo("run", out, "--out", "again.jpg")
    assert read_lines("d.jsonl")[0]["navigation"] == {"latitude": -1.5, "longitude": 2.01}
    for name in (out, "again.jpg"):
        with Image.open(name) as made:
            tags = made.getexif()
            assert made.size == frame.shape[:2] and tags.get(274, 1) == 1 and made.info["icc_profile"] == profile
            assert tags.get_ifd(0x8769)[0x9003] == "2024:04:07 07:19:54" and tags.get_ifd(0x8825)[2] == (1, 30, 0)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("out", ["out.tif", "out.png"])
def test_sixteen_bits_stay_sixteen(luieo, pipeline, frame, planar, out):
    tifffile, deep = pytest.importorskip("tifffile"), frame[..., ::-1].astype(np.uint16) * 257
    layout = {"planarconfig": "separate"} if planar else {}
    tifffile.imwrite("in.tif", deep.transpose(2, 0, 1) if planar else deep, photometric="rgb", **layout)
    assert np.array_equal(read_image(Path("in.tif")), frame)
    luieo("run", "in.tif", "--out", out, "--no-boxes")
    made = cv2.imread(out, cv2.IMREAD_UNCHANGED)
    assert made.dtype == np.uint16 and (made % 257).any() and levels_apart(made / 257, pipeline(frame).image) < 1


def test_a_tiled_heic_is_one_picture(luieo, frame):
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(frame[..., ::-1])).save("in.heic", tile_size=256)
    assert levels_apart(read_image(Path("in.heic")), frame) < 5
    luieo("run", "in.heic")
    assert cv2.imread("in-enhanced.jpg").shape == frame.shape


def test_a_huge_picture_is_refused_by_its_header(luieo):
    header = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0)
    start = b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header))
    Path("huge.png").write_bytes(start + b"\0\0\0\0IDAT")
    assert "over 16384 pixels" in luieo.refuses("run", "huge.png")


def test_lack_of_memory_is_not_called_damage(luieo, frame, monkeypatch):
    cv2.imwrite("in.png", frame)
    monkeypatch.setattr(cv2, "imdecode", lambda *_: bytes(2**60))
    assert "not enough memory to read in.png" in luieo.refuses("run", "in.png")


def test_classes_and_regions_are_left_out(luieo, pipeline, frame):
    cv2.imwrite("in.png", frame)

    def boxes(*flags):
        luieo("run", "in.png", "--detections", "d.jsonl", "--force", *flags)
        return read_lines("d.jsonl")[0]["detections"]

    everything = boxes()
    right = [found for found in everything if found["box"][0] + found["box"][2] > 640]
    assert 0 < len(right) < len(everything)
    assert boxes("--ignore", "0,0,320,360") == boxes("--ignore", "0,0,0.5,1") == right
    assert boxes("--classes", "Echinus,shark") == [f for f in everything if f["label"] in ("echinus", "shark")]
    assert "no class `crab`" in luieo.refuses("run", "in.png", "--classes", "crab")


def test_one_correction_gives_the_same_ground_the_same_colour(luieo, frame):
    lit = (frame * np.linspace(0.5, 1.3, 640)[:, None]).clip(0, 255).astype(np.uint8)
    write_image(Path("in/a.png"), lit[:, :400])
    write_image(Path("in/b.png"), lit[:, 240:])
    luieo("run", "in", "--out", "out", "--no-boxes", "--one-correction")
    first, second = cv2.imread("out/a.png")[:, 240:], cv2.imread("out/b.png")[:, :160]
    assert levels_apart(first, second) < 0.01 and levels_apart(first, lit[:, 240:400]) > 10


def test_links_and_earlier_results_are_not_read_twice(luieo, pipeline, frame):
    write_image(Path("card/a.png"), frame)
    Path("latest").symlink_to("card")
    luieo("run", "card")
    assert [result.frame.name for result in pipeline.stream(".")] == ["card/a.png"]


def test_odd_tags_are_read(pipeline, frame):
    exif, picture = Image.Exif(), Image.fromarray(frame)
    exif.get_ifd(0x8825).update({1: "N", 2: 12.5})
    picture.save("a.jpg", exif=exif)
    picture.save("b.jpg", xmp=b'<x tiff:Orientation="6"/>')
    first, second = (result.frame for result in pipeline.stream(["a.jpg", "b.jpg"]))
    assert first.navigation == {"latitude": 12.5} and second.size == frame.shape[:2]
