#!/usr/bin/env python3
"""Prints the CPU seconds that a release build of a user's crate takes, once feedrail is built.

`benches/build_time.py [CHECKOUT ...]` times each checkout in turn, or else this one.
"""

import argparse
import resource
import shutil
import statistics
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target" / "build-time"

MANIFEST = """[package]
name = "user"
version = "0.0.0"
edition = "2024"

[workspace]

[dependencies]
feedrail = {{ path = "{checkout}", default-features = false, features = ["formats"] }}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}
"""

# Each shape is the body of a function. Its copies have other types in place of `u32` and `64`.
LOADER = """
    let samples = InMemory::from_iter((0..10_000u32).map(|label| ([0.5f32; 64], label)));
    for batch in Loader::new(samples).batch_size(256).epochs(10).pipeline() {
        let (x, labels) = batch?;
        println!("{:?} {:?}", x.shape(), labels.shape());
    }
    Ok(())
"""
READER = """
    let mut train = feedrail::formats::JsonLines::<(f32, u32)>::open("data/*.jsonl")?
        .pipeline()
        .par_map(|(x, label)| ([x; 64], label))
        .batch(256).collate()
        .to_device(&Device::auto()?);
    while let Some((x, labels)) = train.try_next().await? {
        println!("{:?} {:?}", x.shape(), labels.shape());
    }
    Ok(())
"""
LABELS = ["u32", "u16", "i32", "i64"]


def readme_example() -> str:
    """The body of `main` in the README's second example."""
    example = (ROOT / "README.md").read_text().split("```rust")[2].split("```")[0]
    return example[example.index("{") + 1 : example.rindex("}")]


def program(shape: str, copies: int) -> str:
    functions, calls = "", ""
    for index, label in enumerate(LABELS[:copies]):
        body = shape.replace("u32", label).replace("; 64]", f"; {64 + index}]")
        functions += f"async fn train{index}() -> feedrail::Result<()> {{{body}}}\n"
        calls += f"train{index}().await?; "
    return (
        f"#[allow(unused_imports)]\nuse feedrail::prelude::*;\n{functions}"
        f"#[tokio::main]\nasync fn main() -> feedrail::Result<()> {{ {calls}Ok(()) }}\n"
    )


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build(checkout: Path, source: str) -> float:
    """Builds `source` against `checkout`, and returns the CPU seconds that this took."""
    package = WORK / "packages" / "-".join(checkout.parts[1:])
    if not package.exists():
        (package / "src").mkdir(parents=True)
        shutil.copy(checkout / "Cargo.lock", package)
    (package / "Cargo.toml").write_text(MANIFEST.format(checkout=checkout))
    (package / "src" / "main.rs").write_text(source)
    before = cpu_seconds()
    command = ["cargo", "build", "--quiet", "--release", "--target-dir", str(WORK)]
    subprocess.run(command, cwd=package, check=True)
    return cpu_seconds() - before


def main() -> None:
    shapes = {"readme": readme_example(), "loader": LOADER, "reader": READER}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="*", type=Path, default=[ROOT])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--shapes", nargs="+", choices=shapes, default=list(shapes))
    args = parser.parse_args()
    checkouts = [checkout.resolve() for checkout in args.checkouts]
    for checkout in checkouts:
        build(checkout, program("", 0))

    def medians(source: str) -> list[float]:
        rounds = [
            [build(each, source) for each in checkouts] for _ in range(args.rounds)
        ]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]

    def show(case: str, seconds: list[float]) -> None:
        print(f"{case:<24}", *(f"{each:6.1f}" for each in seconds), flush=True)

    show("no pipeline", medians(program("", 0)))
    for name in args.shapes:
        first, every = (medians(program(shapes[name], n)) for n in (1, len(LABELS)))
        show(name, first)
        further = [
            (b - a) / (len(LABELS) - 1) for a, b in zip(first, every, strict=True)
        ]
        show(f"{name}, each further", further)


if __name__ == "__main__":
    main()
