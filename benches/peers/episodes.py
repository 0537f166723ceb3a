"""Writes a table in LeRobot's layout, and reads shuffled windows from it by LeRobot's method.

That method maps the table with `datasets`, and looks up each column's clamped rows for each sample.
torch's loader runs it with its best number of workers. `benches/episodes.rs` runs this.
"""

import json
import os
import sys
import time
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from torch.utils.data import DataLoader

EPISODE = 400
FILE = 2_000_000
WIDTH = 14
BATCH = 64
OFFSETS = {"observation.state": range(-1, 1), "action": range(16)}


def write(folder: Path, rows: int) -> None:
    """Uses pyarrow's defaults: row groups of a million rows, and pages packed with Snappy."""
    rng = np.random.default_rng(0)
    chunk = folder / "data/chunk-000"
    chunk.mkdir(parents=True)
    for number, start in enumerate(range(0, rows, FILE)):
        index = np.arange(start, min(start + FILE, rows))
        columns = {name: pa.FixedSizeListArray.from_arrays(rng.random(len(index) * WIDTH, np.float32), WIDTH) for name in OFFSETS}
        steps: np.ndarray = index % EPISODE
        columns |= {"timestamp": (steps / 30).astype(np.float32), "frame_index": steps, "episode_index": index // EPISODE, "index": index}
        pq.write_table(pa.table(columns), chunk / f"file-{number:03}.parquet")


def read(folder: Path, batches: int) -> None:
    datasets.disable_progress_bars()
    began = time.perf_counter()
    files = sorted(str(path) for path in folder.glob("data/*/*.parquet"))
    table = datasets.Dataset.from_parquet(files, cache_dir=str(folder.parent / "cache")).with_format("numpy")
    columns = {name: table.select_columns(name) for name in OFFSETS}
    opened = time.perf_counter()

    def sample(index: int) -> dict[str, np.ndarray]:
        item = table[index]
        start = int(item["episode_index"]) * EPISODE
        for name, offsets in OFFSETS.items():
            wanted = [index + offset for offset in offsets]
            rows = [min(max(row, start), start + EPISODE - 1) for row in wanted]
            item[name] = columns[name][rows][name]
            item[f"{name}_is_pad"] = np.not_equal(rows, wanted)
        return item

    def batch(indices: list[int]) -> dict[str, np.ndarray]:
        samples = [sample(index) for index in indices]
        return {name: np.stack([each[name] for each in samples]) for name in samples[0]}

    def rate(workers: int) -> float:
        order = np.random.default_rng(workers).choice(len(table), batches * BATCH, replace=False).tolist()
        loader = iter(DataLoader(order, batch_size=BATCH, collate_fn=batch, num_workers=workers))
        next(loader)
        first = time.perf_counter()
        return sum(len(each["action"]) for each in loader) / (time.perf_counter() - first)

    cores = len(os.sched_getaffinity(0))
    print(json.dumps({"per_second": max(rate(workers) for workers in (0, cores, cores + 1)), "open_s": opened - began}))


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
