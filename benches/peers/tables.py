"""Polars, pyarrow and Vortex on the table case. Each batch ends as the numpy arrays that feedrail's tensors match."""

import importlib
import itertools
import json
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

ROWS = 8192
DENSE = [f"I{n}" for n in range(1, 14)]
SPARSE = [f"C{n}" for n in range(1, 27)]
LISTS = ["hist", "tags"]
TYPES = {"label": pa.int32()} | dict.fromkeys(DENSE, pa.float32()) | dict.fromkeys(SPARSE, pa.int64()) | dict.fromkeys(LISTS, pa.string())

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, list[tuple[np.ndarray, np.ndarray]]]


def values_and_offsets(lists: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    if pa.types.is_string(lists.type) or pa.types.is_large_string(lists.type):
        lists = pc.split_pattern(lists, ",").cast(pa.list_(pa.int64()))
    return lists.values.to_numpy(), lists.offsets.to_numpy().astype(np.int64, copy=False)


def from_polars(frame: pl.DataFrame) -> Arrays:
    dense, sparse = (frame.select(names).fill_null(0).to_numpy(order="c") for names in (DENSE, SPARSE))
    return frame["label"].to_numpy(), dense, sparse, [values_and_offsets(frame[name].rechunk().to_arrow()) for name in LISTS]


def from_arrow(batch: pa.RecordBatch) -> Arrays:
    def matrix(names: list[str]) -> np.ndarray:
        columns = [pc.fill_null(column, 0) if column.null_count else column for column in map(batch.column, names)]
        return pa.record_batch(columns, names).to_tensor(row_major=True).to_numpy()

    return batch["label"].to_numpy(), matrix(DENSE), matrix(SPARSE), [values_and_offsets(batch[name]) for name in LISTS]


def ahead(work: Callable, items: Iterable, threads: int) -> Iterator:
    """Maps `items` in order on threads, as both libraries release the interpreter's lock."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def groups(paths: list[Path]) -> Iterator[tuple[Path, int, int, int]]:
    """Each row group's file, number, first row and length, without end."""
    found = []
    for path in paths:
        footer = pq.read_metadata(path)
        lengths = [footer.row_group(n).num_rows for n in range(footer.num_row_groups)]
        found += [(path, n, sum(lengths[:n]), length) for n, length in enumerate(lengths)]
    return itertools.cycle(found)


def polars_loader(paths: list[Path], way: str, threads: int) -> Iterator[Arrays]:
    if way == "groups":
        return ahead(lambda group: from_polars(pl.scan_parquet(group[0]).slice(*group[2:]).collect()), groups(paths), threads)
    if way == "files":
        return ahead(lambda path: from_polars(pl.read_parquet(path)), itertools.cycle(paths), threads)
    frames = (frame for _ in itertools.count() for frame in pl.scan_parquet(paths).collect_batches(chunk_size=int(way)))
    return ahead(from_polars, frames, threads)


def pyarrow_loader(paths: list[Path], way: str, threads: int) -> Iterator[Arrays]:
    if paths[0].suffix == ".tsv":
        options = {
            "read_options": pa.csv.ReadOptions(column_names=list(TYPES), block_size=4 << 20 if way == "files" else int(way)),
            "parse_options": pa.csv.ParseOptions(delimiter="\t", quote_char=False),
            "convert_options": pa.csv.ConvertOptions(column_types=TYPES, strings_can_be_null=True),
        }
        read = (lambda path: pa.csv.read_csv(path, **options).to_batches()) if way == "files" else (lambda path: pa.csv.open_csv(path, **options))
        return ahead(from_arrow, (batch for path in itertools.cycle(paths) for batch in read(path)), threads)
    if way == "groups":
        def read_group(group: tuple[Path, int, int, int]) -> list[Arrays]:
            return [from_arrow(batch) for batch in pq.ParquetFile(group[0]).iter_batches(ROWS, [group[1]], use_threads=False)]

        return itertools.chain.from_iterable(ahead(read_group, groups(paths), threads))
    batches = (batch for path in itertools.cycle(paths) for batch in pq.ParquetFile(path).iter_batches(int(way)))
    return ahead(from_arrow, batches, threads)


def vortex_loader(paths: list[Path], way: str, threads: int) -> Iterator[Arrays]:
    """Reads the same rows from files of Vortex's own format."""
    import vortex

    mapping, rows = way.split("+")
    files = [vortex.open(str(path), memory_map=mapping == "mapped", without_segment_cache=True) for path in paths]
    schema = pq.read_schema(paths[0].parent.with_name("parquet") / "0.parquet")
    batches = (batch for file in itertools.cycle(files) for batch in file.to_arrow(batch_size=int(rows), schema=schema))
    return ahead(from_arrow, batches, threads)


def in_batches(parts: Iterator[Arrays]) -> Iterator[Arrays]:
    """Cuts views, which costs no copy. Unlike feedrail, it leaves a short batch at the end of each part."""
    for labels, dense, sparse, lists in parts:
        for start in range(0, len(labels), ROWS):
            rows = slice(start, start + ROWS)
            cut = [(values, offsets[start : start + ROWS + 1]) for values, offsets in lists]
            yield labels[rows], dense[rows], sparse[rows], [(values[ends[0] : ends[-1]], ends - ends[0]) for values, ends in cut]


def main(peer: str, setting: str, _: str, folder: str, batches: str) -> None:
    way, threads = setting.split("/")
    importlib.import_module(peer)
    began = time.perf_counter()
    loader = in_batches(globals()[f"{peer}_loader"](sorted(Path(folder).iterdir()), way, int(threads)))
    next(loader)
    first, total = time.perf_counter(), 0
    while total < ROWS * (int(batches) - 1):
        total += len(next(loader)[0])
    rate = total / (time.perf_counter() - first)
    print(json.dumps({"per_second": rate, "first_batch_ms": 1e3 * (first - began)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
