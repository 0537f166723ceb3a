"""Epochs of images. They need the `vision` feature, and all but those in memory are made from the JPEGs in `FEEDRAIL_PHOTOS`.

OpenCV is spared the antialiasing, and the peers leave the channels last, where feedrail puts them first.
"""

import math
import os
import random
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from case import CORES, POOL, Case, Epoch, gathering

SIDE, THUMBNAIL_SIDE, PHOTO_WIDTH, PHOTO_BATCH, PADDING = 224, 64, 500, 64, 4
PHOTOS = sorted(Path(os.environ["FEEDRAIL_PHOTOS"]).rglob("*.[jJ][pP]*[gG]")) if "FEEDRAIL_PHOTOS" in os.environ else []
ENCODINGS = {
    "lossy WebP": (".webp", [cv2.IMWRITE_WEBP_QUALITY, 80]),
    "lossless WebP": (".webp", [cv2.IMWRITE_WEBP_QUALITY, 101]),
    "JPEG": (".jpg", [cv2.IMWRITE_JPEG_QUALITY, 90]),
    "progressive JPEG": (".jpg", [cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_PROGRESSIVE, 1]),
    "PNG": (".png", [cv2.IMWRITE_PNG_COMPRESSION, 6]),
}
COLOURS = {
    "RGB": lambda image: image,
    "grey": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    "RGBA": lambda image: np.dstack([image, np.indices(image.shape[:2]).sum(0).clip(1, 255).astype(np.uint8)]),
}

Fit = Callable[[np.ndarray, np.ndarray], object]
"""Writes a decoded image into its row of a batch."""


def photos(count: int) -> list[Path]:
    return list(islice(cycle(PHOTOS[:: max(1, len(PHOTOS) // count)]), count))


def write_files(encoding: str, colours: str, count: int, size: tuple[int, int], folder: Path) -> None:
    """An image that is wider than the photos is a mosaic of them."""
    (suffix, settings), tiles = ENCODINGS[encoding], math.ceil(size[0] / PHOTO_WIDTH)
    sources, tile = iter(photos(count * tiles * tiles)), (size[0] // tiles, size[1] // tiles)
    for label in "01":
        (folder / label).mkdir(parents=True)
    for number in range(count):
        parts = [cv2.resize(cv2.imread(str(path)), tile, interpolation=cv2.INTER_AREA) for path in islice(sources, tiles * tiles)]
        mosaic = np.vstack([np.hstack(parts[first::tiles]) for first in range(tiles)])
        cv2.imwrite(str(folder / f"{number % 2}/{number}{suffix}"), COLOURS[colours](mosaic), settings)


def write_table(count: int, path: Path) -> None:
    images = [{"bytes": photo.read_bytes(), "path": photo.name} for photo in photos(count)]
    pq.write_table(pa.table({"image": images, "label": np.arange(count) % 10}), path, row_group_size=100)


def write_array(count: int, side: int, path: Path) -> None:
    np.save(path, np.random.default_rng(0).integers(256, size=(count, side, side, 3), dtype=np.uint8))


def resize(image: np.ndarray, row: np.ndarray) -> None:
    cv2.resize(image, row.shape[:2], row)


def crop_and_flip(image: np.ndarray, row: np.ndarray) -> None:
    height, width, _ = image.shape
    for _ in range(10):
        area, aspect = width * height * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < across <= width and 0 < down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            image = image[top : top + down, left : left + across]
            break
    resize(image, row)
    if random.random() < 0.5:
        cv2.flip(row, 1, row)


def decode(files: Iterable[np.ndarray], fit: Fit, side: int) -> int:
    cv2.setNumThreads(0)
    batch, count = np.empty((PHOTO_BATCH, side, side, 3), np.uint8), 0
    for count, file in enumerate(files, 1):
        fit(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB), batch[count % PHOTO_BATCH])
    return count


def on_threads(load: Callable[[Sequence], int], work: Sequence) -> int:
    """Each thread takes an equal share, so no order is kept."""
    return sum(POOL.map(load, [work[first::CORES] for first in range(CORES)]))


def file_peers(fit: Fit, side: int, folder: Path) -> dict[str, Epoch]:
    def load(paths: Sequence[Path]) -> int:
        return decode((np.fromfile(path, np.uint8) for path in paths), fit, side)

    return {"OpenCV, threads": partial(on_threads, load, sorted(folder.glob("*/*")))}


def table_peers(path: Path) -> dict[str, Epoch]:
    def load(groups: Sequence[int]) -> int:
        tables = map(partial(pq.ParquetFile(path).read_row_group, use_threads=False), groups)
        images = (image for table in tables for image in table.flatten()["image.bytes"])
        return decode((np.frombuffer(image.as_buffer(), np.uint8) for image in images), crop_and_flip, SIDE)

    return {"pyarrow and OpenCV, threads": partial(on_threads, load, range(pq.read_metadata(path).num_row_groups))}


def memory_peers(path: Path) -> dict[str, Epoch]:
    """All images are padded beforehand, which is not timed. A batch is then one gather, and a flip of half of it."""
    images, rng = np.load(path), np.random.default_rng(0)
    padded = np.pad(images.transpose(0, 3, 1, 2), [(0, 0), (0, 0), (PADDING, PADDING), (PADDING, PADDING)])
    windows = np.lib.stride_tricks.sliding_window_view(np.ascontiguousarray(padded), (3, *images.shape[1:3]), (1, 2, 3))

    def load(rows: np.ndarray) -> int:
        tops, lefts = rng.integers(2 * PADDING + 1, size=(2, len(rows)))
        batch, flipped = windows[rows, 0, tops, lefts], rng.random(len(rows)) < 0.5
        batch[flipped] = batch[flipped, :, :, ::-1]
        return len(batch)

    return gathering("numpy", len(images), load)


def files(source: str, encoding: str, count: int, size: tuple[int, int], colours: str = "RGB") -> Case:
    fit = resize if source == "images-resized" else crop_and_flip
    peers = partial(file_peers, fit, THUMBNAIL_SIDE if source == "images-thumbnails" else SIDE)
    shape = f"{count:,} x {encoding}, {size[0]:,} x {size[1]:,} {colours}"
    return Case(source, shape, "", partial(write_files, encoding, colours, count, size), peers, ["chain"])


FROM_PHOTOS = [
    *(files("images-cropped", encoding, *shape) for encoding in ENCODINGS for shape in [(128, (500, 375)), (16, (2000, 1500))]),
    *(files("images-cropped", encoding, 128, (500, 375), "grey") for encoding in ("JPEG", "PNG")),
    *(files("images-cropped", encoding, 128, (500, 375), "RGBA") for encoding in ("lossy WebP", "PNG")),
    *(files("images-resized", encoding, 128, (500, 375)) for encoding in ENCODINGS),
    *(files("images-thumbnails", encoding, 1_000, (64, 64)) for encoding in ENCODINGS),
    *(
        Case("images-parquet", f"{rows:,} x JPEG", ".parquet", partial(write_table, rows), table_peers, ["Vec<u8>", "Bytes"])
        for rows in (200, 2_000)
    ),
]
IN_MEMORY = [
    Case("images-memory", f"{rows:,} x {side} x {side}", ".npy", partial(write_array, rows, side), memory_peers, ["chain"])
    for rows, side in [(50_000, 32), (2_000, 32), (20_000, 28), (5_000, 96)]
]
CASES = (FROM_PHOTOS if PHOTOS else []) + IN_MEMORY if os.environ.get("FEEDRAIL_HAS_VISION") == "true" else []
