"""Writes seeded shapes as COCO's JSON, and their masks as pycocotools paints them.

Usage: masks.py FOLDER IMAGES
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as codec
from pycocotools.coco import COCO

SHAPES_IN_AN_IMAGE = 12


def polygon(rng: np.random.Generator, width: int, height: int) -> list[float]:
    """It may cross itself, repeat a corner and leave the image. Its corners often tie in rounding."""
    overhang = rng.choice([0, 0, 0.02, 0.5, 20])
    corners = rng.uniform(-overhang, 1 + overhang, (rng.integers(3, 14), 2)) * [width, height]
    corners = corners.round(rng.choice([0, 1, 1, 2, 12]))
    for axis in range(2):
        if rng.random() < 0.3:
            corners[1, axis] = corners[0, axis]
    return corners.ravel().tolist()


def runs(rng: np.random.Generator, width: int, height: int) -> dict[str, Any]:
    cuts = np.sort(rng.integers(0, width * height + 1, rng.integers(0, 40)))
    plain = {"size": [height, width], "counts": np.diff([0, *cuts, width * height]).tolist()}
    if rng.random() < 0.5:
        return plain
    return {**plain, "counts": codec.frPyObjects(plain, height, width)["counts"].decode()}


def main(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image in range(count):
        width, height = (int(side) for side in rng.integers(1, rng.choice([8, 60, 60, 400]), 2))
        name = f"{image}.pbm"
        (folder / name).write_bytes(b"P4 %d %d\n" % (width, height) + bytes((width + 7) // 8 * height))
        images.append({"id": image, "file_name": name, "width": width, "height": height})
        for _ in range(SHAPES_IN_AN_IMAGE):
            polygons = [polygon(rng, width, height) for _ in range(rng.choice([1, 1, 3]))]
            shape = polygons if rng.random() < 0.8 else runs(rng, width, height)
            place = {"id": len(annotations), "image_id": image, "bbox": [0, 0, width, height]}
            annotations.append({**place, "category_id": 1, "segmentation": shape})
    path = folder / "shapes.json"
    categories = [{"id": 1, "name": "shape"}]
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    coco = COCO(path)
    (folder / "masks").write_bytes(b"".join(coco.annToMask(each).tobytes() for each in annotations))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
