"""Times headers, patches, COCO's JSON and its masks, beside Pillow, transformers and pycocotools.

Usage: pictures.py PHOTOS SCRATCH [CASE...]

Each round of each side is a process of its own, on one thread. Photos are read before the clock starts.
The JSON is made up, with the counts and the size of COCO's `instances_train2017.json`.
"""

import io
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image
from pycocotools.coco import COCO

ROUNDS = 3
WIDTH, HEIGHT = 640, 480


def annotation(rng: np.random.Generator, number: int, images: int) -> dict[str, Any]:
    """One in a hundred is a crowd, in run lengths. The rest are rough circles."""
    centre, radius = rng.uniform(0.2, 0.8, 2) * [WIDTH, HEIGHT], rng.uniform(5, 95)
    shape: Any
    if is_crowd := number % 100 == 0:
        cuts = np.sort(rng.integers(0, WIDTH * HEIGHT, 600))
        shape = {"counts": np.diff([0, *cuts, WIDTH * HEIGHT]).tolist(), "size": [HEIGHT, WIDTH]}
    else:
        turns = np.linspace(0, 2 * np.pi, rng.integers(6, 44), endpoint=False)
        arms = np.stack([np.cos(turns), np.sin(turns)], 1) * rng.uniform(0.7, 1, (len(turns), 1))
        shape = [(centre + radius * arms).round(2).ravel().tolist()]
    return {
        "segmentation": shape,
        "area": radius**2 * np.pi,
        "iscrowd": int(is_crowd),
        "image_id": int(rng.integers(images)),
        "bbox": np.round([*(centre - radius), 2 * radius, 2 * radius], 2).tolist(),
        "category_id": int(rng.integers(80)),
        "id": number,
    }


def write_coco(path: Path, images: int, objects: int) -> None:
    rng, folder = np.random.default_rng(0), path.parent / "images"
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"{image:012}.png" for image in range(images)]
    blank = io.BytesIO()
    Image.new("1", (WIDTH, HEIGHT)).save(blank, "png")
    for name in names:
        (folder / name).write_bytes(blank.getvalue())
    content = {
        "images": [{"file_name": name, "height": HEIGHT, "width": WIDTH, "id": at} for at, name in enumerate(names)],
        "annotations": [annotation(rng, number, images) for number in range(objects)],
        "categories": [{"id": at, "name": f"class {at}"} for at in range(80)],
    }
    path.write_text(json.dumps(content, separators=(",", ": ")))


def width_of(photo: bytes) -> int:
    image = Image.open(io.BytesIO(photo))
    return image.height if image.getexif().get(ExifTags.Base.Orientation, 1) >= 5 else image.width


def peer(case: str, folder: Path) -> Callable[[], int]:
    """Prepares a case, and returns the work to time."""
    if case == "open":
        kept: list[COCO] = []

        def open_large() -> int:
            kept.append(COCO(folder / "large.json"))
            return len(kept[0].imgs)

        return open_large
    if case == "masks":
        coco = COCO(folder / "small.json")
        return lambda: sum(coco.annToMask(each).size for each in coco.anns.values())
    photos = [path.read_bytes() for path in folder.rglob("*.jpg")]
    if case == "headers":
        Image.preinit()
        return lambda: sum(map(width_of, photos))
    from transformers import Qwen2VLImageProcessorPil

    processor = Qwen2VLImageProcessorPil()
    return lambda: sum(processor(Image.open(io.BytesIO(photo)))["pixel_values"].size for photo in photos)


def time_peer(case: str, folder: Path) -> None:
    with redirect_stdout(io.StringIO()):
        work = peer(case, folder)
        began = time.perf_counter()
        checksum = work()
    print(time.perf_counter() - began, checksum)


def measure(command: list[str]) -> tuple[float, float, int]:
    """The seconds, the peak of resident MiB, and the checksum."""
    child = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert child.stdout
    seconds, checksum = child.stdout.read().split()
    return float(seconds), os.wait4(child.pid, 0)[2].ru_maxrss / 1024, int(checksum)


def main(photos: str, scratch: str, *cases: str) -> None:
    if not Path(scratch, "small.json").exists():
        subprocess.run([sys.executable, __file__, "--write", scratch], check=True)
    build = ["cargo", "build", "--release", "--features=vision", "--bench=pictures", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(build).splitlines())
    ours = next(it["executable"] for it in messages if it.get("executable") and it["target"]["kind"] == ["bench"])
    for case in cases or ["headers", "patches", "open", "masks"]:
        arguments = [case, photos if case in ["headers", "patches"] else scratch]
        commands = [[ours, *arguments], [sys.executable, __file__, "--peer", *arguments]]
        rounds = [[measure(command) for command in commands] for _ in range(ROUNDS)]
        assert all(us[2] == them[2] for us, them in rounds), "the two sides did different work"
        for name, side in zip(["feedrail", "peer"], zip(*rounds)):
            seconds, memory = (statistics.median(each[at] for each in side) for at in range(2))
            print(f"# {case}, {name}: {seconds:.4f} s, {memory:.0f} MiB")
        print(f"ratio {case} {statistics.median(them[0] / us[0] for us, them in rounds):.2f}")


if __name__ == "__main__":
    if sys.argv[1] == "--peer":
        time_peer(sys.argv[2], Path(sys.argv[3]))
    elif sys.argv[1] == "--write":
        write_coco(Path(sys.argv[2], "large.json"), 118_287, 860_001)
        write_coco(Path(sys.argv[2], "small.json"), 1_000, 7_300)
    else:
        main(*sys.argv[1:])
