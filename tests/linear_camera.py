"""A linear 16-bit ISP and a two-class linear classifier, whose smallest budget has a closed form."""

import cv2
import numpy as np
import torch
from torch import nn

SIDE = 32


def linear_picture(raw):
    """Bilinear demosaicing of RGGB counts, as a sum of filtered planes."""
    y, x = np.indices(raw.shape) % 2
    cross, square = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4, np.outer([1, 2, 1], [1, 2, 1]) / 4
    planes = ((y + x == 0, square), (y + x == 1, cross), (y + x == 2, square))
    return np.stack([cv2.filter2D(raw * mask.astype(float), -1, kernel) for mask, kernel in planes], -1)


def develop(raw, info):
    return linear_picture(raw).round().astype(np.uint16)


def network():
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * SIDE * SIDE, 2))


def weights_for(clean, counts, seed, scale):
    """Return weights under which no change of under `counts` turns class 0 into class 1, and one of `counts` does."""
    random = np.random.default_rng(seed)
    slope = scale * (random.normal(size=(SIDE, SIDE, 1)) + 0.2 * random.normal(size=(SIDE, SIDE, 3)))
    pixels = np.eye(SIDE * SIDE).reshape(-1, SIDE, SIDE)
    reach = sum(abs((slope * linear_picture(pixel)).sum()) for pixel in pixels) / 65535
    bias = -(slope * linear_picture(clean)).sum() / 65535 - counts * reach
    row = torch.tensor(slope).permute(2, 0, 1).flatten().float()
    return {"1.weight": torch.stack([0 * row, row]), "1.bias": torch.tensor([0, float(bias)])}
