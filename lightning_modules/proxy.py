"""Train a global proxy of a black-box ISP (section 3.1)."""

from typing import Any

import torch
import torch.nn.functional as F
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import MetricCollection
from torchmetrics.image import PeakSignalNoiseRatio, StructuralSimilarityIndexMeasure

from camprobe.pairs import PairBatch, Pairs
from camprobe.proxy import CellNetwork
from lightning_modules.schedule import warm_up_then_fall

_CROP_EDGE = 4  # a crop's outer pixels lack the neighbours that the ISP saw


def picture_metrics() -> MetricCollection:
    """PSNR and SSIM. Every rank scores all the held-out frames, so they need no exchange."""
    return MetricCollection(
        {
            "psnr": PeakSignalNoiseRatio(data_range=1.0, sync_on_compute=False),
            "ssim": StructuralSimilarityIndexMeasure(data_range=1.0, sync_on_compute=False),
        },
        compute_groups=False,
    )


class ProxyModule(LightningModule):
    """Fits `proxy` to a `PairDataModule` with the L1 loss; `report` then holds the held-out scores.

    `coarse_weight` adds the same loss at half resolution, which is nearer to what a classifier sees.
    """

    def __init__(
        self, proxy: CellNetwork, learning_rate: float = 3e-3, coarse_weight: float = 0.0, name: str = "proxy"
    ) -> None:
        super().__init__()
        self.proxy = proxy.requires_grad_()
        self.learning_rate = learning_rate
        self.coarse_weight = coarse_weight
        self.name = name
        self.scores: Any = nn.ModuleDict({"held_out": picture_metrics()})
        self.report: dict[str, float] = {}

    def forward(self, pairs: Pairs) -> Tensor:
        return self.proxy(pairs.frames, pairs.context)

    def l1(self, error: Tensor) -> Tensor:
        error = error[..., _CROP_EDGE:-_CROP_EDGE, _CROP_EDGE:-_CROP_EDGE]
        loss = error.abs().mean()
        if self.coarse_weight:
            coarse = F.interpolate(error, scale_factor=0.5, mode="bilinear", antialias=True)
            loss = loss + self.coarse_weight * coarse.abs().mean()
        return loss

    def loss(self, batch: PairBatch) -> Tensor:
        return self.l1(self(batch.pairs) - batch.pairs.rgb)

    def training_step(self, batch: PairBatch, batch_idx: int) -> Tensor:
        loss = self.loss(batch)
        self.log(f"{self.name}/loss", loss, batch_size=len(batch.pairs.frames))
        return loss

    def validation_step(self, batch: PairBatch, batch_idx: int) -> None:
        self.scores["held_out"].update(self(batch.pairs).float().clamp(0, 1), batch.pairs.rgb)

    def on_validation_epoch_end(self) -> None:
        for group, metrics in self.scores.items():
            # An exact match has an infinite PSNR, which JSON cannot hold.
            self.report |= {f"{group}_{key}": min(float(value), 100.0) for key, value in metrics.compute().items()}
            metrics.reset()
        self.log_dict({f"{self.name}/{key}": value for key, value in self.report.items()})

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.proxy.parameters(), self.learning_rate, betas=(0.9, 0.99))
        return warm_up_then_fall(optimizer, int(self.trainer.estimated_stepping_batches))
