"""Fine-tune a classifier on what the cameras' ISPs produce (section 5.1)."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import MeanMetric
from torchmetrics.classification import MulticlassAccuracy

from camprobe.classifier import Classifier
from camprobe.developed import DevelopedBatch, fit_colour_map
from lightning_modules.schedule import warm_up_then_fall


class FineTuneModule(LightningModule):
    """Trains a copy of `classifier` on a `DevelopedDataModule`, and ends on its best weights by validation.

    A few hundred photos can wreck a pretrained model, so by default only the first `stages` learn (the
    stem counts as one), BatchNorm keeps its statistics, and `distillation` of the loss pulls the output
    towards the starting model's on the original photo. A fitted colour map goes in front if it helps. The
    starting weights compete too: others replace them only with a lower validation loss and no lower accuracy.

    `report` then holds each camera's validation accuracy before and after, and the step that was kept.
    """

    def __init__(
        self,
        classifier: Classifier,
        cameras: Sequence[str],
        *,
        learning_rate: float = 1e-4,
        stages: int | None = 2,
        distillation: float = 0.9,
        name: str = "classifier",
    ) -> None:
        super().__init__()
        self.classifier = copy.deepcopy(classifier)
        for parameter in self.classifier.first_stages(stages):
            parameter.requires_grad_()
        self.cameras = list(cameras)
        self.learning_rate = learning_rate
        self.distillation = distillation
        self.name = name
        # Every rank scores the whole validation set, so all keep the same weights with no exchange.
        self.accuracies: Any = nn.ModuleList(
            MulticlassAccuracy(classifier.classes.count, average="micro", sync_on_compute=False) for _ in cameras
        )
        self.validation_loss = MeanMetric(sync_on_compute=False)
        self.report: dict[str, Any] = {}
        self.best_weights: dict[str, Tensor] = {}
        self._lowest_loss = torch.inf

    def loss(self, logits: Tensor, batch: DevelopedBatch) -> Tensor:
        by_label, by_teacher = (F.cross_entropy(logits, wanted) for wanted in (batch.labels, batch.teacher))
        return torch.lerp(by_label, by_teacher, self.distillation)

    def training_step(self, batch: DevelopedBatch, batch_idx: int) -> Tensor:
        loss = self.loss(self.classifier(batch.rgb), batch)
        self.log(f"{self.name}/loss", loss, batch_size=len(batch.rgb))
        return loss

    def validation_step(self, batch: DevelopedBatch, batch_idx: int) -> None:
        logits = self.classifier(batch.rgb)
        self.validation_loss.update(F.cross_entropy(logits, batch.labels, reduction="none").nan_to_num(1e9))
        for index, accuracy in enumerate(self.accuracies):
            if (rows := batch.cameras == index).any():
                accuracy.update(logits[rows], batch.labels[rows])

    def on_validation_start(self) -> None:
        for metric in (*self.accuracies, self.validation_loss):
            metric.reset()

    def on_train_start(self) -> None:
        self._validate()
        self.report["accuracy_before"] = self._accuracy()
        self._keep_if_best()
        # Gradient steps stall far from a large colour error, such as swapped channels; least squares does not.
        self.classifier.colour_map = fit_colour_map(self.trainer.val_dataloaders or ()).to(self.device)
        self._validate()
        self._keep_if_best()
        self.classifier.adopt(self.best_weights)

    @torch.no_grad()
    def _validate(self) -> None:
        self.on_validation_start()
        for index, batch in enumerate(self.trainer.val_dataloaders or ()):
            self.validation_step(batch.to(self.device), index)

    def on_validation_epoch_end(self) -> None:
        self.log_dict({f"{self.name}/accuracy/{camera}": value for camera, value in self._accuracy().items()})
        self.log(f"{self.name}/validation_loss", self.validation_loss.compute())
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self._keep_if_best()

    def on_train_end(self) -> None:
        self.classifier.adopt(self.best_weights)

    def _accuracy(self) -> dict[str, float]:
        return {camera: float(metric.compute()) for camera, metric in zip(self.cameras, self.accuracies, strict=True)}

    def _keep_if_best(self) -> None:
        loss, accuracy = float(self.validation_loss.compute()), self._accuracy()
        if loss < self._lowest_loss and sum(accuracy.values()) >= sum(self.report["accuracy_before"].values()) - 1e-6:
            self._lowest_loss = loss
            self.report |= {"accuracy_after": accuracy, "kept_step": self.global_step}
            self.report["colour_map"] = self.classifier.colour_map is not None
            learned = ((key, value) for key, value in self.classifier.model.named_parameters() if value.requires_grad)
            self.best_weights = {key: value.detach().cpu().clone() for key, value in learned}
            if self.classifier.colour_map is not None:
                self.best_weights["colour_map"] = self.classifier.colour_map.cpu()

    def configure_optimizers(self) -> Any:
        learning = [parameter for parameter in self.classifier.parameters() if parameter.requires_grad]
        optimizer = torch.optim.Adam(learning, self.learning_rate)
        return warm_up_then_fall(optimizer, int(self.trainer.estimated_stepping_batches))
