"""Runs one peer once: loaders.py PEER WAY/WORKERS CASE PATH BATCHES. It prints what `throughput` prints."""

import itertools
import json
import math
import random
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

SIDE, IMAGES, WINDOW, WINDOWS = 224, 64, 2048, 32
MEAN, STD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
GAIN, BIAS = (1 / 255 / STD)[:, None, None], (MEAN / STD)[:, None, None]


def crop_box(width: int, height: int) -> tuple[slice, slice]:
    for _ in range(10):
        area = width * height * random.uniform(0.08, 1)
        aspect = math.exp(random.uniform(-1, 1) * math.log(4 / 3))
        across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < across <= width and 0 < down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return slice(top, top + down), slice(left, left + across)
    return slice(0, height), slice(0, width)


def normalized(planes: np.ndarray) -> np.ndarray:
    scaled = planes * GAIN
    scaled -= BIAS
    return scaled


class Photos:
    """Decodes with torchvision, with SPDL's FFmpeg, or with OpenCV, which is spared the antialiasing."""

    def __init__(self, folder: str, is_float: bool, library: str):
        self.paths = sorted(str(p) for p in Path(folder).rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
        self.is_float, self.load = is_float, getattr(self, library)(is_float)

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
    def recipe(is_float: bool) -> Callable[[str], tuple]:
        """The full recipe, but for the mixing of batches. It adds a label. As bytes, it is not yet erased."""
        import torch
        from torchvision.io import decode_image
        from torchvision.transforms import InterpolationMode, v2

        on_bytes = [
            v2.RandomResizedCrop(SIDE, interpolation=InterpolationMode.BICUBIC, antialias=True),
            v2.RandomHorizontalFlip(),
            v2.RandAugment(2, 9, interpolation=InterpolationMode.BILINEAR),
        ]
        on_floats = [
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(MEAN.tolist(), STD.tolist(), inplace=True),
            v2.RandomErasing(0.25, inplace=True),
        ]
        transform = v2.Compose(on_bytes + on_floats if is_float else on_bytes)
        return lambda path: (transform(decode_image(path, mode="RGB")), 0)

    @staticmethod
    def opencv(is_float: bool):
        import cv2

        def load(path: str) -> np.ndarray:
            cv2.setNumThreads(0)
            image = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
            image = cv2.resize(image[crop_box(image.shape[1], image.shape[0])], (SIDE, SIDE))
            if random.random() < 0.5:
                image = cv2.flip(image, 1)
            return normalized(np.stack(cv2.split(image))) if is_float else image

        return load

    @staticmethod
    def ffmpeg(is_float: bool) -> Callable[[str], np.ndarray]:
        import spdl.io

        def load(path: str) -> np.ndarray:
            packets = spdl.io.demux_image(path)
            rows, columns = crop_box(packets.width, packets.height)
            steps = [
                f"crop={columns.stop - columns.start}:{rows.stop - rows.start}:{columns.start}:{rows.start}",
                f"scale={SIDE}:{SIDE}:flags=bilinear",
                *["hflip"] * (random.random() < 0.5),
                "format=rgb24",
            ]
            frames = spdl.io.decode_packets(packets, filter_desc=",".join(steps))
            image = spdl.io.to_numpy(spdl.io.convert_frames(frames))
            return normalized(image.transpose(2, 0, 1).copy()) if is_float else image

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


def torch_loader(data: Photos | Windows, batch: int, way: str, workers: int, collate: Callable | None = None) -> Iterator:
    """The way is the number of batches that each worker prefetches."""
    import torch

    torch.set_num_threads(1)
    options = {"num_workers": workers, "prefetch_factor": int(way) if workers else None, "collate_fn": collate}
    return iter(torch.utils.data.DataLoader(data, batch, sampler=shuffled(len(data)), **options))


def mixing_loader(data: Photos, batch: int, way: str, workers: int) -> Iterator:
    """torch's loader, whose workers also apply MixUp or CutMix."""
    import torch
    from torchvision.transforms import v2

    mix = v2.RandomChoice([v2.MixUp(alpha=0.8, num_classes=1000), v2.CutMix(alpha=1.0, num_classes=1000)])
    batches = torch_loader(data, batch, way, workers, lambda samples: mix(*torch.utils.data.default_collate(samples)))
    return (images for images, _ in batches)


def grain_loader(data: Photos | Windows, batch: int, way: str, workers: int) -> Iterator:
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    threads = workers if way == "threads" else 0
    options = grain.ReadOptions(num_threads=threads, prefetch_buffer_size=2 * batch if threads else 0)
    batches = grain.MapDataset.source(data).shuffle(seed=0).repeat().to_iter_dataset(options).batch(batch)
    return iter(batches if way == "threads" else batches.mp_prefetch(grain.MultiprocessingOptions(workers, 2)))


def spdl_loader(data: Photos | Windows, batch: int, _: str, threads: int) -> Iterator:
    from spdl.pipeline import PipelineBuilder

    data[0]  # SPDL drops the samples that fail, so a broken decoder would run for ever.
    source = PipelineBuilder().add_source(shuffled(len(data))).pipe(data.__getitem__, concurrency=threads)
    pipeline = source.aggregate(batch).pipe(np.stack).add_sink(2).build(num_threads=threads + 1)
    with pipeline.auto_stop():
        yield from pipeline


def dali_loader(data: Photos, batch: int, way: str, threads: int) -> Iterator:
    """DALI's CPU pipeline, which decodes only the crop's rows. The way is the depth of its queue."""
    from nvidia.dali import Pipeline, fn, types

    with Pipeline(batch, threads, device_id=None, prefetch_queue_depth=int(way)) as pipeline:
        files, _ = fn.readers.file(files=data.paths, shuffle_after_epoch=True)
        crops = fn.decoders.image_random_crop(files, random_area=[0.08, 1], random_aspect_ratio=[3 / 4, 4 / 3])
        images, flips = fn.resize(crops, size=[SIDE, SIDE]), fn.random.coin_flip()
        if data.is_float:
            normal = {"mean": (255 * MEAN).tolist(), "std": (255 * STD).tolist(), "dtype": types.FLOAT}
            pipeline.set_outputs(fn.crop_mirror_normalize(images, mirror=flips, **normal))
        else:
            pipeline.set_outputs(fn.flip(images, horizontal=flips))
    return (pipeline.run()[0] for _ in itertools.count())


def numpy_loader(data: Windows, batch: int, *_: object) -> Iterator:
    order = shuffled(len(data))
    return (data[list(itertools.islice(order, batch))] for _ in itertools.count())


def main(peer: str, setting: str, case: str, path: str, batches: str) -> None:
    # Importing is not counted in the first batch.
    __import__({"spdl": "spdl.pipeline", "dali": "nvidia.dali"}.get(peer, peer))
    way, workers = setting.split("/")
    data: Photos | Windows
    if case == "tokens":
        data, batch, each = Windows(path), WINDOWS, WINDOW
    elif case == "recipe":
        peer, data, batch, each = "mixing", Photos(path, True, "recipe"), IMAGES, 1
    else:
        library = {"torch": "torchvision", "spdl": way}.get(peer, "opencv")
        data, batch, each = Photos(path, case == "f32", library), IMAGES, 1
    began = time.perf_counter()
    loader = globals()[f"{peer}_loader"](data, batch, way, int(workers))
    next(loader)
    first = time.perf_counter()
    total = each * sum(len(rows) for rows in itertools.islice(loader, int(batches) - 1))
    rate = total / (time.perf_counter() - first)
    print(json.dumps({"per_second": rate, "first_batch_ms": 1e3 * (first - began)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
