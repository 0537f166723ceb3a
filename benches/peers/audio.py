"""The peers on the audio cases: clips to 80 log-mel bins at 16 kHz, in padded batches of 8."""

import json
import os
import random
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import soundfile
import soxr
import torch
from transformers.audio_utils import mel_filter_bank

RATE, WINDOW, HOP, BINS, BATCH = 16_000, 400, 160, 80, 8
HANN = torch.hann_window(WINDOW)
FILTERS = torch.tensor(mel_filter_bank(WINDOW // 2 + 1, BINS, 0, RATE // 2, RATE, "slaney", "slaney"), dtype=torch.float32)


def log_mel(samples: np.ndarray) -> torch.Tensor:
    """One clip at a time stays in the cache, and is faster than a batch."""
    spectrum = torch.stft(torch.from_numpy(samples), WINDOW, HOP, window=HANN, return_complex=True)
    parts = torch.view_as_real(spectrum.T).square_()
    return ((parts[..., 0] + parts[..., 1]) @ FILTERS).clamp_(min=1e-10).log_()


def decode(path: str) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32")
    return samples if rate == RATE else soxr.resample(samples, rate, RATE)


def seconds(clips: list[torch.Tensor]) -> float:
    assert torch.nn.utils.rnn.pad_sequence(clips, batch_first=True).shape[2] == BINS
    return sum(map(len, clips)) * HOP / RATE


def load(paths: list[str]) -> float:
    return seconds([log_mel(decode(path)) for path in paths])


def spread(work: Callable[[list[str]], float], batches: list[list[str]], way: str, workers: int) -> Iterator[float]:
    if way == "processes":
        dataset: Any = batches
        yield from torch.utils.data.DataLoader(dataset, batch_size=None, collate_fn=work, num_workers=workers)
        return
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[float]] = deque()
        for batch in batches:
            running.append(pool.submit(work, batch))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def with_mlx(batches: list[list[str]], workers: int) -> Iterator[float]:
    import mlx.data

    files = mlx.data.buffer_from_vector([{"audio": path.encode()} for batch in batches for path in batch])
    clips = files.to_stream().load_audio("audio", sample_rate=RATE)
    features = clips.key_transform("audio", lambda samples: log_mel(samples[:, 0]).numpy())
    for batch in features.shape("audio", "frames", 0).batch(BATCH).prefetch(2 * workers, workers):
        yield batch["frames"].sum() * HOP / RATE


def with_lhotse(batches: list[list[str]], way: str, workers: int) -> Iterator[float]:
    from lhotse import CutSet, Fbank, Recording
    from lhotse.dataset import OnTheFlyFeatures

    cuts = {path: Recording.from_file(path).to_cut().resample(RATE) for path in {path for batch in batches for path in batch}}
    features = OnTheFlyFeatures(Fbank())
    return spread(lambda paths: float(features(CutSet([cuts[path] for path in paths]))[1].sum()) * HOP / RATE, batches, way, workers)


def main(peer: str, setting: str, _case: str, folder: str, count: str) -> None:
    torch.set_num_threads(1)
    way, workers = setting.split("/")[0], int(setting.split("/")[1])
    paths, rng = sorted(map(str, Path(folder).iterdir())), random.Random(0)
    batches = [rng.sample(paths, BATCH) for _ in range(int(count))]
    if peer == "mlx-data":
        sizes = with_mlx(batches, workers)
    elif peer == "lhotse":
        sizes = with_lhotse(batches, way, workers)
    else:
        sizes = spread(load, batches, way, workers)
    began = time.time()
    next(sizes)
    first = time.time()
    print(json.dumps({"per_second": sum(sizes) / (time.time() - first), "first_batch_ms": 1e3 * (first - began)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
