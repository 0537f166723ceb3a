"""Times the `feedrail` command beside `datasets`, Pillow and Polars.

Usage: command.py FEEDRAIL WORK PHOTOS [CASE...]

WORK is the folder that `run` fills. Each round of each side is a process of its own. feedrail's time is that of its whole
process, and a peer's leaves out its start and its imports. The two sides' results are compared.
"""

import json
import math
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import data

ROUNDS = 3
CORES = len(os.sched_getaffinity(0))
END = 50256
# A peer imports what it needs, and returns the work to time.
Work = Callable[[], list[float]]


def tokenize(setting: str, folder: Path, scratch: Path) -> Work:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    import datasets
    from transformers import PreTrainedTokenizerFast

    datasets.disable_progress_bars()
    files = [str(path) for path in sorted(folder.rglob("*.jsonl"))]
    # Converting the JSON to Arrow is not timed, although feedrail's time includes parsing it.
    texts = datasets.Dataset.from_json(files, cache_dir=str(scratch / "cache"))

    def work() -> list[float]:
        tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder.with_name("gpt2.json")))

        def encode(batch: dict[str, list[str]]) -> dict[str, list[list[int]]]:
            encoded = tokenizer(batch["text"], return_attention_mask=False, split_special_tokens=True)
            return {"input_ids": [[*ids, END] for ids in encoded["input_ids"]]}

        ids = texts.map(encode, batched=True, batch_size=int(setting), num_proc=CORES, remove_columns=["text"])
        ids.save_to_disk(scratch / "out")
        return [len(ids), sum(len(chunk.flatten()) for chunk in ids.data["input_ids"].chunks)]

    return work


def decode(path: Path) -> None:
    from PIL import Image

    with Image.open(path) as image:
        image.load()


def check(setting: str, folder: Path, _: Path) -> Work:
    from PIL import Image

    Image.init()

    def work() -> list[float]:
        with multiprocessing.get_context("fork").Pool(CORES) as pool:
            return [len(pool.map(decode, sorted(folder.rglob("*.jpg")), int(setting)))]

    return work


def stats(setting: str, folder: Path, _: Path) -> Work:
    """The same figures as feedrail's, but for the histograms."""
    import polars as pl

    def figures(name: str, column: pl.Expr) -> list[pl.Expr]:
        return [getattr(column, figure)().alias(f"{name} {figure}") for figure in ("null_count", "min", "max", "mean", "std")]

    def work() -> list[float]:
        table, wanted = pl.scan_parquet(folder / "*.parquet"), []
        for name, kind in table.collect_schema().items():
            if kind == pl.List:
                wanted += figures(name, pl.col(name).list.len()) + figures(f"{name}[]", pl.col(name).explode().drop_nulls())
            else:
                wanted += figures(name, pl.col(name))
        engine: Any = setting
        found = table.select(wanted).collect(engine=engine).row(0, named=True)
        return [found[name] for name in ("I1 null_count", "C1 max", "C1 std", "hist mean", "hist[] mean")]

    return work


def result_of(case: str, report: dict[str, Any]) -> list[float]:
    """What feedrail's report has of the figures that the peer returns."""
    if case == "tokenize":
        return [report["documents"], report["tokens"]]
    if case == "check":
        return [report["images"]]
    column = {each["name"]: each for each in report["columns"]}
    c1 = column["C1"]["numbers"]
    return [column["I1"]["nulls"], c1["max"], c1["deviation"], column["hist"]["items"]["mean"], column["hist[]"]["numbers"]["mean"]]


def run(command: list[Any]) -> tuple[float, Any]:
    """Returns a program's seconds, and the JSON that it prints."""
    began = time.perf_counter()
    output = subprocess.check_output([str(part) for part in command])
    return time.perf_counter() - began, json.loads(output)


def compare(case: str, feedrail: str, work: Path, photos: Path) -> str:
    scratch = Path(tempfile.mkdtemp(dir=work))
    flags: list[Any] = []
    if case == "tokenize":
        folder, settings = data.text(work), ["100", "1000"]
        flags = ["--tokenizer", work / "gpt2.json", "--end", END, "--out", scratch / "train"]
    elif case == "check":
        folder, settings = photos, ["8", "64"]
    else:
        folder, settings = data.table(work, "parquet"), ["in-memory", "streaming"]

    def peer(setting: str) -> tuple[float, list[float]]:
        seconds, result = run([sys.executable, __file__, "--peer", case, setting, folder, scratch])[1]
        shutil.rmtree(scratch)
        scratch.mkdir()
        return seconds, result

    best, rounds = min(settings, key=peer), []
    for _ in range(ROUNDS):
        ours, report = run([feedrail, case, folder, "--json", *flags])
        theirs, expected = peer(best)
        found = result_of(case, report)
        assert all(math.isclose(a, b, rel_tol=1e-9) for a, b in zip(found, expected, strict=True)), (found, expected)
        rounds.append((theirs, ours, theirs / ours))
    scratch.rmdir()
    theirs, ours, ratio = (statistics.median(column) for column in zip(*rounds))
    return f"| {case} | {best} | {theirs:.2f} | {ours:.2f} | {ratio:.2f} | {expected} |"


def main(first: str, *rest: str) -> None:
    if first == "--peer":
        case, setting, folder, scratch = rest
        work = {"tokenize": tokenize, "check": check, "stats": stats}[case](setting, Path(folder), Path(scratch))
        began = time.perf_counter()
        result = work()
        print(json.dumps([time.perf_counter() - began, result]))
        return
    print("| Case | Peer's setting | Its seconds | feedrail's | Ratio | Result |\n|---|---|---|---|---|---|")
    for case in rest[2:] or ("tokenize", "check", "stats"):
        print(compare(case, first, Path(rest[0]), Path(rest[1])), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
