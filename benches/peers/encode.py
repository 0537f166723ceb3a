"""gigatoken on the text case. It is a tokeniser and no loader: it encodes whole files, and nothing is mixed or shuffled."""

import json
import os
import sys
import time
from pathlib import Path

TOKENS_IN_A_BATCH = 16 * 2048


def main(_: str, setting: str, __: str, folder: str, batches: str) -> None:
    """Encodes all files again and again until it has the tokens of `batches`, and so at least once."""
    os.environ["RAYON_NUM_THREADS"] = setting.split("/")[1]
    import awkward
    import gigatoken

    began = time.perf_counter()
    tokenizer = gigatoken.Tokenizer(Path(folder).parent / "gpt2.json")
    source = gigatoken.JsonlFileSource(sorted(map(str, Path(folder).glob("*/*.jsonl"))), field="text")
    loaded, total, ends = time.perf_counter(), 0, []
    while total < int(batches) * TOKENS_IN_A_BATCH:
        total += len(awkward.flatten(tokenizer.encode_files(source)))
        ends.append(time.perf_counter())
    print(json.dumps({"per_second": total / (ends[-1] - loaded), "first_batch_ms": 1e3 * (ends[0] - began)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
