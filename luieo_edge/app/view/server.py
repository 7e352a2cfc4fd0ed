"""The web server. It runs on its own thread, and only ever reads.

Every control on the page acts in that viewer's browser alone, so there is no setting for another
site, or another viewer, to change. A viewer asks for frames once it has the last ones, with
plain requests that pass any proxy, so nothing queues up behind a slow one.
"""

import asyncio
import ipaddress
import logging
import re
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.resources import files
from threading import Thread

from aiohttp import web

from luieo_edge.app.status import Status
from luieo_edge.app.view.broadcast import Broadcast
from luieo_edge.app.view.messages import Tally, pack
from luieo_edge.app.view.replay import Replay
from luieo_edge.core.drawing import PALETTE
from luieo_edge.core.errors import LuieoError, first_line
from luieo_edge.core.result import Result
from luieo_edge.core.version import __version__
from luieo_edge.io.sinks.lines import frame_record
from luieo_edge.io.sources.base import Source
from luieo_edge.io.sources.live import Live
from luieo_edge.io.sources.video import VideoFile

log = logging.getLogger(__name__)

WAIT_SECONDS = 0.5
HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self'; img-src data:; media-src 'self' blob:",
}
ASSETS = {
    "": ("page.html", "text/html"),
    **{
        f"{name}.js": (f"{name}.js", "text/javascript")
        for name in ("page", "screen", "painters", "media", "live", "player")
    },
    "page.css": ("page.css", "text/css"),
}
SERVICE = {
    "name": "LUIEO Edge",
    "description": "Clear underwater video, with boxes on what is in it.",
    "icon": "mdi-fish",
    "company": "luieo-edge",
    "version": __version__,
    "webpage": "",
    "api": "",
    "works_in_relative_paths": True,
}


class View:
    def __init__(self, address: str, status: Status, source: Source, boxes: bool) -> None:
        host, _, port = address.rpartition(":")
        self._host = host.strip("[]") or "127.0.0.1"
        if not port.isdecimal() or int(port) > 65_535:
            raise LuieoError(f"Cannot read --serve {address}. Write it as 8080, or 0.0.0.0:8080 for other computers.")
        try:
            family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
            listener = socket.create_server((self._host, int(port)), family=family)
        except OSError as error:
            cause = first_line(error).partition(" (")[0]
            raise LuieoError(f"Cannot serve on {self._host}:{port}: {cause}. Give --serve another port.") from error
        self.port: int = listener.getsockname()[1]
        self._status, self._boxes = status, boxes
        self._latest: Result | None = None
        self._tally, self._broadcast = Tally(), Broadcast(lambda: self._loop.call_soon_threadsafe(self._wake))
        self._replay = Replay(source) if isinstance(source, VideoFile) else None
        if isinstance(source, Live):
            source.taps.append(self._broadcast.tap)
        self._changed = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        app = web.Application(middlewares=[self._guard])
        app.router.add_get("/{path:.*}", self._route)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
        self._thread = Thread(target=self._loop.run_forever, name="view", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(listener), self._loop).result()
        log.info("The pilot's view is at http://%s:%d/", host or self._host, self.port)

    async def _start(self, listener: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    def show(self, result: Result) -> None:
        self._latest = result
        self._tally.note(result)
        (self._replay or self._broadcast).show(result)

    def linger(self) -> None:
        if self._replay and not self._status.stopped:
            self._replay.finish()
            log.info("The dive is ready to play. Press Ctrl-C when you have seen it")
            while not self._status.stopped:
                time.sleep(0.1)

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def close(self) -> None:
        self._broadcast.close()
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._replay:
            self._replay.close()

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        # A site that points its own name at this computer could otherwise watch the dive.
        if not _is_local_name(request.url.host or "") and request.url.host != self._host:
            raise web.HTTPForbidden(text="Open this page by the computer's IP address or its .local name.")
        response = await handler(request)
        response.headers.update(HEADERS)
        return response

    async def _route(self, request: web.Request) -> web.StreamResponse:
        """By the path's last part, so that a proxy may keep its prefix or strip it."""
        name = request.path.rpartition("/")[2]
        if name in ASSETS:
            file, kind = ASSETS[name]
            return web.Response(body=files(__package__).joinpath(file).read_bytes(), content_type=kind, charset="utf-8")
        number = int(text) if re.fullmatch("[0-9]{1,12}", text := request.query.get("n", "")) else None
        if name in self._broadcast.channels:
            return await self._frames(name, number)
        if name == "state":
            return web.json_response(self._state(number))
        if name == "piece" and self._replay and (piece := self._replay.piece(number or 0)):
            return web.Response(body=piece)
        if name == "video" and self._replay and self._replay.direct:
            return web.FileResponse(self._replay.direct, headers={"Content-Type": "video/mp4"})
        if name == "health":
            health = self._status.health()
            return web.json_response(health, status=200 if health["state"] == "live" else 503)
        if name == "detections":
            return web.json_response(_record(self._latest) if self._latest else {"detections": [], "age": None})
        if name == "register_service":
            return web.json_response(SERVICE)
        raise web.HTTPNotFound

    async def _frames(self, wanted: str, after: int | None) -> web.Response:
        """A message about the reply, and then those of the frames."""
        name, channel = self._broadcast.watch(wanted)
        after = after if name == wanted else None
        if not channel.since(after):
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._changed.wait(), WAIT_SECONDS)
        entries, now = channel.since(after), time.monotonic()
        about = {"channel": name, "passes": self._broadcast.passes, "first": entries[0].number if entries else None}
        about["ages"] = [round((now - entry.arrived) * 1000) for entry in entries]
        return web.Response(body=b"".join([pack(about), *(entry.message for entry in entries)]))

    def _state(self, known_seconds: int | None) -> dict[str, object]:
        """A viewer that names none of a dive's seconds has just come, and is also told what does not change."""
        health, pipeline, replay = self._status.health(), self._status.stream.pipeline, self._replay
        state = {key: health[key] for key in ("problem", "recording", "recording_stopped", "lost_packets")}
        state |= {"tally": self._tally.rows(), "navigation": self._latest and self._latest.frame.navigation}
        if replay:
            finished = replay.finished  # Read first, so that the marks are then all there.
            state["dive"] = {"marks": replay.marks[known_seconds or 0 :], "seconds": replay.seconds}
            state |= {"finished": finished, "direct": bool(replay.direct)}
        if known_seconds is None:
            colours = ["#{2:02x}{1:02x}{0:02x}".format(*colour) for colour in PALETTE]
            state["setup"] = {"classes": pipeline.classes, "colours": colours, "conf": pipeline.conf}
            state |= {"boxes": self._boxes, "source": health["source"]}
        return state


def _record(result: Result) -> dict[str, object]:
    return frame_record(result) | {"age": round(time.monotonic() - result.frame.arrived, 3)}


def _is_local_name(host: str) -> bool:
    """An IP address, or a name that no public DNS record can have."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) is not None
    return "." not in host or host.endswith((".local", ".localhost", ".internal", ".home.arpa"))
