"""Evidence that the two papers' networks learn: each overfits a few images, and beats raw frames.

    python benchmarks/papers.py DATA OUT [luieo-overfit lepf-overfit luieo-bounded lepf-bounded]

DATA holds uodd/, nyu/ and lsui/. Each experiment takes 10 to 20 minutes of one core.
"""

import json
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np

import luieo_edge
from luieo_edge.core.images import to_uint8
from luieo_edge.core.preprocess import resize
from luieo_edge.core.stills import write_image
from luieo_edge.data.sets import open_boxes, open_pairs, open_rgbd
from luieo_edge.evaluation.evaluate import evaluate
from luieo_edge.evaluation.picture import psnr
from luieo_edge.water.physics import Water, submerge

SHAPE, FEW = (128, 96), 4


def fit(out, **settings):
    recipe = {"optimiser": "adamw", "encoder_lr": 1, "weight_decay": 0, "warmup": 20}
    luieo_edge.train(out, size=SHAPE[0], resume=True, threads=1, **recipe, **settings)
    return luieo_edge.load(out, threads=1)


def copy_scenes(scenes, folder):
    for scene in scenes:
        for kind, path in (("rgb", scene.rgb), ("depth", scene.depth)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / kind / path.name)
    return folder


def decomposition(pipeline, scenes):
    """PSNR of I and J against the clean scene, and mean errors of B and t beside a constant's."""
    rows = []
    for number, scene in enumerate(scenes):
        clean, distance = (resize(values, SHAPE) for values in scene.load())
        true = Water.draw(np.random.default_rng(number)).maps(distance)
        seen = to_uint8(submerge(clean / np.float32(255), *true))
        rows.append((seen, clean, pipeline(seen), dict(zip(("light", "transmission"), true, strict=True))))
    scores = {
        "raw_psnr": np.mean([psnr(seen, clean) for seen, clean, _, _ in rows]),
        "J_psnr": np.mean([psnr(result.image, clean) for _, clean, result, _ in rows]),
    }
    for letter, name in (("B", "light"), ("t", "transmission")):
        true, found = np.array([row[3][name] for row in rows]), np.array([row[2].maps[name] for row in rows])
        scores[f"{letter}_error"] = np.abs(found - true).mean()
        scores[f"{letter}_error_of_a_constant"] = np.abs(true - true.mean((0, 1, 2))).mean()
    return {name: round(float(value), 3) for name, value in scores.items()}


def luieo_overfit(data, out):
    labelled, few = open_boxes(data / "uodd", "train"), out / "boxes"
    for number, image in enumerate(labelled.images[::640]):
        frame, boxes = image.load()
        write_image(few / f"{number}.png", resize(frame, SHAPE))
        boxes /= np.tile(frame.shape[1::-1], 2)
        rows = np.column_stack([image.classes, (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
        np.savetxt(few / f"{number}.txt", rows, "%g")
    (few / "classes.txt").write_text("\n".join(labelled.classes))
    rgbd = copy_scenes(open_rgbd(data / "nyu")[::121], out / "rgbd")
    pipeline = fit(out / "run", arch="luieo", boxes=(few,), rgbd=rgbd, augment="none", batch=FEW, epochs=450, lr=2e-3)
    found = evaluate(pipeline, luieo_edge.EvalSettings(boxes=few, split="all")).summary["detection"]
    return {"boxes": found["boxes"], "map50": found["map50"], **decomposition(pipeline, open_rgbd(rgbd))}


def luieo_bounded(data, out):
    scenes = open_rgbd(data / "nyu")
    rgbd = copy_scenes(scenes[:-50], out / "rgbd")
    pipeline = fit(
        out / "run", arch="luieo", boxes=(data / "uodd",), rgbd=rgbd, augment="geometry",
        sizes=(96, 128), crop=1, batch=4, epochs=0.8, lr=2e-3,
    )  # fmt: skip
    real = [resize(image.load()[0], SHAPE) for image in open_boxes(data / "uodd", "val").images]
    change = np.mean([cv2.absdiff(pipeline(frame).image, frame).mean() for frame in real])
    return {**decomposition(pipeline, scenes[-50:]), "grey_levels_changed_on_real_frames": round(change, 1)}


def lepf_overfit(data, out):
    for pair in open_pairs(data / "lsui", "train")[::89]:
        for kind, picture in zip(("raw", "reference"), pair.load(), strict=True):
            write_image(out / "pairs" / kind / f"{pair.raw.stem}.png", resize(picture, SHAPE))
    pipeline = fit(
        out / "run", arch="lepf", pairs=(out / "pairs",), augment="none", pseudo_share=0, batch=2, epochs=300, lr=2e-3
    )
    return evaluate(pipeline, luieo_edge.EvalSettings(pairs=out / "pairs", split="all")).summary["enhancement"]


def lepf_bounded(data, out):
    pipeline = fit(
        out / "run", arch="lepf", pairs=(data / "lsui",), augment="geometry", pseudo_share=0,
        sizes=(64, 128), batch=4, epochs=4, lr=1e-3,
    )  # fmt: skip
    return evaluate(pipeline, luieo_edge.EvalSettings(pairs=data / "lsui")).summary["enhancement"]


if __name__ == "__main__":
    experiments = {f.__name__.replace("_", "-"): f for f in (luieo_overfit, lepf_overfit, luieo_bounded, lepf_bounded)}
    for name in sys.argv[3:] or experiments:
        print(name, json.dumps(experiments[name](Path(sys.argv[1]), Path(sys.argv[2], name))), flush=True)
