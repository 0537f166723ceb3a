"""Finds each peer's best setting, runs all loaders in turns, and prints a table. Start it with `run`."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from importlib.metadata import distributions
from pathlib import Path

import data
import psutil

CORES = len(os.sched_getaffinity(0))
TABLES = {"table": "parquet", "tsv": "tsv"}
SCRIPTS = {"table": "tables.py", "tsv": "tables.py", "text": "text.py", "chats": "chats.py", "flac": "audio.py", "mp3": "audio.py"}


def measure(command: list, watch_memory: bool = False) -> dict:
    """Sampling PSS slows what it watches, so memory has a run of its own."""
    process = psutil.Popen([str(part) for part in command], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    peak = 0
    while watch_memory and process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    output, errors = process.communicate()
    if process.returncode:
        sys.exit(f"{command} failed:\n{errors}")
    return json.loads(output.splitlines()[-1]) | {"mib": peak / 2**20}


def contenders(case: str, path: Path, args: argparse.Namespace) -> dict:
    def peer(name: str, ways: list, workers: list[int], batches: int) -> tuple:
        settings = [f"{way}/{n}" for way in ways for n in sorted(set(workers))]
        script = [sys.executable, Path(__file__).with_name("encode.py" if name.startswith("gigatoken") else SCRIPTS.get(case, "loaders.py")), name]
        files = data.vortex_table(args.work) if name == "vortex" else path
        commands = {n: [*script, n, case, files, batches] for n in settings}
        best = max(settings, key=lambda n: measure(commands[n])["per_second"]) if len(settings) > 1 else settings[0]
        return f"{name} ({best})", commands[best]

    if case in TABLES:
        batches = 2048 if case == "table" else 384
        command = [args.feedrail, "table", path, "--batches", batches]
        ours = {"feedrail": command, "feedrail, shuffled": [*command, "--shuffle"]}
        ways = {"polars": ["groups", "files", 8192, 131072], "pyarrow": ["groups", 8192, 131072]}
        ways["vortex"] = [f"{way}+{rows}" for way in ("read", "mapped") for rows in (8192, 131072)]
        ways = ways if case == "table" else {"pyarrow": ["files", 1 << 20, 8 << 20]}
        peers = [(name, each, [1, CORES], batches) for name, each in ways.items()]
    elif case == "tokens":
        ours = {"feedrail": [args.feedrail, "tokens", path, "--batches", 40000]}
        peers = [
            ("torch", [2], [0, CORES], 3000),
            ("grain", ["threads"], [0, CORES], 1000),
            ("spdl", ["threads"], [1, CORES], 200),
            ("numpy", ["indexing"], [1], 20000),
        ]
    elif case == "text":
        sources = ["--source", f"{path}/prose:0.7", f"{path}/code:0.3"]
        command = [args.feedrail, "text", *sources, "--tokenizer", args.work / "gpt2.json", "--batches"]
        ours = {"feedrail": [*command, 2048], "feedrail, first pass": [*command, 200]}
        runners: list[object] = [f"{way}+{ids}" for way in ("inline", "threads", "process") for ids in ("lists", "arrays")]
        peers = [("zephon", runners, [1, CORES], 128), ("zephon-same-engine", runners, [1, CORES], 512)]
        peers += [("gigatoken", ["files"], [1, CORES], 2048), ("gigatoken, first pass", ["files"], [1, CORES], 1)]
    elif case == "chats":
        command = [args.feedrail, "chats", path, "--tokenizer", args.work / "smollm2", "--batches"]
        ours = {"feedrail": [*command, 4096], "feedrail, first pass": [*command, 360]}
        peers = [("transformers", [1, 32, 512], [1, CORES], 8192)]
    elif case in ("flac", "mp3"):
        ours = {"feedrail": [args.feedrail, "audio", path, "--batches", 600 if case == "flac" else 200]}
        pools: list[object] = ["threads", "processes"]
        peers = [("soundfile", pools, [CORES, CORES + 1], 100), ("mlx-data", pools[:1], [CORES, CORES + 1], 100), ("lhotse", pools, [CORES], 50)]
    elif case == "recipe":
        ours = {"feedrail": [args.feedrail, "images", path, "--recipe", "--batches", args.batches]}
        peers = [("torch", [2, 4], [CORES, CORES + 1, 2 * CORES], args.batches)]
    else:
        command = [args.feedrail, "images", path, *["--f32"] * (case == "f32")]
        ours = {"feedrail": [*command, "--batches", args.batches]}
        ours["feedrail, indexed"] = [*ours["feedrail"], "--index", 4096]
        if args.cache:
            ours["feedrail, cached"] = [*command, "--batches", 4 * args.batches, "--cache", args.cache]
        ways = {"torch": [2, 4], "dali": [2, 4], "grain": ["threads", "processes"], "spdl": ["opencv", "ffmpeg"]}
        peers = [(name, each, [CORES, CORES + 1, 2 * CORES], args.batches) for name, each in ways.items()]
    return dict(peer(*each) for each in peers if not args.peers or each[0].split(",")[0] in args.peers.split(",")) | ours


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("photos", type=Path, nargs="?")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--feedrail", type=Path, required=True)
    parser.add_argument("--cases", default="u8,f32,recipe,tokens,table,tsv,text,chats,flac,mp3")
    parser.add_argument("--peers", help="only these, with commas between them")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batches", type=int, default=48, help="of images, in each run")
    parser.add_argument("--cache", type=int, default=4096, help="MiB for the cached run, or 0 for none")
    args = parser.parse_args()
    if args.batches < 8 * CORES:
        parser.error("torch's first batches arrive together, so --batches must be 8 for each core at least")

    peers = ("torch", "torchvision", "nvidia-dali-cuda120", "grain", "spdl", "numpy", "polars", "pyarrow", "zephon", "tokenizers", "transformers")
    more_peers = ("vortex-data", "gigatoken", "soundfile", "soxr", "mlx-data", "lhotse")
    print(f"{CORES} cores;", ", ".join(f"{each.name} {each.version}" for each in distributions() if each.name in peers + more_peers))
    print("\n| Case | Loader (setting) | Items/s | Of the first | Peak PSS, MiB | First batch, ms |\n|---|---|---|---|---|---|")
    for case in args.cases.split(","):
        if case in TABLES:
            path = data.table(args.work, TABLES[case])
        elif case == "text":
            path = data.text(args.work)
        elif case in ("flac", "mp3"):
            path = data.clips(args.work, case)
        elif case == "chats":
            path = data.chats(args.work)
        else:
            path = data.tokens(args.work) if case == "tokens" else args.photos or data.photos(args.work)
        commands = contenders(case, path, args)
        rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(args.rounds)]
        reference = next(iter(commands))
        for name, command in commands.items():
            rate, first = (statistics.median(each[name][key] for each in rounds) for key in ("per_second", "first_batch_ms"))
            ratio = statistics.median(each[name]["per_second"] / each[reference]["per_second"] for each in rounds)
            mib = measure(command, watch_memory=True)["mib"]
            print(f"| {case} | {name} | {rate:,.0f} | {ratio:.2f} | {mib:.0f} | {first:.0f} |", flush=True)


if __name__ == "__main__":
    main()
