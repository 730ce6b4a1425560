"""Make up what you would bring: dumps of three kinds of fabric in `dumps/`, and a model's `weights.pt`."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from model import build

NAMES = ("plain", "ribbed", "striped")
HERE = Path(__file__).parent
torch.manual_seed(0)


def fabric(kind):
    y, x = torch.meshgrid(torch.arange(96), torch.arange(128), indexing="ij")
    weave = torch.sin((0 * x, x, y)[kind] / 2.5 + 6.3 * torch.rand(()))
    colour = F.interpolate(0.3 + 0.35 * torch.rand(1, 3, 2, 3), (96, 128), mode="bilinear")[0]
    return colour + 0.04 * weave + 0.015 * torch.rand(()) * torch.randn(3, 96, 128)


for kind, name in enumerate(NAMES):
    (HERE / "dumps" / name).mkdir(parents=True, exist_ok=True)
    for number in range(3):
        red, green, blue = fabric(kind).numpy() ** 2.2 / np.array([2.0, 1.0, 1.6])[:, None, None]
        green[::2, ::2], green[1::2, 1::2] = red[::2, ::2], blue[1::2, 1::2]
        counts = np.uint16(64 + green * (1023 - 64) + 0.5).reshape(96, -1, 4)
        low_bits = ((counts & 3) << np.uint16([0, 2, 4, 6])).sum(2, keepdims=True)
        np.uint8(np.concatenate([counts >> 2, low_bits], 2)).tofile(HERE / "dumps" / name / f"{number}.raw")

model = build()
optimizer = torch.optim.Adam(model.parameters(), 3e-3)
for _ in range(120):
    labels = torch.arange(12) % 3
    batch = F.interpolate(torch.stack([fabric(kind) for kind in labels]), (64, 64), mode="bilinear", antialias=True)
    optimizer.zero_grad()
    F.cross_entropy(model((batch - 0.5) / 0.25), labels).backward()
    optimizer.step()
torch.save(model.state_dict(), HERE / "weights.pt")
print(f"Wrote dumps/ and weights.pt in {HERE}")
