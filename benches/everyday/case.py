"""What a case is, and what the cases share."""

import pydoc_data.topics
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from os import sched_getaffinity
from pathlib import Path

import numpy as np
import pyarrow as pa

BATCH = 256
BARE, BARE_ALONE = "bare loop", "bare loop, one thread"
"""The interfaces that do without feedrail, for cases in which the peer may be ahead."""
CORES = len(sched_getaffinity(0))
POOL = ThreadPoolExecutor(CORES)

Epoch = Callable[[], int]
"""Reads one epoch, and returns its number of samples."""


@dataclass
class Case:
    source: str
    """What the Rust side calls the data."""
    shape: str
    suffix: str
    write: Callable[[Path], object]
    peers: Callable[[Path], dict[str, Epoch]]
    interfaces: Sequence[str]
    own_peers: Mapping[str, Callable[[Path], dict[str, Epoch]]] = field(default_factory=dict)
    """The peers of those interfaces that have others."""


def shuffled_batches(rows: int) -> Iterator[np.ndarray]:
    order = np.random.default_rng(0).permutation(rows)
    return (order[start : start + BATCH] for start in range(0, rows, BATCH))


def loading(name: str, epoch: Callable[[], Iterable[np.ndarray]], load: Callable[[np.ndarray], int]) -> dict[str, Epoch]:
    """Epochs on one thread, and on a thread for each core. The threads do not keep the batches in order."""

    def on_threads() -> int:
        batches = list(epoch())
        return sum(POOL.map(lambda first: sum(map(load, batches[first::CORES])), range(CORES)))

    return {name: lambda: sum(map(load, epoch())), f"{name}, threads": on_threads}


def gathering(name: str, rows: int, load: Callable[[np.ndarray], int]) -> dict[str, Epoch]:
    """The same, for shuffled batches of so many rows in all."""
    return loading(name, lambda: shuffled_batches(rows), load)


def texts(rows: int, length: int) -> pa.Table:
    """Labelled texts of half to one and a half times `length`, of words drawn from Python's manual."""
    rng, words = np.random.default_rng(0), re.findall(r"[A-Za-z]+[.,]?", " ".join(pydoc_data.topics.topics.values()))
    prose = " ".join(words[index] for index in rng.integers(len(words), size=4_000_000))
    spans = zip(rng.integers(len(prose) - 2 * length, size=rows), rng.integers(length // 2, length * 3 // 2, size=rows))
    return pa.table({"text": [prose[start : start + size] for start, size in spans], "label": rng.integers(10, size=rows)})


def lists(name: str, values: np.ndarray) -> pa.Table:
    offsets = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    return pa.table({name: pa.ListArray.from_arrays(offsets, values.ravel())})


def write_arrow(table: pa.Table, path: Path, rows: int = 1000) -> None:
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=rows)
