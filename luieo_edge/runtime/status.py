"""How a run is going, for the pilot's page and the closing summary."""

import time
from collections import Counter, deque
from dataclasses import dataclass, field

from luieo_edge.runtime.pipeline import Pipeline
from luieo_edge.runtime.result import Result
from luieo_edge.runtime.sinks.outlet import Outlet
from luieo_edge.runtime.sources.base import STALL_SECONDS, Source


@dataclass
class Status:
    source: Source
    pipeline: Pipeline
    outlets: list[Outlet] = field(default_factory=list)
    frames: int = 0
    boxes: Counter[str] = field(default_factory=Counter)
    tracks: dict[str, int] = field(default_factory=dict)
    _latencies: Counter[int] = field(default_factory=Counter)
    """Frames by whole milliseconds from arrival to result."""
    _recent: deque[float] = field(default_factory=lambda: deque(maxlen=30))
    _started: float = field(default_factory=time.monotonic)

    def note(self, result: Result) -> None:
        now = time.monotonic()
        self.frames += 1
        self.boxes.update(result.labels)
        self._latencies[round((now - result.frame.arrived) * 1000)] += 1
        self._recent.append(now)
        if self.pipeline.tracker:
            self.tracks = dict(self.pipeline.tracker.counts())

    def latency_ms(self, share: float) -> int | None:
        remaining = share * self.frames
        for milliseconds, count in sorted(dict(self._latencies).items()):
            remaining -= count
            if remaining <= 0:
                return milliseconds
        return None

    def health(self) -> dict[str, object]:
        recent = list(self._recent)
        age = time.monotonic() - recent[-1] if recent else None
        state = "waiting" if age is None else "stalled" if age > STALL_SECONDS else "live"
        flowing = state == "live" and recent[-1] > recent[0]
        return {
            "state": state,
            "source": self.source.name,
            "problem": self.source.problem,
            "backend": self.pipeline.backend.description,
            "frames": self.frames,
            "dropped": self.source.dropped,
            "fps": round((len(recent) - 1) / (recent[-1] - recent[0]), 1) if flowing else 0,
            "frame_age": None if age is None else round(age, 3),
            "latency_ms": {"p50": self.latency_ms(0.5), "p99": self.latency_ms(0.99)},
            "tracks": self.tracks,
            "recording": any(o.sink.records and not o.error for o in self.outlets),
            "recording_stopped": next((str(o.error) for o in self.outlets if o.error), None),
        }

    def summary(self) -> str:
        seconds = time.monotonic() - self._started
        parts = [f"{self.frames} frames in {seconds:.1f} s ({self.frames / seconds:.1f} FPS)"]
        if self.source.kind != "stills" and self.frames:
            parts.append(f"{self.source.dropped} dropped")
            parts.append(f"latency p50 {self.latency_ms(0.5)} ms, p99 {self.latency_ms(0.99)} ms")
        parts += [f"{o.dropped} left out of {o.sink.name}" for o in self.outlets if o.dropped and o.sink.records]
        kind, counts = ("boxes", self.boxes) if self.source.kind == "stills" else ("tracks", self.tracks)
        listed = ", ".join(f"{name} {count}" for name, count in Counter(counts).most_common())
        return "; ".join([*parts, f"{kind}: {listed or 'none'}"])
