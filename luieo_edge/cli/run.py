"""`luieo run` and `luieo demo`."""

from pathlib import Path
from typing import Annotated

import typer

from luieo_edge.cli.options import BackendName, Config, DeviceName, Force, Model, Size, Threads, option

DEFAULT_PORT = "8080"
INTERRUPTED = 130


def run(
    source: Annotated[
        str,
        typer.Argument(help="A picture, folder or video; udp://, rtsp://, csi:// or ros2://; a camera's number; gst:…"),
    ],
    model: Model = None,
    backend: BackendName = "auto",
    device: DeviceName = "auto",
    size: Size = None,
    conf: Annotated[float, option("The lowest score that makes a box.")] = 0.25,
    out: Annotated[
        list[str] | None, option("A video, picture, folder, udp://host:port or ros2:///topic. May be repeated.")
    ] = None,
    detections: Annotated[
        list[str] | None, option("A .jsonl, .json (COCO), .csv (VIAME), .mcap or ros2:///topic. May be repeated.")
    ] = None,
    boxes: Annotated[bool, option("Draw the boxes into the picture.")] = True,
    serve: Annotated[str | None, option("Serve the pilot's page on PORT of this computer, or on HOST:PORT.")] = None,
    maps: Annotated[str | None, option("A folder for a luieo model's J, B and t.")] = None,
    segment_seconds: Annotated[float, option("Live: the length of each video file.", min=1)] = 300,
    max_disk: Annotated[float, option("Live: stop recording at this many GB.", min=0)] = 20,
    threads: Threads = None,
    force: Force = False,
    config: Config = None,
) -> None:
    """Enhance pictures or video, and find what is in them."""
    from contextlib import closing

    from luieo_edge.runtime import job
    from luieo_edge.runtime.pipeline import load
    from luieo_edge.runtime.sinks.choose import Outputs
    from luieo_edge.runtime.sources.choose import open_source
    from luieo_edge.runtime.threads import threads_beside_encoder

    if not (out or detections or serve or maps):
        path = Path(source).resolve()
        if path.exists() and not path.is_char_device():
            from luieo_edge.images import is_image

            stem, suffix = (path.name, "") if path.is_dir() else (path.stem, path.suffix if is_image(path) else ".mp4")
            out, detections = [f"{stem}-enhanced{suffix}"], [f"{stem}-enhanced.jsonl"]
        else:
            serve = DEFAULT_PORT
    outputs = Outputs(tuple(out or ()), tuple(detections or ()), maps, boxes, force, segment_seconds, max_disk)
    if threads is None and outputs.encode_video:
        threads = threads_beside_encoder()
    with closing(open_source(source)) as opened, load(model, backend, threads, size, conf, device) as pipeline:
        job.run(pipeline, opened, outputs, serve)
    if opened.stopped and opened.kind != "live":
        typer.echo("Stopped before the end, so the results are not complete", err=True)
        raise typer.Exit(INTERRUPTED)


def demo(
    out: Annotated[Path, option("The folder to write.")] = Path("luieo-demo"),
    model: Model = None,
    force: Force = False,
) -> None:
    """Draw a synthetic dive, enhance it and find its animals."""
    from luieo_edge.demo import clip
    from luieo_edge.runtime.pipeline import load

    with load(model) as pipeline:
        clip.demo(pipeline, out, force)
