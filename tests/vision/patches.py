"""Writes the grids and the patches that the image processors of transformers give.

Usage: patches.py FOLDER SIZES
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from transformers.models.qwen2_vl import image_processing_pil_qwen2_vl as qwen
from transformers.models.siglip2 import image_processing_pil_siglip2 as siglip

PIXELS = {"shortest_edge": 56 * 56, "longest_edge": 200 * 200}


def grids(rng: np.random.Generator) -> list[int]:
    """A size, a budget of tokens, and the grid of each model."""
    height, width = (int(side) for side in 2 ** rng.uniform(4, 11.5, 2))
    tokens = int(rng.choice([4, 64, 256, 1280]))
    merged = qwen.smart_resize(height, width, 28, 56 * 56, tokens * 28 * 28)
    flexible = siglip.get_image_size_for_max_num_patches(height, width, 16, tokens)
    return [height, width, tokens, *(side // 14 for side in merged), *(side // 16 for side in flexible)]


def main(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    (folder / "grids.json").write_text(json.dumps([grids(rng) for _ in range(count)]))
    for number, size in enumerate([(30, 41), (150, 97), (333, 500)]):
        image = Image.fromarray(rng.integers(0, 256, (*size, 3), dtype=np.uint8))
        image.save(folder / f"{number}.ppm")
        rows = qwen.Qwen2VLImageProcessorPil(size=PIXELS)(image)["pixel_values"]
        np.asarray(rows, "<f4").tofile(folder / f"{number}.qwen")
        padded = siglip.Siglip2ImageProcessorPil(max_num_patches=64)(image)
        rows = padded["pixel_values"][0][: padded["pixel_attention_mask"][0].sum()]
        np.asarray(rows, "<f4").tofile(folder / f"{number}.siglip")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
