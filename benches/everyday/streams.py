"""Epochs of files that both sides read from their start. The peers stop at columns, and do not shuffle."""

import tarfile
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
from case import POOL, Case, Epoch, lists, texts, write_arrow

EVERY_WAY = ["rows", "chain", "shuffled"]


def floats(rows: int, columns: int) -> pa.Table:
    values = np.random.default_rng(0).standard_normal((columns, rows), dtype=np.float32)
    return pa.table({f"x{index}": column for index, column in enumerate(values)})


def embeddings(rows: int, length: int) -> pa.Table:
    return lists("values", np.random.default_rng(0).standard_normal((rows, length), dtype=np.float32))


def write_parquet(table: Callable[[], pa.Table], group: int, codec: str, path: Path) -> None:
    pq.write_table(table(), path, row_group_size=group, compression=codec)


def parquet_peers(path: Path) -> dict[str, Epoch]:
    def by_groups() -> int:
        footer = pq.read_metadata(path)
        groups = range(footer.num_row_groups)
        return sum(POOL.map(lambda group: len(pq.ParquetFile(path, metadata=footer).read_row_group(group, use_threads=False)), groups))

    return {
        "Polars": lambda: len(pl.read_parquet(path)),
        "Polars, streaming": lambda: sum(map(len, pl.scan_parquet(path).collect_batches())),
        "pyarrow": lambda: len(pq.read_table(path)),
        "pyarrow, by groups": by_groups,
    }


def matrix_peers(path: Path) -> dict[str, Epoch]:
    def with_polars() -> int:
        if path.suffix == ".csv":
            frame = pl.read_csv(path, schema=dict.fromkeys(names, pl.Float32))
        else:
            frame = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_ipc(path)
        return len(frame.to_numpy(order="c"))

    def with_arrow() -> int:
        if path.suffix == ".csv":
            table = pa.csv.read_csv(path, convert_options=pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float32())))
        else:
            table = pq.read_table(path) if path.suffix == ".parquet" else pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        return sum(POOL.map(lambda batch: len(batch.to_tensor(row_major=True).to_numpy()), table.to_batches(8192)))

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
    elif path.suffix == ".tar":
        with tarfile.open(path, "w") as archive:
            for index, text in enumerate(strings):
                member = tarfile.TarInfo(f"{index}.txt")
                member.size = len(text)
                archive.addfile(member, BytesIO(text.encode()))
    else:
        {".jsonl": frame.write_ndjson, ".json": frame.write_json, ".csv": frame.write_csv}[path.suffix](path)


def text_peers(path: Path) -> dict[str, Epoch]:
    def members() -> int:
        with tarfile.open(path) as archive:
            return sum(len(file.read()) > 0 for member in archive if (file := archive.extractfile(member)))

    def lines() -> int:
        with path.open() as file:
            return sum(1 for _ in file)

    def strings() -> int:
        reader = pa.ipc.open_file(pa.memory_map(str(path)))
        return sum(len(reader.get_batch(index)[0].to_numpy(zero_copy_only=False)) for index in range(reader.num_record_batches))

    peers: dict[str, dict[str, Epoch]] = {
        ".jsonl": {"Polars": lambda: len(pl.read_ndjson(path)), "pyarrow": lambda: len(pa.json.read_json(path))},
        ".json": {"Polars": lambda: len(pl.read_json(path))},
        ".csv": {"Polars": lambda: len(pl.read_csv(path)), "pyarrow": lambda: len(pa.csv.read_csv(path))},
        ".arrow": {"pyarrow, to strings": strings},
        ".txt": {"Python": lines},
        ".tar": {"tarfile": members},
    }
    return peers[path.suffix]


def parquet(source: str, shape: str, table: Callable[[], pa.Table], group: int, codec: str, interfaces: list[str]) -> Case:
    name = f"{shape}, {codec}, groups of {group:,}"
    return Case(source, name, ".parquet", partial(write_parquet, table, group, codec), parquet_peers, interfaces)


def text(source: str, suffix: str, rows: int, size: int) -> Case:
    interfaces = ["rows", "shuffled"] if source == "tar" else EVERY_WAY
    return Case(source, f"{rows:,} x {size:,} B, {suffix}", suffix, partial(write_texts, rows, size), text_peers, interfaces)


def matrix(suffix: str, rows: int, columns: int, is_quoted: bool = False) -> Case:
    shape, write = f"{rows:,} x {columns}{', quoted' * is_quoted}", partial(write_floats, rows, columns, is_quoted)
    return Case(f"{suffix}-floats", shape, f".{suffix}", write, matrix_peers, ["tensors"])


CASES = [
    *(
        parquet("parquet-text", f"{rows:,} x {size:,} B", partial(texts, rows, size), group, codec, EVERY_WAY)
        for rows, size, group, codec in [
            (30_000, 8_000, 1_000, "snappy"),
            (1_000, 8_000, 1_000, "snappy"),
            (200_000, 1_000, 100_000, "zstd"),
            (1_000_000, 100, 50_000, "snappy"),
        ]
    ),
    *(
        parquet("parquet-lists", f"{rows:,} x {size} float32", partial(embeddings, rows, size), group, codec, [*EVERY_WAY, "tensors"])
        for rows, size, group, codec in [(50_000, 768, 5_000, "snappy"), (1_000, 768, 1_000, "snappy"), (300_000, 96, 300_000, "zstd")]
    ),
    matrix("csv", 200_000, 64),
    matrix("csv", 200_000, 64, is_quoted=True),
    matrix("csv", 2_000, 64),
    matrix("csv", 1_000_000, 8),
    *(matrix(suffix, rows, 64) for suffix in ("parquet", "arrow") for rows in (500_000, 5_000)),
    *(
        text(source, suffix, rows, size)
        for source, suffix in [("json", ".jsonl"), ("json", ".json"), ("csv-text", ".csv"), ("arrow-text", ".arrow"), ("lines", ".txt")]
        for rows, size in [(300_000, 400), (3_000, 400), (15_000, 8_000)]
    ),
    *(text("tar", ".tar", rows, size) for rows, size in [(20_000, 2_000), (500, 2_000)]),
]
