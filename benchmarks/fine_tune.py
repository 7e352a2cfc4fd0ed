"""The tutorial's set: 100 of Aquarium's training pictures, with its penguins and puffins.

python benchmarks/fine_tune.py AQUARIUM OUT
"""

import shutil
import sys
from pathlib import Path

import numpy as np

from luieo_edge.data.sets import open_boxes

BIRDS = ("penguin", "puffin")

if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    for split, count in (("train", 100), ("val", None)):
        found = open_boxes(source, split)
        index = found.indices_in(BIRDS)
        (out / split).mkdir(parents=True)
        for image in sorted(found.images, key=lambda image: (index[image.classes] < 0).all())[:count]:
            kinds, (near, far) = index[image.classes], np.hsplit(image.boxes, 2)
            rows = np.column_stack([kinds, (near + far) / 2, far - near])[kinds >= 0]
            shutil.copyfile(image.path, out / split / image.path.name)
            np.savetxt((out / split / image.path.name).with_suffix(".txt"), rows, "%g")
    (out / "data.yaml").write_text(f"train: train\nval: val\nnames: [{', '.join(BIRDS)}]\n")
