"""`luieo eval`: everything that can be measured on the sets given."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from luieo_edge.data.sets import open_boxes, open_pairs
from luieo_edge.data.splits import Split
from luieo_edge.errors import LuieoError
from luieo_edge.evaluation.detection import EVAL_CONF, Scoreboard, score_set
from luieo_edge.evaluation.picture import MIN_SIDE, NO_REFERENCE, psnr, ssim
from luieo_edge.evaluation.sizes import any_size
from luieo_edge.images import Array, read_image, require_images
from luieo_edge.progress import track
from luieo_edge.runtime.pipeline import Pipeline


@dataclass
class Evaluation:
    summary: dict[str, Any] = field(default_factory=dict)
    board: Scoreboard | None = None
    examples: list[Path] = field(default_factory=list)
    pair_scores: list[tuple[float, Path]] = field(default_factory=list)


def evaluate(
    pipeline: Pipeline,
    boxes: Path | None = None,
    pairs: Path | None = None,
    images: Path | None = None,
    split: Split = "val",
) -> Evaluation:
    if not (boxes or pairs or images):
        raise LuieoError("There is nothing to score. Give --boxes, --pairs or --images.")
    labelled = open_boxes(boxes, split) if boxes else None
    paired = open_pairs(pairs, split) if pairs else []
    stills = require_images(images) if images else []
    found, conf = Evaluation(), pipeline.conf
    found.examples = stills or [pair.raw for pair in paired]
    if labelled:
        found.examples = found.examples or [image.path for image in labelled.images]
        pipeline.conf = EVAL_CONF
        found.board = score_set(pipeline, labelled)
        found.summary["detection"], pipeline.conf = found.board.summary(), conf
    if paired:
        rows = []
        for pair in track(paired, "Scoring pairs", len(paired)):
            raw, reference = pair.load()
            versions = _versions(pipeline, raw, pair.raw)
            rows.append({f"{prefix}{f.__name__}": f(p, reference) for prefix, p in versions for f in (psnr, ssim)})
            found.pair_scores.append((rows[-1]["psnr"], pair.raw))
        found.summary["enhancement"] = _means(rows)
    if stills:
        found.summary["no_reference"] = _means(
            {
                f"{prefix}{name}": measure(picture)
                for prefix, picture in _versions(pipeline, read_image(path), path)
                for name, measure in NO_REFERENCE.items()
            }
            for path in track(stills, "Scoring pictures", len(stills))
        )
    return found


def _versions(pipeline: Pipeline, raw: Array, path: Path) -> list[tuple[str, Array]]:
    if min(raw.shape[:2]) < MIN_SIDE:
        raise LuieoError(f"{path} is under {MIN_SIDE} pixels on a side, too small to score. Remove it.")
    return [("", any_size(pipeline, raw).image), ("raw_", raw)]


def _means(rows: Iterable[dict[str, float]]) -> dict[str, float | None]:
    """A measure that is undefined for a picture leaves that picture out."""
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    defined = {name: np.extract(np.isfinite(values), values) for name, values in columns.items()}
    means = {name: float(values.mean()) if len(values) else None for name, values in defined.items()}
    return {"images": max(map(len, columns.values())), **means}
