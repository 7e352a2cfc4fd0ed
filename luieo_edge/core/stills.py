"""Picture files, with what the camera wrote beside the pixels."""

import io
import logging
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps
from PIL.ExifTags import GPS, IFD, Base

from luieo_edge.core.errors import LuieoError, UnreadableError, first_line
from luieo_edge.core.extras import needs
from luieo_edge.core.files import write_bytes
from luieo_edge.core.folders import CAMERA_RAW
from luieo_edge.core.images import MAX_SIDE, Array, as_frame, check_sides

log = logging.getLogger(__name__)

HEIF = (".heic", ".heif", ".hif")
DEEP = (".png", ".tif", ".tiff", ".ppm", ".pgm")
"""The formats that hold 16 bits."""
WITH_METADATA = {".jpg": "JPEG", ".jpeg": "JPEG", ".jfif": "JPEG", ".jpe": "JPEG", ".webp": "WEBP", ".avif": "AVIF"}
# Tags that say how a TIFF file's own pixels are laid out, and so are not carried over.
LAYOUT_TAGS = {*range(254, 267), 273, 274, *range(277, 282), 284, *range(317, 348), *range(512, 533), 700, 34675}
MAX_JPEG_EXIF = 65_533

Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_SIDE**2)
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # Cameras' slightly wrong tags.


@dataclass(frozen=True)
class Still:
    path: Path
    deep: Array | None
    """The frame in 16 bits, if the file has them."""
    exif: bytes
    icc: bytes
    xmp: bytes

    def tags(self) -> Image.Exif:
        tags = Image.Exif()
        tags.load(self.exif)
        return tags

    def navigation(self) -> dict[str, float] | None:
        gps, found = self.tags().get_ifd(IFD.GPSInfo), {}
        for name, tag, negative in (("latitude", GPS.GPSLatitude, "S"), ("longitude", GPS.GPSLongitude, "W")):
            with suppress(KeyError, TypeError, ValueError):
                found[name] = sum(float(part) / 60**i for i, part in enumerate(np.ravel(gps[tag]))) * (
                    1 - 2 * (gps[tag - 1] == negative)
                )
        with suppress(KeyError, TypeError, ValueError):
            if gps[GPS.GPSAltitudeRef] in (1, b"\1"):  # Below sea level.
                found["depth"] = float(gps[GPS.GPSAltitude])
        with suppress(KeyError, TypeError, ValueError):
            found["depth"] = float(self.tags().get_ifd(IFD.Exif)[Base.WaterDepth])
        return {name: round(float(value), 7) for name, value in found.items() if np.isfinite(float(value))} or None


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Its header alone, which is checked before any memory is spent on pixels."""
    if path.suffix.lower() in CAMERA_RAW:
        raise LuieoError(f"{path} is a camera's raw file. Develop it to a 16-bit TIFF or a JPEG.")
    if path.suffix.lower() in HEIF:
        with needs("formats", f"Reading {path}"):
            import pi_heif
        pi_heif.register_heif_opener()
    try:
        with Image.open(path) as image:
            check_sides(image.size, path)
            yield image
    except Image.DecompressionBombError:
        check_sides((MAX_SIDE + 1,), path)
    except (MemoryError, cv2.error, OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "code", None) == cv2.Error.StsNoMem:
            raise LuieoError(f"There is not enough memory to read {path}. Free some, or scale it down.") from error
        if getattr(error, "errno", None) and getattr(error, "filename", None):
            raise UnreadableError(f"Cannot read {path}: {first_line(error)}. Check the path.") from error
        raise UnreadableError(f"{path} is damaged or not a picture. Copy it again.") from error


def decode(path: Path, flags: int) -> Array:
    """The pixels of a picture file, as OpenCV's `flags` ask for them."""
    with _opened(path) as image:
        return _pixels(path, image, flags)


