"""Writes `recipes.npz`: what torchvision makes of the patterns in `main.rs`. Each array has a row for each case."""

from pathlib import Path

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

y, x = torch.meshgrid(torch.arange(47), torch.arange(62), indexing="ij")
pattern = torch.stack([x * 4, (x // 3 + y // 2) % 2 * 255, x * y % 256]).to(torch.uint8)
tile = torch.stack([20 + 9 * x + y % 3 * 5, 40 + (x // 3 + y // 2) % 2 * 150, 10 + x * y % 200])[:, :20, :24].to(torch.uint8)
ramp = torch.arange(256, dtype=torch.uint8).reshape(1, 16, 16)
scan = ((x * 67 + y * y * 31) % 4096)[None].float() / 65535


def operations(policy, bin, image=tile):
    """The result of each of a policy's operations, with each sign."""
    results = []
    for name, (magnitudes, is_signed) in policy._AUGMENTATION_SPACE.items():
        levels = magnitudes(31, *image.shape[1:])
        magnitude = 0.0 if levels is None else float(levels[bin])
        for signed in [magnitude, -magnitude if is_signed else magnitude]:
            results.append(policy._apply_image_or_video_transform(image, name, signed, policy.interpolation, policy._fill))
    return results


def moments(draw, count=20_000):
    draws = torch.stack([torch.as_tensor(draw(), dtype=torch.float32) for _ in range(count)])
    return [draws.mean(0), draws.std(0)]


def erased():
    box = v2.RandomErasing().make_params([torch.empty(3, 20, 24)])
    return [box[key] for key in "ijhw"]


def own_share(mix):
    return mix(torch.empty(2, 3, 20, 24), torch.tensor([0, 1]))[1][0, :1]


def annotated():
    """Boxes and points after a resize, a crop and both flips."""
    boxes = tv_tensors.BoundingBoxes([[22.0, 16, 30, 20], [0, 0, 20.5, 47]], format="xyxy", canvas_size=(47, 62))
    points = tv_tensors.KeyPoints([[22.0, 16], [41.5, 30]], canvas_size=(47, 62))
    return [F.vertical_flip(F.horizontal_flip(F.center_crop(F.resize(each, [20]), [9, 14]))).flatten() for each in (boxes, points)]


torch.manual_seed(0)
smooth, ids = {"interpolation": v2.InterpolationMode.BILINEAR}, tv_tensors.Mask((x + 62 * y).int())
trivial = torch.stack([each for bin in range(31) for each in operations(v2.TrivialAugmentWide(**smooth), bin)]).float()
arrays = {
    "bicubic": [F.resize(pattern, [13, 17], "bicubic")],
    "bicubic larger": [F.resize(tile, [31, 29], "bicubic")],
    "bicubic centre": [F.center_crop(F.resize(pattern, [20], "bicubic"), [9, 14])],
    "nearest": [F.resize(pattern, [13, 71], "nearest")],
    "letterbox": [F.pad(F.resize(pattern, [12, 16]), [0, 4, 0, 5], fill=[1, 2, 3])],
    "luma": [F.rgb_to_grayscale(tile)],
    "scan": [F.resize(scan, [9, 11], mode).clamp(0, 1) for mode in ["bilinear", "bicubic", "nearest"]],
    "brightness": [F.adjust_brightness(tile, factor) for factor in [0.6, 1.4]],
    "contrast": [F.adjust_contrast(tile, factor) for factor in [0.6, 1.4]],
    "saturation": [F.adjust_saturation(tile, factor) for factor in [0.6, 1.4]],
    "hue": [F.adjust_hue(tile, turn) for turn in [-0.4, 0.1]],
    "grey": [F.rgb_to_grayscale(tile, 3)],
    "blur": [F.gaussian_blur(tile, size, sigma) for size, sigma in [(3, 0.1), (5, 1.0), (23, 2.0)]],
    "solarize": [F.solarize(tile, 128)],
    "rand 9 bilinear": operations(v2.RandAugment(**smooth), 9),
    "rand 23 nearest": operations(v2.RandAugment(), 23),
    "rand 14 one channel": operations(v2.RandAugment(**smooth), 14, tile[2:]),
    "solarized": [operations(v2.RandAugment(), bin, ramp)[22] for bin in range(31)],
    "trivial 11": operations(v2.TrivialAugmentWide(**smooth), 11),
    "trivial moments": [trivial.mean(0), trivial.std(0)],
    "jitter moments": moments(lambda: v2.ColorJitter(0.4, 0.3, 0.5, 0.1)(tile[:, :4, :6])),
    "erasing moments": moments(erased),
    "mixup moments": moments(lambda: own_share(v2.MixUp(alpha=0.2, num_classes=2))),
    "cutmix moments": moments(lambda: own_share(v2.CutMix(alpha=1.0, num_classes=2))),
    "mask": [F.resize(ids, [13, 71])],
    "mask centre": [F.center_crop(F.resize(ids, [20]), [9, 14])],
    "annotations": [torch.cat(annotated())],
}
np.savez_compressed(Path(__file__).with_suffix(".npz"), **{name: torch.stack(rows).float().numpy() for name, rows in arrays.items()})
