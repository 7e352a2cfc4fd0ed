"""`luieo eval`, `bench`, `info` and `doctor`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from luieo_edge.cli.options import (
    BackendName,
    Config,
    DeviceName,
    Force,
    Json,
    Model,
    Size,
    Threads,
    option,
    print_json,
    print_table,
    width_by_height,
)
from luieo_edge.data.splits import Split
from luieo_edge.errors import LuieoError
from luieo_edge.files import claim, write_bytes
from luieo_edge.runtime.pipeline import load
from luieo_edge.spec import Arch


def evaluate(
    model: Model = None,
    boxes: Annotated[Path | None, option("A COCO or YOLO set, for precision, recall and mAP.")] = None,
    pairs: Annotated[Path | None, option("Raw and reference pictures, for PSNR and SSIM.")] = None,
    images: Annotated[Path | None, option("Raw pictures, for UIQM, UCIQE and other measures.")] = None,
    split: Annotated[Split, option("Which part of a set to score.")] = "val",
    report: Annotated[Path | None, option("An HTML file to write.")] = None,
    backend: BackendName = "auto",
    device: DeviceName = "auto",
    size: Size = None,
    threads: Threads = None,
    as_json: Json = False,
    force: Force = False,
    config: Config = None,
) -> None:
    """Score a model, through the same runtime that `luieo run` uses."""
    from luieo_edge.evaluation import evaluate as scoring
    from luieo_edge.evaluation import report as page
    from luieo_edge.evaluation.tables import tables

    if report:
        claim(report, force=force, inputs=filter(None, (model, boxes)))
    with load(model, backend, threads, size, device=device) as pipeline:
        found = scoring.evaluate(pipeline, boxes, pairs, images, split)
        if report:
            title = f"Evaluation of {model.name if model else 'the shipped model'}"
            write_bytes(report, page.report(found, pipeline, title).encode(errors="replace"))
    if as_json:
        print_json(found.summary)
    else:
        for table in tables(found.summary):
            print_table(table)


def info(
    model: Model = None,
    arch: Annotated[Arch | None, option("An untrained network of this kind, in place of --model.")] = None,
    size: Annotated[str | None, option("WxH of the network's input. Left out: its input for 16:9 frames.")] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Describe a model: classes, parameters, MACs and FLOPs."""
    from luieo_edge.evaluation.cost import cost, graph_of, untrained_graph
    from luieo_edge.preprocess import check_size
    from luieo_edge.runtime.backends.choose import model_file

    if model and arch:
        raise LuieoError("--model and --arch name two networks. Give one.")
    graph, spec = untrained_graph(arch) if arch else graph_of(model_file(model))
    frame = width_by_height(size) if size else (16, 9)
    facts = asdict(spec) | cost(graph, spec, frame, check_size(max(frame)) if size and not spec.frame else spec.size)
    if as_json:
        print_json(facts)
        return
    print(f"Network     {spec.arch}, {spec.precision} for {spec.target}")
    print(f"Classes     {', '.join(spec.classes) or 'none'}")
    print(
        "Input       {}x{}".format(*facts["input"]) + (", from {}x{} frames".format(*spec.frame) if spec.frame else "")
    )
    print(f"Parameters  {facts['parameters']:,}")
    print(f"MACs        {facts['macs'] / 1e9:.3f} G")
    print(f"FLOPs       {facts['flops'] / 1e9:.3f} G (two for each MAC)")


def bench(
    model: Annotated[list[Path] | None, option("A model to time. May be repeated. Left out: the shipped one.")] = None,
    backend: Annotated[list[str] | None, option("A back end. May be repeated. Left out: all that can run it.")] = None,
    frame: Annotated[list[str] | None, option("WxH of the frames. May be repeated. Left out: 1920x1080.")] = None,
    source: Annotated[Path | None, option("A video or folder to take frames from. Left out: simulated ones.")] = None,
    boxes: Annotated[Path | None, option("A labelled set, to put mAP beside each speed.")] = None,
    pairs: Annotated[Path | None, option("A paired set, to put PSNR beside each speed.")] = None,
    seconds: Annotated[float, option("How long to time each row.", min=0.05, max=3600)] = 3,
    min_fps: Annotated[float | None, option("Fail unless each model and frame size reaches this somewhere.")] = None,
    chart: Annotated[Path | None, option("An SVG file to write.")] = None,
    device: DeviceName = "auto",
    size: Size = None,
    threads: Threads = None,
    as_json: Json = False,
    force: Force = False,
    config: Config = None,
) -> None:
    """Measure FPS, latency, FLOPs, start-up time and memory."""
    from luieo_edge.evaluation import bench as timing
    from luieo_edge.evaluation import bench_report
    from luieo_edge.evaluation.timing import Trial

    if chart:
        claim(chart, force=force, inputs=model or [])
    frames = [width_by_height(text) for text in frame or ["1920x1080"]]
    trial = Trial(size=size, threads=threads, seconds=seconds, source=source, boxes=boxes, pairs=pairs)
    results = timing.bench([*model] if model else [None], backend or [], device, frames, trial)
    if chart:
        write_bytes(chart, bench_report.chart(results).encode(errors="replace"))
    if as_json:
        print_json(results)
    else:
        print_table(bench_report.table(results))
        print("\n".join(bench_report.notes(results)))
    timing.judge(results, min_fps)


def doctor(as_json: Json = False) -> None:
    """Check this machine, and run each back end against the CPU's result."""
    from luieo_edge.evaluation.doctor import examine

    findings = examine()
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            print(f"{finding.state:<7}{finding.subject:<26}{finding.detail}")
    if any(finding.state == "FAIL" for finding in findings):
        raise typer.Exit(1)
