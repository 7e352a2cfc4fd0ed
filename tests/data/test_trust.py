"""A score is for the split that was named, and labels are read rightly or counted and named."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from luieo_edge import LuieoError
from luieo_edge.core.stills import write_image
from luieo_edge.data.labels import Renames
from luieo_edge.data.sets import open_boxes, open_pairs
from luieo_edge.data.splits import part_of
from support.sets import coco_set, pair_set, shapes, voc_set, yolo_set

COCO = Path("coco/annotations/instances_val.json")


def names(path, split):
    return [image.path.stem for image in open_boxes(Path(path), split).images]


def edit_coco(change):
    coco_set(Path("coco"))
    change(document := json.loads(COCO.read_bytes()))
    COCO.write_text(json.dumps(document))


@pytest.mark.parametrize("description", ["names: [a]", "names: [a]\ntrain: images\nval: images"])
def test_an_unsplit_set_holds_a_run_of_frames_out(description):
    for number in range(20):
        write_image(Path(f"set/images/{number}.png"), shapes(0)[0])
    Path("set/data.yaml").write_text(description)
    assert names("set", "val") == ["17", "18", "19"] and names("set", "train") == [str(n) for n in range(17)]
    assert len(names("set", "all")) == 20
    pairs = pair_set(Path("pairs"), 20)
    assert [pair.raw.stem for pair in open_pairs(pairs, "val")] == ["17", "18", "19"]
    with pytest.raises(LuieoError, match="--split all"):
        open_pairs(pair_set(Path("few")), "val")


def test_all_of_a_set_that_keeps_its_splits_apart_names_the_remedy():
    pair_set(Path("pairs/train"))
    for opening, path in ((open_boxes, coco_set(Path("coco"))), (open_pairs, Path("pairs"))):
        with pytest.raises(LuieoError, match="one at a time"):
            opening(path, "all")


@pytest.mark.parametrize("count", [10, 99, 150, 1001, 20_000])
def test_the_parts_make_the_whole(count):
    train, val = (part_of(list(range(count)), split) for split in ("train", "val"))
    assert sorted(train + val) == list(range(count)) and (np.diff(val) > 1).sum() < 4 and 0.1 < len(val) / count <= 0.2


def test_a_missing_split_is_not_taken_from_another():
    write_image(Path("set/images/train/0.png"), shapes(0)[0])
    Path("set/data.yaml").write_text("train: images/train\nval: valid/images\nnames: [a]")
    with pytest.raises(LuieoError, match="valid/images, which is not there"):
        open_boxes(Path("set"), "val")
    assert names("set", "train") == ["0"]


def test_an_absolute_path_that_exists_wins(luieo):
    far, near = yolo_set(Path("far"), count=3), yolo_set(Path("near"))
    (near / "data.yaml").write_text(f"path: {far.absolute()}\ntrain: train/images\nval: valid/images\nnames: [a, b]")
    assert len(names("near", "val")) == 3
    assert "--boxes takes one value" in luieo.refuses("eval", "--boxes", far, "--boxes", near)


@pytest.mark.parametrize(("points", "setting"), [("0.42 0.5 0.58 0.5", "kpt_shape: [2, 2]"), ("0.4 0.5 2 0 0 0", "")])
def test_key_points_are_not_a_polygon(points, setting):
    root = yolo_set(Path("set"), count=1)
    (root / "valid/labels/0.txt").write_text(f"0 0.5 0.5 0.2 0.1 {points}")
    (root / "data.yaml").write_text(f"val: valid/images\nnames: [a]\n{setting}")
    assert np.allclose(open_boxes(root, "val").images[0].boxes, [[0.4, 0.45, 0.6, 0.55]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d["images"][1].update(id=0), "gives the id 0 to 0.png and 1.png"),
        (lambda d: [box.update(bbox=[0.4, 0.4, 0.1, 0.1]) for box in d["annotations"]], "shares of the picture"),
    ],
)
def test_ambiguous_coco_is_refused(change, cause):
    edit_coco(change)
    with pytest.raises(LuieoError, match=cause):
        open_boxes(COCO, "val")


def test_boxes_outside_their_picture_are_counted_and_named():
    edit_coco(lambda d: (d["annotations"][2].update(bbox=[500, 5, 9, 9]), d["images"].append(d["images"][0])))
    assert (
        "4 images, 7 boxes; 1 boxes skipped for lying outside their picture (first: 1.png)"
        in open_boxes(COCO, "val").summary()
    )


@pytest.mark.parametrize(
    ("pictures", "labels", "lists"),
    [("JPEGImages", "Annotations", True), ("{}/image", "{}/box", False), ("dataset/{}", "dataset/{}", False)],
)
def test_voc_gives_what_coco_does(pictures, labels, lists):
    voc, coco = voc_set(Path("voc"), pictures, labels, lists), coco_set(Path("coco"))
    for split in ("train", "val"):
        ours, theirs = open_boxes(voc, split), open_boxes(coco, split)
        assert ours.classes == theirs.classes and len(ours.images) == 4
        for first, second in zip(ours.images, theirs.images, strict=True):
            assert all(map(np.array_equal, first.load(), second.load()))


def test_classes_are_merged_and_dropped(luieo):
    found = open_boxes(coco_set(Path("coco")), "val")
    merged, dropped = (found.renamed(Renames([entry], found.classes)) for entry in ("Disc=square", "disc="))
    assert merged.classes == dropped.classes == ("square",)
    assert (merged.images[0].classes.tolist(), dropped.images[0].classes.tolist()) == ([0, 0], [0])
    flags = "--boxes coco --rename disc=echinus --rename square=echinus --json".split()
    assert json.loads(luieo("eval", *flags).out)["detection"]["classes"]["echinus"]["boxes"] == 8
    assert "Cannot --rename dusc=fish" in luieo.refuses("eval", "--boxes", "coco", "--rename", "dusc=fish")
    shutil.copy(COCO, "coco/val/0.png")
    assert "0.png is damaged" in luieo("eval", *flags).err


def test_voc_names_may_hold_dots_and_repeat_in_other_folders():
    root = voc_set(Path("voc"), "JPEGImages/dive-{}", "Annotations/dive-{}", lists=False)
    assert len({image.path for image in open_boxes(root, "all").images}) == 8
    root = voc_set(Path("listed"))
    for file in list(root.rglob("val0.*")):
        file.rename(file.with_stem("a.mp4_001"))
    (root / "ImageSets/Main/val.txt").write_text("a.mp4_001\nval1.png")
    assert names(root, "val") == ["a.mp4_001", "val1"]
