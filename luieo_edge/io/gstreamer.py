"""The system's GStreamer as a child process, since OpenCV's wheels have none."""

import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event

import av

from luieo_edge.core.addresses import redact
from luieo_edge.core.errors import LuieoError

LAUNCH = "gst-launch-1.0"
START_SECONDS = 15  # A Jetson's camera service, or GStreamer's first look at its plugins, takes several.
QUICK_START = {"probesize": "32", "analyzeduration": "0"}
# GStreamer pads the rows of I420 at other sizes, which FFmpeg would read askew.
UNPADDED = "video/x-raw,format=I420,width=[8,32768,8],height=[2,32768,2];video/x-raw,format=YUY2"
ENDING = f"! videoconvert chroma-mode=none ! {UNPADDED} ! matroskamux streamable=true ! tcpclientsink host=127.0.0.1"


class Launcher:
    def __init__(self, words: list[str], paced: bool = True) -> None:
        """`words` are a pipeline that ends in raw video. If `paced`, each frame waits for its time."""
        self._command = [LAUNCH, "-q", *words, *ENDING.split(), f"sync={paced}"]
        self._child: subprocess.Popen[bytes] | None = None

    @contextmanager
    def video(
        self, closing: Event, silence: float | None, stdin: int = subprocess.DEVNULL
    ) -> Iterator[av.container.InputContainer]:
        """It is an `OSError` if no frame comes for `silence` seconds."""
        # A socket can time out on every system. NVIDIA's plugins print to standard output, so that is of no use.
        with tempfile.TemporaryFile("w+", errors="replace") as errors, socket.create_server(("127.0.0.1", 0)) as door:
            command = [*self._command, f"port={door.getsockname()[1]}"]
            # In a session of its own, so that Ctrl-C reaches us and not it.
            self._child = subprocess.Popen(
                command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=errors, start_new_session=True
            )
            try:
                with (
                    self._accept(door, closing) as link,
                    av.open(link.makefile("rb", 0), "r", "matroska", QUICK_START) as container,
                ):
                    link.settimeout(silence)
                    yield container
            except (av.FFmpegError, OSError) as error:
                self.stop()
                errors.seek(0)
                complaint = redact(errors.readline().strip())
                if "erroneous pipeline" in complaint:
                    cause = complaint.partition("pipeline: ")[2]
                    raise LuieoError(
                        f"GStreamer refuses the pipeline: {cause}. Mend it, or install that plugin."
                    ) from error
                raise OSError(complaint or "GStreamer gave no video") from error
            finally:
                self.stop()

    def _accept(self, door: socket.socket, closing: Event) -> socket.socket:
        door.settimeout(0.1)
        end = time.monotonic() + START_SECONDS
        while self._child and self._child.poll() is None and not closing.is_set() and time.monotonic() < end:
            with suppress(TimeoutError):
                link = door.accept()[0]
                link.settimeout(START_SECONDS)
                return link
        raise TimeoutError

    def stop(self) -> None:
        if self._child:
            self._child.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)  # Frees a camera.
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(1)
            self._child.kill()
            self._child.wait()
