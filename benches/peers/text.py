"""Zephon on the text case, with the tokeniser of `transformers` or with feedrail's engine."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

END = "<|endoftext|>"


class SameEngine:
    """What Zephon needs of a tokeniser, on `tokenizers` 1.0, which `transformers` does not accept."""

    def __init__(self, path: str, as_arrays: bool) -> None:
        import tokenizers

        assert tokenizers.__version__.startswith("1.")
        self.engine, self.as_arrays = tokenizers.Tokenizer.from_file(path).compile(), as_arrays
        (self.eos_token_id,) = self.engine.encode(END, add_special_tokens=False).ids

    def __call__(self, texts: list[str], **_: Any) -> dict[str, list]:
        import numpy as np

        encoded = self.engine.encode_batch(texts, add_special_tokens=False)
        return {"input_ids": [np.from_dlpack(each.ids_dlpack) if self.as_arrays else each.ids for each in encoded]}


def main(peer: str, setting: str, _: str, folder: str, batches: str) -> None:
    way, workers = setting.split("/")
    runner, ids = way.split("+")
    work = Path(folder).parent
    # A worker process must find the same engine.
    if peer != "zephon":
        sys.path.insert(0, str(work / "engine"))
        os.environ["PYTHONPATH"] = sys.path[0]
    # `to_training` would import torch while the clock runs.
    import torch  # noqa: F401
    from zephon import Pipeline
    from zephon.io import Dataset
    from zephon.work import MixtureSpec, StaticMixtureWorkSource

    if peer == "zephon":
        from transformers import PreTrainedTokenizerFast

    began, file = time.perf_counter(), str(work / "gpt2.json")
    if peer == "zephon":
        tokenizer = PreTrainedTokenizerFast(tokenizer_file=file, eos_token=END)
    else:
        tokenizer = SameEngine(file, ids == "arrays")
    weights = {"prose": 0.7, "code": 0.3}
    datasets = [Dataset.from_path(name, str(Path(folder) / name)) for name in weights]
    source = StaticMixtureWorkSource(datasets, MixtureSpec(weights), chunk_size=1024, seed=0, exhausted_policy="repeat")
    documents = Pipeline(source).tokenize(
        tokenizer=tokenizer,
        field="text",
        special_tokens="eos",
        add_attention_mask=False,
        return_tensors="np" if ids == "arrays" else None,
        parallelism=int(workers),
    )
    pipeline = documents.pack_flat(2048, algorithm="wrap").batch(16).options(runner=runner)
    for count, batch in enumerate(pipeline):
        assert batch.to_training()["input_ids"].shape == (16, 2048)
        if count == 0:
            first = time.perf_counter()
        elif count == int(batches) - 1:
            rate = count * 16 * 2048 / (time.perf_counter() - first)
            print(json.dumps({"per_second": rate, "first_batch_ms": 1e3 * (first - began)}), flush=True)
            break


if __name__ == "__main__":
    main(*sys.argv[1:])
