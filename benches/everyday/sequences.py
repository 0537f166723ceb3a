"""Shuffled epochs of documents in memory, which are padded to a budget of tokens or masked for BERT."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import tokenizers
from case import Case, Epoch, gathering, loading

BUDGET, WORDS, MASK = 16_384, 30_000, 1


def write_documents(shortest: int, longest: int, rows: int, path: Path) -> None:
    rng = np.random.default_rng(0)
    lengths = rng.integers(shortest, longest + 1, size=rows)
    path.mkdir()
    np.save(path / "lengths.npy", lengths)
    np.save(path / "ids.npy", rng.integers(2, WORDS, size=lengths.sum(), dtype=np.uint32))
    words = ["[UNK]", "[MASK]", *(f"w{number}" for number in range(2, WORDS))]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece({word: number for number, word in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.add_special_tokens(words[:2])
    tokenizer.save(str(path / "tokenizer.json"))
    (path / "tokenizer_config.json").write_text('{"mask_token": "[MASK]"}')


def budget_peers(path: Path) -> dict[str, Epoch]:
    """The batches are planned beforehand, on both sides. Each is then one gather."""
    ids, lengths = np.load(path / "ids.npy"), np.load(path / "lengths.npy")
    starts, rest, batches = np.cumsum(lengths) - lengths, np.argsort(-lengths), []
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(ids, (0, lengths.max())), lengths.max())
    while len(rest):
        batch, rest = np.split(rest, [BUDGET // lengths[rest[0]]])
        batches.append(batch)

    def load(rows: np.ndarray) -> int:
        mask = np.arange(lengths[rows[0]]) < lengths[rows, None]
        return len(windows[starts[rows], : mask.shape[1]] * mask)

    shuffled = [batches[number] for number in np.random.default_rng(0).permutation(len(batches))]
    return loading("numpy", lambda: shuffled, load)


def masking_peers(path: Path) -> dict[str, Epoch]:
    """One draw for each token decides both whether it is chosen and what becomes of it."""
    ids = np.load(path / "ids.npy").reshape(len(np.load(path / "lengths.npy")), -1)

    def load(rows: np.ndarray) -> int:
        batch, rng = ids.take(rows, axis=0).ravel(), np.random.default_rng(rows[0])
        draws, labels = rng.random(len(batch), dtype=np.float32), np.full(len(batch), -100)
        chosen = np.flatnonzero(draws < 0.15)
        labels[chosen], draws = batch[chosen], draws[chosen]
        replaced = chosen[draws >= 0.135]
        batch[chosen[draws < 0.12]], batch[replaced] = MASK, rng.integers(2, WORDS, size=len(replaced))
        return len(rows)

    return gathering("numpy", len(ids), load)


CASES = [
    Case("budgeted", f"{rows:,} x 1 to {longest:,}", "", partial(write_documents, 1, longest, rows), budget_peers, ["BatchedDataset"])
    for rows, longest in [(200_000, 512), (5_000, 512), (20_000, 4_096)]
]
if os.environ.get("FEEDRAIL_HAS_TOKENIZE") == "true":
    CASES += [
        Case("masked", f"{rows:,} x {length}", "", partial(write_documents, length, length, rows), masking_peers, ["chain"])
        for rows, length in [(100_000, 512), (5_000, 128)]
    ]
