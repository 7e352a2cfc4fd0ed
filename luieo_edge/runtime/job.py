"""One run: a source, through a pipeline, into sinks."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice

from luieo_edge.progress import track
from luieo_edge.runtime.pipeline import Pipeline
from luieo_edge.runtime.sinks.choose import Outputs, plan_sinks
from luieo_edge.runtime.sinks.outlet import Outlet
from luieo_edge.runtime.sources.base import Source
from luieo_edge.runtime.status import Status
from luieo_edge.runtime.watchdog import Watchdog

log = logging.getLogger(__name__)


def run(pipeline: Pipeline, source: Source, outputs: Outputs, serve: str | None = None) -> Status:
    """Run until the source ends, or until Ctrl-C or SIGTERM. Every file is closed whole."""
    status, live = Status(source, pipeline), source.kind == "live"
    with ExitStack() as stack:
        stack.enter_context(closing(source))
        openers = plan_sinks(outputs, source, pipeline.spec)
        view = None
        if serve:
            from luieo_edge.runtime.view.server import View

            view = stack.enter_context(closing(View(serve, status, outputs.boxes)))
        stack.enter_context(_stopped_by_signals(source))
        stack.callback(_report, status)
        results = stack.enter_context(closing(pipeline.stream(source)))
        # Input that gives no result must not create or replace files. A live run opens its own at once.
        first = [] if live else list(islice(results, 1))
        for opener in openers:
            status.outlets.append(stack.enter_context(closing(Outlet(opener, live))))
        # Someone is watching, so a file plays at its own speed.
        paced = source.kind == "video" and (view or any(not o.sink.records for o in status.outlets))
        watchdog = stack.enter_context(closing(Watchdog()))
        source.while_waiting = watchdog.feed
        started = time.monotonic()
        for result in track(chain(first, results), "Running", source.count):
            status.note(result)
            if paced:
                time.sleep(max(0, started + (result.time or 0) - time.monotonic()))
            if view:
                view.show(result)
            for outlet in status.outlets:
                outlet.put(result)
                if outlet.error and not live:
                    source.stop()
            watchdog.feed()
    for outlet in status.outlets:
        if outlet.error:
            raise outlet.error
    return status


def _report(status: Status) -> None:
    if status.frames or status.source.kind == "live":
        log.info("%s", status.summary())
    if status.frames:
        for outlet in status.outlets:
            if outlet.sink.records and not outlet.error:
                log.info("Wrote %s", outlet.sink.name)


@contextmanager
def _stopped_by_signals(source: Source) -> Iterator[None]:
    """The first signal ends the run cleanly. A second is left to act as usual."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if on_main_thread}

    def stop(number: int, _: object) -> None:
        source.stop()
        signal.signal(number, before[signal.Signals(number)])

    for number in before:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
