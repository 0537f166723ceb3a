"""Shuffled epochs of data that the peers hold in memory, or have converted beforehand."""

from functools import partial
from pathlib import Path

import datasets
import numpy as np
import polars as pl
import pyarrow as pa
import safetensors.numpy
import torch
from case import BARE, BARE_ALONE, Case, Epoch, gathering, lists, texts, write_arrow

EVERY_WAY = ["Loader", "batches", "chain", "rows"]
AND_BARE = [*EVERY_WAY, BARE]


def write_arrays(shape: tuple[int, ...], dtype: str, path: Path) -> None:
    rng = np.random.default_rng(0)
    x, y = (rng.random(shape, dtype=np.float32) * 255).astype(dtype), rng.integers(10, size=shape[0])
    if path.suffix == ".npz":
        np.savez(path, x=x, y=y)
    elif path.suffix == ".safetensors":
        safetensors.numpy.save_file({"x": x, "y": y}, path)
    else:
        path.mkdir()
        np.save(path / "x.npy", x)
        np.save(path / "y.npy", y)


def read_arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    if path.is_dir():
        return np.load(path / "x.npy"), np.load(path / "y.npy")
    arrays = np.load(path) if path.suffix == ".npz" else safetensors.numpy.load_file(path)
    return arrays["x"], arrays["y"]


def array_peers(path: Path) -> dict[str, Epoch]:
    x, y = read_arrays(path)

    def with_numpy(rows: np.ndarray) -> int:
        return min(len(x.take(rows, axis=0).astype(np.float32, copy=False)), len(y.take(rows)))

    def with_torch(rows: np.ndarray) -> int:
        return min(len(torch.from_numpy(x.take(rows, axis=0)).float()), len(y.take(rows)))

    return gathering("numpy", len(y), with_numpy) | gathering("numpy and torch", len(y), with_torch)


def array_rows(path: Path) -> dict[str, Epoch]:
    x, y = read_arrays(path)
    return gathering("numpy", len(y), lambda rows: len([(x[row].astype(np.float32), y[row]) for row in rows.tolist()]))


def write_tokens(windows: int, path: Path) -> None:
    np.random.default_rng(0).integers(50_000, size=512 * windows, dtype=np.uint16).tofile(path)


def token_peers(path: Path) -> dict[str, Epoch]:
    windows = np.fromfile(path, np.uint16).reshape(-1, 512)
    return gathering("numpy", len(windows), lambda rows: len(windows.take(rows, axis=0).astype(np.int64)))


def token_rows(path: Path) -> dict[str, Epoch]:
    windows = np.fromfile(path, np.uint16).reshape(-1, 512)
    return gathering("numpy", len(windows), lambda rows: len([windows[row].astype(np.int64) for row in rows.tolist()]))


def in_one_batch(path: Path) -> pa.RecordBatch:
    return pa.ipc.open_file(path).read_all().combine_chunks().to_batches()[0]


def arrow_peers(path: Path) -> dict[str, Epoch]:
    table = in_one_batch(path)
    return gathering("pyarrow", len(table), lambda rows: len(table.take(rows)))


def arrow_rows(path: Path) -> dict[str, Epoch]:
    table = in_one_batch(path)
    return gathering("pyarrow", len(table), lambda rows: len(table.take(rows)[0].to_numpy(zero_copy_only=False)))


def write_texts(rows: int, length: int, path: Path) -> None:
    table = texts(rows, length)
    if path.suffix == ".arrow":
        write_arrow(table, path)
    else:
        pl.DataFrame(table).write_ndjson(path)


def write_ids(rows: int, length: int, path: Path) -> None:
    write_arrow(lists("ids", np.random.default_rng(0).integers(50_000, size=(rows, length), dtype=np.int32)), path)


def converted_peers(path: Path) -> dict[str, Epoch]:
    data = datasets.Dataset.from_json(str(path), cache_dir=str(path.with_suffix(".cache")))
    return gathering("datasets", len(data), lambda rows: len(data[rows.tolist()]["text"]))


def start_peers(_: Path) -> dict[str, Epoch]:
    def epoch() -> int:
        data = torch.utils.data.TensorDataset(torch.ones(150, 4), torch.arange(150))
        rows, _labels = next(iter(torch.utils.data.DataLoader(data, batch_size=16, shuffle=True)))
        return len(2 * rows)

    return {"torch": epoch}


def array(source: str, shape: tuple[int, ...], dtype: str) -> Case:
    name = f"{' x '.join(f'{side:,}' for side in shape)} {dtype}"
    interfaces = AND_BARE if source == "npy" and dtype in ("float32", "uint8") else EVERY_WAY
    suffix = f".{source}" if source in ("npz", "safetensors") else ""
    return Case(source, name, suffix, partial(write_arrays, shape, dtype), array_peers, interfaces, {"rows": array_rows})


CASES = [
    array("npy", (1_200_000, 32), "float32"),
    array("npy", (5_000, 32), "float32"),
    array("npy", (50_000, 768), "float16"),
    array("npy", (50_000, 768), "float32"),
    array("npy", (60_000, 28, 28), "uint8"),
    array("npy", (300_000, 100), "float64"),
    array("npy", (2_000_000, 3), "int16"),
    array("npy", (3_000, 3, 128, 128), "uint8"),
    array("npz", (400_000, 50), "float32"),
    array("safetensors", (100_000, 384), "float16"),
    array("memory", (1_200_000, 32), "float32"),
    array("memory", (5_000, 32), "float32"),
    *(
        Case("tokens", f"{rows:,} x 512", ".bin", partial(write_tokens, rows), token_peers, AND_BARE, {"rows": token_rows})
        for rows in (200_000, 2_000)
    ),
    *(
        Case("mapped-text", f"{rows:,} x {size:,} B", ".arrow", partial(write_texts, rows, size), arrow_peers, [*AND_BARE, BARE_ALONE], {"rows": arrow_rows})
        for rows, size in [(200_000, 1000), (5_000, 1000), (1_000_000, 100), (20_000, 10_000)]
    ),
    *(
        Case("mapped-ids", f"{rows:,} x {size:,} int32", ".arrow", partial(write_ids, rows, size), arrow_peers, EVERY_WAY, {"rows": arrow_rows})
        for rows, size in [(100_000, 512), (2_000, 512), (500_000, 64)]
    ),
    *(
        Case(source, f"{rows:,} x {size:,} B", ".jsonl", partial(write_texts, rows, size), converted_peers, EVERY_WAY)
        for source in ("indexed", "loaded")
        for rows, size in [(200_000, 400), (5_000, 400), (20_000, 8_000)]
    ),
    Case("start", "150 rows", "", Path.touch, start_peers, ["Loader", "par_map and prefetch", BARE]),
]