def _pixels(path: Path, image: Image.Image, flags: int = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH) -> Array:
    only_xmp = image.format == "JPEG" and "exif" not in image.info and b"tiff:Orientation" in image.info.get("xmp", b"")
    if image.format in ("AVIF", "HEIF") or (only_xmp and flags & cv2.IMREAD_COLOR):  # OpenCV reads no XMP.
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))[..., ::-1]
    tags = getattr(image, "tag_v2", {})
    if tags.get(Base.PlanarConfiguration) == 2 and tags.get(Base.BitsPerSample, (8,))[:2] == (16, 16):
        with needs("formats", f"Reading {path}, which has a plane for each colour,"):
            import tifffile

            planes = [Image.fromarray(plane) for plane in tifffile.imread(path, key=0)[2::-1]]
        for plane in planes:
            plane.getexif()[Base.Orientation] = tags.get(Base.Orientation, 1)
        return np.dstack([np.asarray(ImageOps.exif_transpose(plane)) for plane in planes])
    if (pixels := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is None:
        np.empty((image.height, image.width, 6), np.uint8)  # OpenCV's decoders hide a lack of memory.
        raise ValueError
    if image.format in ("JPEG", "MPO") and (pixels[[0, 0, -1, -1], [0, -1, 0, -1]] == 128).reshape(4, -1).all(1).any():
        _require_whole_jpeg(path)
    return pixels


def _require_whole_jpeg(path: Path) -> None:
    """libjpeg fills in for lost bytes with mid-grey, down to a corner. FFmpeg, which is slower, refuses instead."""
    import av

    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode"}
    with suppress(av.FFmpegError):  # Any other error is of a layout that FFmpeg does not know.
        try:
            decoder.decode(av.Packet(path.read_bytes()))
        except av.InvalidDataError as error:
            raise ValueError from error


def read_image(path: Path) -> Array:
    """A picture file as an upright frame."""
    with _opened(path) as image:
        return as_frame(_pixels(path, image), path)


def picture_size(path: Path) -> tuple[int, int]:
    """Width and height as stored, from the header."""
    with _opened(path) as image:
        return image.size


def read_still(path: Path) -> tuple[Array, Still]:
    with _opened(path) as image:
        pixels = _pixels(path, image)
        if image.format != "MPO" and getattr(image, "is_animated", False):
            log.warning("%s holds several pictures, and only the first is done", path)
        exif = b""
        with suppress(Exception):  # Tags too damaged to read are no reason to lose the picture.
            # Pillow would decode a whole PNG file to look for tags after its pixels.
            tags = image.getexif() if image.format != "PNG" else Image.Image.getexif(image)
            for tag in LAYOUT_TAGS & set(tags):
                del tags[tag]
            exif = tags.tobytes() if tags else b""
        icc = image.info.get("icc_profile") or b""
        xmp = re.sub(rb'(tiff:Orientation(?:="|>))\d', rb"\g<1>1", bytes(image.info.get("xmp") or b""))
        deep = pixels if pixels.dtype == np.uint16 else None
        return as_frame(pixels, path), Still(path, deep, exif, icc if icc[16:20] == b"RGB " else b"", xmp)


def readable(paths: list[Path]) -> Iterator[Array]:
    """The frames of those files that can be read, with a warning for each of the rest."""
    for path in paths:
        try:
            yield read_image(path)
        except LuieoError as error:
            log.warning("%s", error)


def encode(pixels: Array, suffix: str, still: Still | None = None) -> bytes:
    """`pixels` in the file format that `suffix` names, with the metadata of `still` if the format can hold it."""
    suffix = suffix.lower()
    exif, icc, xmp = (still.exif, still.icc, still.xmp) if still else (b"", b"", b"")
    if still and (exif or icc or xmp) and suffix in (".tif", ".tiff"):
        return _tiff(pixels, still)
    if (kind := WITH_METADATA.get(suffix)) and (exif or icc or xmp or suffix not in (".jpg", ".webp")):
        if still and len(exif) > MAX_JPEG_EXIF:
            (tags := still.tags()).get_ifd(IFD.Exif).pop(Base.MakerNote, None)
            exif = tags.tobytes()
        file, picture = io.BytesIO(), Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
        try:
            picture.save(file, kind, quality=95, lossless=True, exif=exif, icc_profile=icc, xmp=xmp)
        except ValueError as error:
            raise LuieoError(f"This picture cannot be stored as {suffix} ({first_line(error)}). Use .png.") from error
        return file.getvalue()
    done, content = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) if suffix == ".pgm" else pixels)
    if not done:
        raise LuieoError(f"This picture cannot be stored as {suffix}. Use .png or .jpg.")
    return _with_chunks(content.tobytes(), exif, icc, xmp) if suffix == ".png" else content.tobytes()


def _with_chunks(png: bytes, exif: bytes, icc: bytes, xmp: bytes) -> bytes:
    """Pillow writes no 16-bit colour, so its chunks go after the header of OpenCV's file."""
    from PIL.PngImagePlugin import putchunk

    chunks = io.BytesIO()
    for name, head, content in (
        (b"eXIf", b"", exif[6:]),
        (b"iCCP", b"ICC\0\0", icc and zlib.compress(icc)),
        (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0", xmp),
    ):
        if content:
            putchunk(chunks, name, head + content)
    return png[:33] + chunks.getvalue() + png[33:]


def _tiff(pixels: Array, still: Still) -> bytes:
    """An EXIF block is a TIFF file with no pixels. Pillow makes an offset of 0 point just past it."""
    tags, (height, width) = still.tags(), pixels.shape[:2]
    strip = zlib.compress(
        pixels[..., ::-1].astype(pixels.dtype.newbyteorder("<" if tags.endian == "<" else ">")).tobytes(), 1
    )
    tags.update({256: width, 257: height, 258: (8 * pixels.itemsize,) * 3, 259: 8, 262: 2, 273: 0, 277: 3})
    tags.update({278: height, 279: len(strip)} | {k: v for k, v in ((700, still.xmp), (34675, still.icc)) if v})
    return tags.tobytes()[6:] + strip


def write_image(path: Path, pixels: Array) -> None:
    write_bytes(path, encode(pixels, path.suffix))
