"""Feeds a GPU from torch's DataLoader with pinned memory. It takes and prints what `gpu_images` does."""

import argparse
import itertools
import json
import os

import torch
from loaders import IMAGES, Photos, shuffled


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


def measure(args: argparse.Namespace, step_ms: int) -> dict[str, float]:
    photos = Photos(args.folder, False, "torchvision")
    loader = torch.utils.data.DataLoader(
        photos, IMAGES, sampler=shuffled(len(photos)), num_workers=len(os.sched_getaffinity(0)), pin_memory=True
    )
    cycles = round(step_ms * cycles_per_ms())
    compute, copies = torch.cuda.current_stream(), torch.cuda.Stream()
    steps: list[tuple[torch.cuda.Event, torch.cuda.Event]] = []
    for batch in itertools.islice(loader, args.warm_up + 1 + args.batches):
        # As with feedrail, copies have a stream of their own, and the host stays two steps ahead at most.
        with torch.cuda.stream(copies):
            images = batch.to(args.device, non_blocking=True)
        if len(steps) >= 2:
            steps[-2][1].synchronize()
        compute.wait_stream(copies)
        images.record_stream(compute)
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
