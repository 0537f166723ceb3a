"""Feeds a GPU from torch's DataLoader with pinned memory. It takes and prints what `gpu_images` does.

With --recipe it divides the full recipe as timm does. The workers mix bytes, and a side stream uploads, normalises and
erases each batch while the one before it is in its step.
"""

import argparse
import itertools
import json
import os
import random
from collections.abc import Iterable, Iterator

import torch
from loaders import IMAGES, MEAN, SIDE, STD, Photos, shuffled
from torchvision.transforms import v2

CLASSES = 1000
Batch = tuple[torch.Tensor, ...]


def stamp() -> torch.cuda.Event:
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def cycles_per_ms() -> float:
    """Times torch's spinning kernel. The last of the trials counts, since the clock has risen by then."""
    cycles = 100_000_000
    for _ in range(4):
        start = stamp()
        torch.cuda._sleep(cycles)
        end = stamp()
        end.synchronize()
    return cycles / start.elapsed_time(end)


def stacked(samples: list[torch.Tensor]) -> Batch:
    return (torch.utils.data.default_collate(samples),)


def mixed(samples: list[tuple[torch.Tensor, int]]) -> Batch:
    """MixUp or CutMix of each image with its mirror in the batch. The images stay bytes."""
    images, labels = torch.utils.data.default_collate(samples)
    others = images.flip(0)
    if random.random() < 0.5:
        share = random.betavariate(0.8, 0.8)
        for image, other in zip(images, others, strict=True):
            image.copy_(other.float().lerp_(image.float(), share).round_())
    else:
        half = round(SIDE * random.random() ** 0.5 / 2)
        centre = random.randrange(SIDE), random.randrange(SIDE)
        rows, columns = (slice(max(at - half, 0), min(at + half, SIDE)) for at in centre)
        images[..., rows, columns] = others[..., rows, columns]
        share = 1 - (rows.stop - rows.start) * (columns.stop - columns.start) / SIDE**2
    targets = torch.nn.functional.one_hot(labels, CLASSES).float()
    return images, targets.flip(0).lerp_(targets, share)


class Finish:
    """Normalises a batch of bytes where it lies, and erases a box in a quarter of its images."""

    def __init__(self, device: str):
        self.mean, self.std = (torch.tensor(255 * values, device=device).view(3, 1, 1) for values in (MEAN, STD))
        self.erase = v2.RandomErasing(1.0, inplace=True)

    def __call__(self, images: torch.Tensor) -> torch.Tensor:
        images = images.float().sub_(self.mean).div_(self.std)
        for image in images:
            if random.random() < 0.25 and (box := self.erase.make_params([image]))["v"] is not None:
                image[:, box["i"] : box["i"] + box["h"], box["j"] : box["j"] + box["w"]] = 0
        return images


def prefetched(batches: Iterable[Batch], device: str, finish: Finish | None) -> Iterator[Batch]:
    """Gives each batch once the next one has been started on a side stream."""
    compute, side = torch.cuda.current_stream(), torch.cuda.Stream()
    side.wait_stream(compute)
    ready = None
    for batch in batches:
        with torch.cuda.stream(side):
            images, *rest = (tensor.to(device, non_blocking=True) for tensor in batch)
            started = (finish(images) if finish else images, *rest)
        if ready:
            yield ready
        compute.wait_stream(side)
        for tensor in started:
            tensor.record_stream(compute)
        ready = started
    if ready:
        yield ready


def measure(args: argparse.Namespace, step_ms: int) -> dict[str, float]:
    photos = Photos(args.folder, False, "recipe" if args.recipe else "torchvision")
    loader = torch.utils.data.DataLoader(
        photos,
        IMAGES,
        sampler=shuffled(len(photos)),
        num_workers=len(os.sched_getaffinity(0)),
        collate_fn=mixed if args.recipe else stacked,
        pin_memory=True,
        multiprocessing_context="fork",
    )
    cycles = round(step_ms * cycles_per_ms())
    batches = prefetched(loader, args.device, Finish(args.device) if args.recipe else None)
    steps: list[tuple[torch.cuda.Event, torch.cuda.Event]] = []
    for _ in itertools.islice(batches, args.warm_up + 1 + args.batches):
        # As with feedrail, the host stays two steps ahead at most.
        if len(steps) >= 2:
            steps[-2][1].synchronize()
        start = stamp()
        torch.cuda._sleep(cycles)
        steps.append((start, stamp()))
    torch.cuda.synchronize()
    busy = sum(start.elapsed_time(end) for start, end in steps[args.warm_up + 1 :])
    elapsed = steps[args.warm_up][1].elapsed_time(steps[-1][1])
    return {
        "idle_percent": round(100 * (1 - busy / elapsed), 2),
        "per_second": round(1e3 * args.batches * IMAGES / elapsed),
        "step_ms": step_ms,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--recipe", action="store_true")
    parser.add_argument("--step-ms", default="10")
    parser.add_argument("--warm-up", type=int, default=32)
    parser.add_argument("--batches", type=int, default=200)
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.cuda.set_device(args.device)
    print(f"torch {torch.__version__}, with a worker for each core", flush=True)
    for step_ms in args.step_ms.split(","):
        print(json.dumps(measure(args, int(step_ms))), flush=True)


if __name__ == "__main__":
    main()
