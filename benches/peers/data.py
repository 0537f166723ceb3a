"""Makes the files to measure on."""

import ast
import io
import json
import os
import pydoc_data.topics
import random
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path


def tokens(work: Path) -> Path:
    """1 GiB of random u16."""
    path = work / "tokens.bin"
    if not path.exists():
        path.write_bytes(os.urandom(1 << 30))
    return path


def photos(work: Path) -> Path:
    """1,000 JPEGs of about 500x375, one in eight with halved chroma, cut from scikit-image's CC0 photos."""
    import numpy as np
    import skimage.data
    from PIL import Image

    folder = work / "photos"
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=work))
        rng, noise = random.Random(0), np.random.default_rng(0)
        sources = [Image.fromarray(load()) for load in (skimage.data.chelsea, skimage.data.coffee, skimage.data.retina)]
        for index in range(1000):
            source, size = rng.choice(sources), rng.choice([(500, 375), (500, 375), (500, 333), (375, 500)])
            zoom = rng.uniform(0.7, 1.0) * min(source.width / size[0], source.height / size[1])
            left, top = (rng.uniform(0, full - zoom * side) for full, side in zip(source.size, size))
            photo = source.resize(size, box=(left, top, left + zoom * size[0], top + zoom * size[1]))
            # Grain stands in for the detail that enlarging lacks, which is what costs a decoder.
            grainy = (np.asarray(photo) + noise.normal(0, 5, (size[1], size[0], 1))).clip(0, 255)
            Image.fromarray(grainy.astype(np.uint8)).save(draft / f"{index}.jpg", quality=96, subsampling=2 * (index % 8 == 0))
        draft.rename(folder)
    return folder


def table(work: Path, suffix: str) -> Path:
    """Two files of 4 x 131,072 rows of clicks: Parquet as pyarrow writes it by default, or headerless TSV."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv
    import pyarrow.parquet

    folder, group = work / suffix, 131_072
    if not folder.exists():
        draft, rng, rows = Path(tempfile.mkdtemp(dir=work)), np.random.default_rng(0), 4 * group
        for index in range(2):
            columns = {"label": pa.array(rng.integers(0, 2, rows, dtype=np.int32))}
            for n in range(1, 14):
                columns[f"I{n}"] = pa.array(rng.standard_normal(rows, dtype=np.float32), mask=rng.random(rows) < 0.2)
            for n in range(1, 27):
                columns[f"C{n}"] = pa.array(rng.zipf(1.2, rows) % 10_000_000)
            for name in ("hist", "tags"):
                offsets = np.concatenate([[0], rng.integers(0, 12, rows).cumsum()])
                lists = pa.ListArray.from_arrays(offsets, rng.integers(0, 1_000_000, offsets[-1]))
                columns[name] = lists if suffix == "parquet" else pc.binary_join(lists.cast(pa.list_(pa.string())), ",")
            if suffix == "parquet":
                pa.parquet.write_table(pa.table(columns), draft / f"{index}.parquet", row_group_size=group)
            else:
                options = pa.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
                pa.csv.write_csv(pa.table(columns), draft / f"{index}.tsv", options)
        draft.rename(folder)
    return folder


def vortex_table(work: Path) -> Path:
    """The Parquet files of `table`, converted to Vortex's own format."""
    import pyarrow.parquet
    import vortex

    folder = work / "vortex"
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=work))
        for path in table(work, "parquet").iterdir():
            vortex.io.write(pyarrow.parquet.read_table(path), str(draft / f"{path.stem}.vortex"))
        draft.rename(folder)
    return folder


def text(work: Path) -> Path:
    """Two folders of JSON Lines, of 4,000 characters a document: the peers' docstrings, and Python's library."""
    folder = work / "text"
    if not folder.exists():
        draft, library = Path(tempfile.mkdtemp(dir=work)), Path(sysconfig.get_path("stdlib"))
        paths = sorted(library.rglob("*.py"))
        code = [path.read_text(errors="replace") for path in paths if "site-packages" not in path.parts]
        documented = (ast.Module, ast.ClassDef, ast.FunctionDef)
        trees = (ast.parse(path.read_bytes()) for path in paths if {"numpy", "pyarrow", "scipy", "skimage", "torch"} & set(path.parts))
        prose = dict.fromkeys(ast.get_docstring(node) or "" for tree in trees for node in ast.walk(tree) if isinstance(node, documented))
        for name, parts in {"prose": prose, "code": code}.items():
            whole = "\n".join(parts).encode(errors="replace").decode()
            lines = [json.dumps({"text": whole[start : start + 4000]}) + "\n" for start in range(0, len(whole) - 4000, 4000)]
            (draft / name).mkdir()
            for index in range(4):
                (draft / name / f"{index}.jsonl").write_text("".join(lines[index::4]))
        draft.rename(folder)
    return folder


def chats(work: Path) -> Path:
    """20,000 chats of about 600 tokens, with a system turn and one to four exchanges. A fifth of the answers are code."""
    path = work / "chats.jsonl"
    if not path.exists():
        rng, folder = random.Random(0), text(work)
        records = ([line for file in sorted((folder / name).iterdir()) for line in file.open()] for name in ("prose", "code"))
        prose, code = ("".join(json.loads(line)["text"] for line in lines) for lines in records)

        def turn(role: str, source: str, length: float) -> dict[str, str]:
            start = rng.randrange(len(source) - 4000)
            return {"role": role, "content": source[start : start + int(length * rng.uniform(0.2, 1.8))]}

        lines = []
        for _ in range(20_000):
            messages = [turn("system", prose, 100)]
            for _ in range(rng.randint(1, 4)):
                messages += [turn("user", prose, 200), turn("assistant", code if rng.random() < 0.2 else prose, 520)]
            lines.append(json.dumps({"messages": messages}) + "\n")
        draft = path.with_suffix(".draft")
        draft.write_text("".join(lines))
        draft.rename(path)
    return path


def clips(work: Path, suffix: str) -> Path:
    """400 mono clips of 10 to 14 s, spoken by eSpeak NG over faint noise: FLAC at 16 kHz, or MP3 at 44.1 and 48 kHz."""
    import numpy as np
    import soundfile
    import soxr

    folder = work / suffix
    if not folder.exists():
        draft, rng = Path(tempfile.mkdtemp(dir=work)), np.random.default_rng(0)
        words = re.findall("[a-z]{2,12}", " ".join(pydoc_data.topics.topics.values()))
        for index in range(400):
            start, voice = rng.integers(len(words) - 100), rng.choice(["m1", "m3", "m7", "f2", "f4"])
            command = ["espeak-ng", "--stdout", "-a", "50", "-v", f"en+{voice}", " ".join(words[start : start + 70])]
            speech, spoken_rate = soundfile.read(io.BytesIO(subprocess.check_output(command)))
            rate = 16_000 if suffix == "flac" else (44_100, 48_000)[index % 2]
            sound = np.resize(soxr.resample(speech, spoken_rate, rate), int(rng.uniform(10, 14) * rate))
            soundfile.write(draft / f"{index}.{suffix}", sound + rng.normal(0, 0.002, len(sound)), rate)
        draft.rename(folder)
    return folder
