"""`luieo doctor`: what is installed, what clashes, and whether each back end gives the right result."""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from luieo_edge.bench.machine import describe_machine
from luieo_edge.bench.settings import DoctorSettings
from luieo_edge.bench.timing import time_calls
from luieo_edge.core.addresses import redact
from luieo_edge.core.drafts import Drafts
from luieo_edge.core.errors import LuieoError, UnusableError, first_line
from luieo_edge.core.files import write_bytes
from luieo_edge.runtime.loading import WAYS, load
from luieo_edge.runtime.pipeline import Pipeline
from luieo_edge.runtime.proof import agreement
from luieo_edge.water.seabed import sample_frames


@dataclass(frozen=True)
class Finding:
    state: Literal["ok", "info", "absent", "FAIL"]
    subject: str
    detail: str

    def __str__(self) -> str:
        return f"{self.state:<7}{self.subject:<26}{self.detail}"


def examine(settings: DoctorSettings) -> list[Finding]:
    with Drafts(settings.force) as drafts:
        draft, machine = settings.report and drafts.file(settings.report), describe_machine()
        findings = [*_facts(machine), *_codecs(), *_clashes(machine["versions"]), *_back_ends(machine, bool(draft))]
        if draft:
            shared = [replace(finding, detail=_impersonal(finding.detail)) for finding in findings]
            is_json = draft.suffix.lower() == ".json"
            text = json.dumps(list(map(asdict, shared)), indent=2) if is_json else "\n".join(map(str, shared))
            write_bytes(draft, f"{text}\n".encode(errors="replace"))
    return findings


def _impersonal(text: str) -> str:
    """A library's error may quote a path, which may hold the user's name."""
    return redact(re.sub(r"(?<![\w:/.])(?:[A-Za-z]:\\|/)(?:[^\\/:'\",]+[\\/])+", "…/", text))


def _codecs() -> Iterator[Finding]:
    from luieo_edge.io.codecs import hardware_decoder, hardware_encoder
    from luieo_edge.io.decoding import jetson_decodes

    yield Finding("info", "Video decoder", "hardware" if jetson_decodes() or hardware_decoder() else "on the CPU")
    yield Finding("info", "Video encoder", hardware_encoder() or "x264, on the CPU")


def _speed(pipeline: Pipeline) -> str:
    frames = np.array(sample_frames(2, (1280, 720)))
    time_calls(pipeline, frames, 0.2)
    return f"; {1 / np.mean(time_calls(pipeline, frames, 1)['total']):.0f} FPS at 1280x720"


def _facts(machine: dict[str, Any]) -> Iterator[Finding]:
    yield Finding("info", "System", f"{machine['system']}, Python {machine['python']}")
    yield Finding("info", "CPU", f"{machine['cpu']}, {machine['cores']} cores")
    yield Finding("info", "GPU", "; ".join(machine["gpus"]) or machine["jetson"] or "none found")
    if machine["jetson"]:
        mode = machine["power_mode"] or "unknown"
        advice = "" if mode.startswith("MAXN") else ". For full speed choose MAXN with nvpmodel, and run jetson_clocks"
        yield Finding("info", "Jetson power mode", mode + advice)
    yield from (Finding("info", name, version) for name, version in machine["versions"].items())
    if shutil.which("gst-launch-1.0"):
        yield Finding("ok", "GStreamer", "found")
    else:
        yield Finding("absent", "GStreamer", "Only csi:// and gst: sources need it. Install gstreamer1.0-tools.")


def _clashes(versions: dict[str, str]) -> Iterator[Finding]:
    """Packages that install the same files over each other, which `pip check` does not notice."""
    for family in ("onnxruntime", "opencv-"):
        names = [name for name in versions if name.startswith(family) and name != "onnxruntime-extensions"]
        if len(names) > 1:
            remedy = f"pip uninstall -y {' '.join(names)}; pip install {max(names, key=len)}"
            yield Finding("FAIL", "Clashing packages", f"{' and '.join(names)} overwrite each other. Run: {remedy}")


def _back_ends(machine: dict[str, Any], timed: bool) -> Iterator[Finding]:
    has_gpu = machine["gpus"] or machine["jetson"]
    for backend, device in (*WAYS[".onnx"], *WAYS[".safetensors"]):
        subject = f"{backend} on {device}"
        wanted = "onnxruntime-gpu" if backend == "onnxruntime" else backend
        expected = has_gpu and backend != "torch" and any(name.startswith(wanted) for name in machine["versions"])
        try:
            with load(backend=backend, device=device) as tried, load(backend="onnxruntime", device="cpu") as cpu:
                found = agreement(cpu, tried)
                if found.holds(tried.spec.precision, resized=device == "cuda"):
                    yield Finding(
                        "ok", subject, f"{tried.backend.description}: {found}{_speed(tried) if timed else ''}"
                    )
                else:
                    yield Finding("FAIL", subject, f"Wrong results ({found}). Reinstall it, or use another --backend.")
        except UnusableError as error:
            yield Finding("FAIL" if expected else "absent", subject, str(error))
        except LuieoError as error:
            yield Finding("FAIL", subject, str(error))
        except Exception as error:  # Whatever a broken install throws is a finding.
            yield Finding("FAIL", subject, f"{type(error).__name__}: {first_line(error)}. Reinstall it.")
