"""`luieo simulate`: RGB-D scenes under simulated water."""

import json
import logging
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from luieo_edge.data.sets import open_rgbd
from luieo_edge.files import claim, write_bytes
from luieo_edge.images import contact_sheet, to_uint8, write_image
from luieo_edge.models.physics import JERLOV, Water, submerge
from luieo_edge.progress import track

log = logging.getLogger(__name__)

FOLDERS = ("I", "J", "B", "t")


def simulate(rgbd: Path, out: Path, count: int | None, seed: int, force: bool) -> None:
    """Write I, J, B and t for `count` draws, which take the scenes and the nine waters in turn."""
    scenes, rng = open_rgbd(rgbd), np.random.default_rng(seed)
    draws = [scenes[number % len(scenes)] for number in range(count or len(scenes))]
    names = [f"{number:05}-{scene.rgb.stem}.png" for number, scene in enumerate(draws)]
    sheet, record = out / "contact-sheet.jpg", out / "waters.json"
    for path in (sheet, record, *(out / folder / name for folder in FOLDERS for name in names)):
        claim(path, force=force)
    tiles, waters = [], {}
    for number, scene in enumerate(track(draws, "Simulating", len(draws))):
        frame, distance = scene.load()
        water = replace(Water.draw(rng), jerlov=list(JERLOV)[number % len(JERLOV)])
        clean = frame / np.float32(255)
        light, transmission = water.maps(distance)
        pictures = [to_uint8(v) for v in (submerge(clean, light, transmission), clean, light, transmission)]
        for folder, picture in zip(FOLDERS, pictures, strict=True):
            write_image(out / folder / names[number], picture)
        tiles += pictures if number < 2 * len(JERLOV) else []
        waters[names[number]] = asdict(water)
    write_image(sheet, contact_sheet(tiles, 8, (240, 180)))
    write_bytes(record, json.dumps(waters, indent=1).encode())
    log.info("Wrote %d scenes to %s. Each four in %s are I, J, B and t", len(draws), out, sheet.name)
