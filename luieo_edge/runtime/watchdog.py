"""Telling systemd that the frame loop is alive."""

import os
import socket
import time
from contextlib import suppress


class Watchdog:
    """Does nothing outside a `Type=notify` unit."""

    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        self._fed = 0.0
        self._send(b"READY=1")

    def feed(self) -> None:
        """Called for each frame and while waiting for one, so a lost signal causes no restart."""
        if time.monotonic() - self._fed >= 1:
            self._fed = time.monotonic()
            self._send(b"WATCHDOG=1")

    def close(self) -> None:
        self._send(b"STOPPING=1")

    def _send(self, message: bytes) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                abstract = self._address.startswith("@")
                channel.sendto(message, socket.MSG_DONTWAIT, "\0" + self._address[1:] if abstract else self._address)
