"""Epochs of files that both sides read from their start.

Beside batches, the peers stop at columns. Beside single rows, they make an object of each value in the first column.
"""

import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
from case import (
    BARE,
    BARE_ALONE,
    POOL,
    Case,
    Epoch,
    lists,
    shuffled_batches,
    texts,
    write_arrow,
)

EVERY_WAY = ["rows", "chain", "shuffled"]
Part: TypeAlias = pl.DataFrame | pa.Table | pa.RecordBatch


def floats(rows: int, columns: int) -> pa.Table:
    values = np.random.default_rng(0).standard_normal((columns, rows), dtype=np.float32)
    return pa.table({f"x{index}": column for index, column in enumerate(values)})


def embeddings(rows: int, length: int) -> pa.Table:
    return lists("values", np.random.default_rng(0).standard_normal((rows, length), dtype=np.float32))


def write_parquet(table: Callable[[], pa.Table], group: int, codec: str, path: Path) -> None:
    pq.write_table(table(), path, row_group_size=group, compression=codec)


def objects(part: Part) -> int:
    column = part.to_series().to_numpy() if isinstance(part, pl.DataFrame) else part[0].to_numpy(zero_copy_only=False)
    return len(column)


def shuffled_objects(part: Part) -> int:
    order = np.random.default_rng(0).permutation(len(part))
    return objects(part[order] if isinstance(part, pl.DataFrame) else part.take(order))


def whole_readers(path: Path) -> dict[str, Callable[[], Part]]:
    readers: dict[str, dict[str, Callable[[Path], Part]]] = {
        ".parquet": {"Polars": pl.read_parquet, "pyarrow": pq.read_table},
        ".jsonl": {"Polars": pl.read_ndjson, "pyarrow": pa.json.read_json},
        ".json": {"Polars": pl.read_json},
        ".csv": {"Polars": pl.read_csv, "pyarrow": pa.csv.read_csv},
        ".arrow": {"Polars": pl.read_ipc, "pyarrow": lambda path: pa.ipc.open_file(pa.OSFile(str(path))).read_all()},
    }
    return {name: partial(read, path) for name, read in readers[path.suffix].items()}


def table_peers(count: Callable[[Part], int], path: Path) -> dict[str, Epoch]:
    """Each way to read a table, with `count` called on all of it or on each part. A shuffle needs all of it."""

    def of_whole(read: Callable[[], Part]) -> int:
        return count(read())

    def by_groups() -> int:
        footer = pq.read_metadata(path)
        read = partial(pq.ParquetFile, path, metadata=footer)
        return sum(POOL.map(lambda group: count(read().read_row_group(group, use_threads=False)), range(footer.num_row_groups)))

    def by_batches() -> int:
        reader = pa.ipc.open_file(pa.OSFile(str(path)))
        return sum(count(reader.get_batch(index)) for index in range(reader.num_record_batches))

    in_parts: dict[str, dict[str, Epoch]] = {
        ".parquet": {
            "Polars, streaming": lambda: sum(map(count, pl.scan_parquet(path).collect_batches())),
            "pyarrow, by groups": by_groups,
        },
        ".arrow": {"pyarrow, by batches": by_batches},
    }
    peers: dict[str, Epoch] = {name: partial(of_whole, read) for name, read in whole_readers(path).items()}
    return peers if count is shuffled_objects else peers | in_parts.get(path.suffix, {})


def matrix_peers(is_shuffled: bool, path: Path) -> dict[str, Epoch]:
    def count(matrix: np.ndarray) -> int:
        if not is_shuffled:
            return len(matrix)
        return sum(len(matrix.take(rows, axis=0)) for rows in shuffled_batches(len(matrix)))

    def with_polars() -> int:
        if path.suffix == ".csv":
            frame = pl.read_csv(path, schema=dict.fromkeys(names, pl.Float32))
        else:
            frame = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_ipc(path)
        return count(frame.to_numpy(order="c"))

    def with_arrow() -> int:
        if path.suffix == ".csv":
            table = pa.csv.read_csv(path, convert_options=pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float32())))
        else:
            table = pq.read_table(path) if path.suffix == ".parquet" else pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        parts = POOL.map(lambda batch: batch.to_tensor(row_major=True).to_numpy(), table.to_batches(8192))
        return count(np.concatenate(list(parts))) if is_shuffled else sum(map(len, parts))

    names = pl.scan_csv(path).collect_schema().names() if path.suffix == ".csv" else []
    return {"Polars": with_polars, "pyarrow": with_arrow}


def write_floats(rows: int, columns: int, is_quoted: bool, path: Path) -> None:
    table = floats(rows, columns)
    if path.suffix == ".csv":
        pl.DataFrame(table).write_csv(path, quote_style="always" if is_quoted else "necessary")
    elif path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=100_000)
    else:
        write_arrow(table, path, 10_000)


