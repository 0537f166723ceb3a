"""Writes sound files, and what other libraries make of them, as raw little-endian `f32`.

    reference.py FOLDER             for `reference.rs`, with soundfile, soxr and transformers
    reference.py FOLDER fixtures    makes `fixtures/` again, with lhotse too
"""

import sys
from pathlib import Path

import numpy as np
import soundfile

folder, rng = Path(sys.argv[1]), np.random.default_rng(0)


def voice(seconds, rate, channels=1):
    """Bursts of a rising tone with overtones, with silence between them, over faint noise."""
    time = np.arange(int(seconds * rate))[:, None] / rate
    phase = 2 * np.pi * (110 + 30 * np.arange(channels)) * time * (1 + time / seconds / 2)
    tone = sum(np.sin(n * phase) / n for n in range(1, 14))
    return 0.3 * tone * np.sin(7 * time).clip(0) ** 2 + rng.normal(0, 0.002, tone.shape) * (time % 2 < 1.5)


def save(name, values):
    np.ascontiguousarray(values, "<f4").tofile(folder / f"{name}.f32")


def write(name, sound, rate, **options):
    soundfile.write(folder / name, sound, rate, **options)
    return soundfile.read(folder / name, dtype="float32")[0]


def fixtures():
    from lhotse import Fbank, FbankConfig

    for name in ("voice.wav", "voice.flac", "voice.mp3", "voice.ogg"):
        samples = write(name, voice(0.25 if name == "voice.wav" else 3, 8_000), 8_000)
        if name == "voice.wav":
            save("kaldi-8000", Fbank(FbankConfig(sampling_rate=8_000, num_filters=40)).extract(samples, 8_000))
    write("voice.opus", voice(1.5, 48_000), 48_000, format="OGG", subtype="OPUS", compression_level=0.95)
    samples = write("wide.wav", voice(0.333, 16_000), 16_000)
    save("kaldi-16000", Fbank().extract(samples, 16_000))


def references():
    import soxr
    from transformers import WhisperFeatureExtractor
    from transformers.audio_utils import mel_filter_bank, spectrogram, window_function

    plain = ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
    kinds = [("wav", form, subtype, 22_050) for form in ("WAV", "WAVEX", "RF64") for subtype in plain]
    kinds += [("flac", "FLAC", subtype, rate) for subtype in ("PCM_S8", "PCM_16", "PCM_24") for rate in (11_025, 44_100)]
    kinds += [("mp3", "MP3", "MPEG_LAYER_III", rate) for rate in (8_000, 16_000, 22_050, 32_000, 44_100, 48_000)]
    kinds += [("ogg", "OGG", "VORBIS", 16_000), ("ogg", "OGG", "VORBIS", 44_100), ("opus", "OGG", "OPUS", 48_000)]
    for end, form, subtype, rate in kinds:
        for channels, seconds in [(1, 0.03), (1, 2.7), (2, 1.3), *[(6, 0.4)] * (end in ("wav", "flac"))]:
            name = f"{form}-{subtype}-{rate}-{channels}-{seconds}.{end}"
            save(name, write(name, voice(seconds, rate, channels), rate, format=form, subtype=subtype))

    save("long.flac", write("long.flac", voice(20, 16_000), 16_000))

    filters = mel_filter_bank(201, 80, 0, 8_000, 16_000, "slaney", "slaney")
    for seconds in (0.02, 3.217, 30):
        samples = write(f"speech-{seconds}.wav", voice(seconds, 16_000), 16_000)
        save(f"speech-{seconds}.wav", samples)
        for bins in (80, 128):
            extractor = WhisperFeatureExtractor(feature_size=bins)
            save(f"whisper-{bins}-{seconds}", extractor(samples, sampling_rate=16_000)["input_features"])
        save(f"mel-{seconds}", spectrogram(samples, window_function(400), 400, 160, power=2, mel_filters=filters, log_mel="log").T)
    for rate in (8_000, 22_050, 44_100, 48_000):
        tones = np.sin(2 * np.pi * np.arange(rate + 37)[:, None] / rate * rng.uniform(20, 3_400, 20)).mean(axis=1)
        tones *= np.hanning(len(tones))
        save(f"tones-{rate}", tones)
        save(f"soxr-{rate}", soxr.resample(tones.astype("f4"), rate, 16_000))


fixtures() if sys.argv[2:] else references()
