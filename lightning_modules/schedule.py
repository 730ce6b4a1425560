"""The learning-rate schedule of every trained stage."""

from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR


def warm_up_then_fall(optimizer: Optimizer, steps: int) -> dict[str, Any]:
    """Rise over the first 5% of `steps`, then fall linearly to zero; in the form that Lightning expects."""
    scheduler = LambdaLR(optimizer, lambda step: min((step + 1) / (0.05 * steps), 1 - step / steps))
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}
