"""Runs one peer once: loaders.py PEER SETTING CASE PATH BATCHES. It prints what `throughput` prints."""

import itertools
import json
import math
import random
import sys
import time
from pathlib import Path

import numpy as np

SIDE, IMAGES, WINDOW, WINDOWS = 224, 64, 2048, 32
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def crop_box(width: int, height: int) -> tuple[slice, slice]:
    for _ in range(10):
        area = width * height * random.uniform(0.08, 1)
        aspect = math.exp(random.uniform(-1, 1) * math.log(4 / 3))
        across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < across <= width and 0 < down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return slice(top, top + down), slice(left, left + across)
    return slice(None), slice(None)


class Photos:
    """Decodes with torchvision, or with OpenCV, which is spared the antialiasing."""

    def __init__(self, folder: str, is_float: bool, library: str):
        self.paths = sorted(str(p) for p in Path(folder).rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
        self.load = {"torchvision": self.torchvision, "opencv": self.opencv}[library](is_float)

    @staticmethod
    def torchvision(is_float: bool):
        import torch
        from torchvision.io import decode_image
        from torchvision.transforms import v2

        steps = [v2.RandomResizedCrop(SIDE, antialias=True), v2.RandomHorizontalFlip()]
        if is_float:
            steps += [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN.tolist(), STD.tolist(), inplace=True)]
        transform = v2.Compose(steps)
        return lambda path: transform(decode_image(path, mode="RGB"))

    @staticmethod
    def opencv(is_float: bool):
        import cv2

        cv2.setNumThreads(0)
        gain, bias = (1 / 255 / STD)[:, None, None], (MEAN / STD)[:, None, None]

        def load(path: str):
            image = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
            image = cv2.resize(image[crop_box(image.shape[1], image.shape[0])], (SIDE, SIDE))
            if random.random() < 0.5:
                image = cv2.flip(image, 1)
            if is_float:
                image = np.stack(cv2.split(image)) * gain
                image -= bias
            return image

        return load

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int):
        return self.load(self.paths[index])


class Windows:
    def __init__(self, path: str):
        tokens = np.asarray(np.memmap(path, np.uint16, "r"))
        self.rows = tokens[: len(tokens) // WINDOW * WINDOW].reshape(-1, WINDOW)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index].astype(np.int64)


def shuffled(count: int):
    while True:
        yield from np.random.permutation(count).tolist()


def torch_loader(data, batch: int, workers: int):
    import torch

    torch.set_num_threads(1)
    return torch.utils.data.DataLoader(data, batch, sampler=shuffled(len(data)), num_workers=workers)


def grain_loader(data, batch: int, threads: int):
    import grain

    options = grain.ReadOptions(num_threads=threads, prefetch_buffer_size=2 * batch if threads else 0)
    return grain.MapDataset.source(data).shuffle(seed=0).repeat().to_iter_dataset(options).batch(batch)


def spdl_loader(data, batch: int, threads: int):
    from spdl.pipeline import PipelineBuilder

    source = PipelineBuilder().add_source(shuffled(len(data))).pipe(data.__getitem__, concurrency=threads)
    pipeline = source.aggregate(batch).pipe(np.stack).add_sink(2).build(num_threads=threads + 1)
    with pipeline.auto_stop():
        yield from pipeline


def numpy_loader(data, batch: int, _: int):
    order = shuffled(len(data))
    return (data[list(itertools.islice(order, batch))] for _ in itertools.count())


def main(peer: str, setting: str, case: str, path: str, batches: str) -> None:
    __import__({"spdl": "spdl.pipeline"}.get(peer, peer))  # Importing is not counted in the first batch.
    if case == "tokens":
        data, batch, each = Windows(path), WINDOWS, WINDOW
    else:
        data, batch, each = Photos(path, case == "f32", "torchvision" if peer == "torch" else "opencv"), IMAGES, 1
    began = time.perf_counter()
    loader = iter(globals()[f"{peer}_loader"](data, batch, int(setting)))
    next(loader)
    first = time.perf_counter()
    total = each * sum(len(rows) for rows in itertools.islice(loader, int(batches) - 1))
    rate = total / (time.perf_counter() - first)
    print(json.dumps({"per_second": rate, "first_batch_ms": 1e3 * (first - began)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
