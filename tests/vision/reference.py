"""Prints `reference.json`: what torchvision makes of the pattern in `main.rs`."""

import json

import torch
import torchvision
from torchvision.transforms import v2

y, x = torch.meshgrid(torch.arange(47), torch.arange(62), indexing="ij")
image = torch.stack([x * 4, (x // 3 + y // 2) % 2 * 255, x * y % 256]).to(torch.uint8)
normalize = [v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])]
transforms = {
    "shrink": [v2.Resize((5, 7))],
    "stretch": [v2.Resize((2, 70))],
    "center": [v2.CenterCrop(6)],
    "validate": [v2.Resize(9), v2.CenterCrop(6)],
    "padded": [v2.Resize(4), v2.CenterCrop(7)],
    "normal": [v2.Resize((3, 3)), *normalize],
}
figures = {name: [round(value, 4) for value in v2.Compose(steps)(image).flatten().tolist()] for name, steps in transforms.items()}

# The mean and the standard deviation of a crop's top, left, height and width.
torch.manual_seed(0)
for height, width in [(375, 500), (40, 500)]:
    photo = torch.empty(1, height, width)
    draws = [v2.RandomResizedCrop.get_params(photo, [0.08, 1], [3 / 4, 4 / 3]) for _ in range(50_000)]
    boxes = torch.tensor(draws, dtype=torch.float64)
    figures[f"boxes {height}"] = [round(value, 2) for value in [*boxes.mean(0).tolist(), *boxes.std(0).tolist()]]
print(json.dumps({"torchvision": torchvision.__version__} | figures, separators=(",", ":")))
