"""The loss that keeps a model's classes in place while it is hardened."""

import torch
import torch.nn.functional as F
from torch import Tensor


def distilled(logits: Tensor, labels: Tensor, taught: Tensor, share: float, temperature: float) -> Tensor:
    """So great a `share` of the loss follows the starting model's logits, `taught`, and the rest the labels."""
    by_teacher = temperature * F.cross_entropy(logits / temperature, (taught / temperature).softmax(1))
    return torch.lerp(F.cross_entropy(logits, labels), by_teacher, share)