def write_texts(rows: int, length: int, path: Path) -> None:
    table = texts(rows, length)
    frame, strings = pl.DataFrame(table), table["text"].to_pylist()
    if path.suffix == ".arrow":
        write_arrow(table, path)
    elif path.suffix == ".txt":
        path.write_text("\n".join(strings) + "\n")
    elif path.suffix == ".prefixed":
        path.write_bytes(b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, strings)))
    elif path.suffix == ".tar":
        with tarfile.open(path, "w") as archive:
            for index, text in enumerate(strings):
                member = tarfile.TarInfo(f"{index}.txt")
                member.size = len(text)
                archive.addfile(member, BytesIO(text.encode()))
    else:
        {".jsonl": frame.write_ndjson, ".json": frame.write_json, ".csv": frame.write_csv}[path.suffix](path)


def python_peers(shuffles: bool, path: Path) -> dict[str, Epoch]:
    def records() -> Iterator[str | bytes]:
        if path.suffix == ".txt":
            with path.open() as lines:
                yield from lines
        elif path.suffix == ".prefixed":
            with path.open("rb") as stream:
                while length := stream.read(4):
                    yield stream.read(int.from_bytes(length, "little")).decode()
        else:
            with tarfile.open(path) as archive:
                yield from (file.read() for member in archive if (file := archive.extractfile(member)))

    def shuffled() -> int:
        held = list(records())
        return len([held[index] for index in np.random.default_rng(0).permutation(len(held)).tolist()])

    return {"Python": shuffled if shuffles else lambda: sum(1 for _ in records())}


def table(source: str, shape: str, suffix: str, write: Callable[[Path], None], interfaces: list[str]) -> Case:
    own = {"rows": partial(table_peers, objects), "shuffled": partial(table_peers, shuffled_objects)}
    bare = [BARE, BARE_ALONE] if suffix in (".arrow", ".parquet") else []
    return Case(source, shape, suffix, write, partial(table_peers, len), interfaces + bare, own)


def parquet(source: str, shape: str, rows: Callable[[], pa.Table], group: int, codec: str, interfaces: list[str]) -> Case:
    return table(source, f"{shape}, {codec}, groups of {group:,}", ".parquet", partial(write_parquet, rows, group, codec), interfaces)


def text(source: str, suffix: str, rows: int, size: int) -> Case:
    shape, write = f"{rows:,} x {size:,} B, {suffix}", partial(write_texts, rows, size)
    if source not in ("lines", "custom", "tar"):
        return table(source, shape, suffix, write, EVERY_WAY)
    interfaces = ["rows", "shuffled"] if source == "tar" else EVERY_WAY
    return Case(source, shape, suffix, write, partial(python_peers, False), interfaces, {"shuffled": partial(python_peers, True)})


def matrix(suffix: str, rows: int, columns: int, is_quoted: bool = False) -> Case:
    shape, write = f"{rows:,} x {columns:,}{', quoted' * is_quoted}", partial(write_floats, rows, columns, is_quoted)
    own = {"shuffled tensors": partial(matrix_peers, True)}
    return Case(f"{suffix}-floats", shape, f".{suffix}", write, partial(matrix_peers, False), ["tensors", "shuffled tensors"], own)


CASES = [
    *(
        parquet("parquet-text", f"{rows:,} x {size:,} B", partial(texts, rows, size), group, codec, EVERY_WAY)
        for rows, size, group, codec in [
            (30_000, 8_000, 1_000, "snappy"),
            (1_000, 8_000, 1_000, "snappy"),
            (200_000, 1_000, 100_000, "zstd"),
            (1_000_000, 100, 50_000, "snappy"),
            (100_000, 300, 100, "lz4"),
            (30_000, 2_000, 10_000, "gzip"),
        ]
    ),
    *(
        parquet("parquet-lists", f"{rows:,} x {size} float32", partial(embeddings, rows, size), group, codec, [*EVERY_WAY, "tensors"])
        for rows, size, group, codec in [
            (50_000, 768, 5_000, "snappy"),
            (1_000, 768, 1_000, "snappy"),
            (300_000, 96, 300_000, "zstd"),
            (10_000, 1_536, 500, "zstd"),
        ]
    ),
    matrix("csv", 200_000, 64),
    matrix("csv", 200_000, 64, is_quoted=True),
    matrix("csv", 2_000, 64),
    matrix("csv", 1_000_000, 8),
    *(matrix(suffix, 10_000, 1_000) for suffix in ("csv", "parquet", "arrow")),
    *(matrix(suffix, rows, 64) for suffix in ("parquet", "arrow") for rows in (500_000, 5_000)),
    *(
        text(source, suffix, rows, size)
        for source, suffix in [("json", ".jsonl"), ("json", ".json"), ("csv-text", ".csv"), ("arrow-text", ".arrow"), ("lines", ".txt")]
        for rows, size in [(300_000, 400), (3_000, 400), (15_000, 8_000)]
    ),
    *(text("custom", ".prefixed", rows, size) for rows, size in [(300_000, 400), (15_000, 8_000)]),
    *(text("tar", ".tar", rows, size) for rows, size in [(20_000, 2_000), (500, 2_000)]),
]
