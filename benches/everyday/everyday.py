"""Times the peers, asks `main.rs` to time feedrail in turns with them, and prints a table."""

import math
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import datasets
import images
import random_access
import sequences
import streams
import torch
from case import Case, Epoch

ROUNDS = int(os.environ.get("FEEDRAIL_BENCH_ROUNDS", "5"))
LEAST_SECONDS = 0.1

Run = Callable[[int], tuple[int, float]]
"""Reads so many epochs, and returns their samples and their seconds."""


def run_peer(epoch: Epoch, repeats: int) -> tuple[int, float]:
    began = time.perf_counter()
    return sum(epoch() for _ in range(repeats)), time.perf_counter() - began


def run_feedrail(interface: int, repeats: int) -> tuple[int, float]:
    samples, seconds = input(f"time\t{interface}\t{repeats}\n").split()
    return int(samples), float(seconds)


class Contender:
    def __init__(self, run: Run) -> None:
        run(1)
        self.samples, seconds = run(1)
        self.run, self.repeats = run, math.ceil(LEAST_SECONDS / seconds)

    def rate(self) -> float:
        # The other side's threads stop spinning meanwhile.
        time.sleep(0.02)
        samples, seconds = self.run(self.repeats)
        return samples / seconds


def best(peers: dict[str, Epoch]) -> tuple[str, Contender]:
    return max(((name, Contender(partial(run_peer, epoch))) for name, epoch in peers.items()), key=lambda peer: peer[1].rate())


def files_of(case: Case, work: Path) -> Path:
    path = work / (re.sub(r"\W+", "-", f"{case.source} {case.shape}") + case.suffix)
    if not path.exists():
        draft = path.with_stem(f"draft-{os.getpid()}")
        case.write(draft)
        draft.rename(path)
    return path


def compare(case: Case, path: Path) -> None:
    print("open", case.source, path, *case.interfaces, sep="\t")
    usual = best(case.peers(path))
    for index, interface in enumerate(case.interfaces):
        name, peer = best(case.own_peers[interface](path)) if interface in case.own_peers else usual
        ours = Contender(partial(run_feedrail, index))
        if ours.samples != peer.samples:
            sys.exit(f"{case.source}, {interface}: feedrail read {ours.samples} samples, and {name} {peer.samples}")
        rounds = [(ours.rate(), peer.rate()) for _ in range(ROUNDS)]
        rate, ratios = statistics.median(rate for rate, _ in rounds), sorted(rate / other for rate, other in rounds)
        ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f}-{ratios[-1]:.2f})"
        print(f"| {case.source} | {case.shape} | {interface} | {1e9 / rate:,.0f} | {name} | {ratio} |", flush=True)


def main(work: str, *filters: str) -> None:
    torch.set_num_threads(1)
    datasets.disable_progress_bars()
    Path(work).mkdir(parents=True, exist_ok=True)
    print("| Source | Shape | Interface | Nanoseconds a sample | Best peer | Ratio (range) |\n|---|---|---|---|---|---|")
    for case in random_access.CASES + sequences.CASES + streams.CASES + images.CASES:
        if not filters or any(part in f"{case.source} {case.shape}" for part in filters):
            compare(case, files_of(case, Path(work)))


if __name__ == "__main__":
    main(*sys.argv[1:])
