"""Between FFmpeg's pictures and BGR arrays, with the right colour matrix each way."""

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from luieo_edge.images import Array, as_frame

BT709, UNSPECIFIED = 1, 2
HD_ROWS = 720


class Converter:
    """Holds FFmpeg's tables between frames. Use one for each stream."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def to_bgr(self, picture: av.VideoFrame) -> Array:
        """Upright H×W×3 uint8."""
        # Players take untagged HD video to be BT.709, unless it is a JPEG.
        if picture.colorspace == UNSPECIFIED and picture.height >= HD_ROWS and picture.color_range != ColorRange.JPEG:
            picture.colorspace = BT709
        pixels = self._reformatter.reformat(picture, format="bgr24", threads=1).to_ndarray()
        return as_frame(np.rot90(pixels, round(picture.rotation / 90)))

    def to_yuv(self, pixels: Array, like: av.VideoCodecContext) -> av.VideoFrame:
        """BT.709 in the size and layout of an encoder."""
        return self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(pixels, "bgr24"),
            like.width,
            like.height,
            like.pix_fmt,
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
