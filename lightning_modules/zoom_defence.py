"""The zoom paper's defence: adversarial fine-tuning on zoomed photos."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torchmetrics.classification import MulticlassAccuracy

from camprobe.classifier import Classifier
from camprobe.zoom.batch import ZoomedBatch
from lightning_modules.distillation import distilled
from lightning_modules.schedule import warm_up_then_fall


class ZoomDefenceModule(LightningModule):
    """Trains a copy of `classifier` on a `ZoomedDataModule`; `weights()` then gives the tensors that changed.

    The paper trains every stage on the labels alone, with `update_statistics` for BatchNorm. A few hundred
    photos would wreck a model that way, so `distillation` of the loss asks for the starting model's output
    on the unzoomed photo instead, softened by `temperature` so that all classes are kept in place.
    """

    def __init__(
        self,
        classifier: Classifier,
        *,
        learning_rate: float = 2e-5,
        stages: int | None = None,
        distillation: float = 1.0,
        temperature: float = 3.0,
        update_statistics: bool = False,
        name: str = "defence",
    ) -> None:
        super().__init__()
        self.classifier = copy.deepcopy(classifier)
        self.teacher = classifier.accelerated()
        for parameter in self.classifier.first_stages(stages):
            parameter.requires_grad_()
        self.learning_rate = learning_rate
        self.distillation = distillation
        self.temperature = temperature
        self.update_statistics = update_statistics
        self.name = name
        self.accuracy = MulticlassAccuracy(classifier.classes.count, average="micro")
        self._taught: dict[str, Tensor] = {}

    def on_train_start(self) -> None:
        for module in self.classifier.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.train(self.update_statistics)

    def on_train_end(self) -> None:
        self.classifier.eval()

    def training_step(self, batch: ZoomedBatch, batch_idx: int) -> Tensor:
        logits, labels = self.classifier(batch.zoomed), batch.labels
        if self.distillation or (labels < 0).any():
            taught = self._teacher_outputs(batch)
            labels = torch.where(labels < 0, taught.argmax(1), labels)
            loss = distilled(logits, labels, taught, self.distillation, self.temperature)
        else:
            loss = F.cross_entropy(logits, labels)
        self.log_dict(
            {f"{self.name}/loss": loss, f"{self.name}/accuracy": self.accuracy(logits, labels)}, batch_size=len(labels)
        )
        return loss

    def _teacher_outputs(self, batch: ZoomedBatch) -> Tensor:
        if new := [row for row, name in enumerate(batch.names) if name not in self._taught]:
            with torch.no_grad():
                outputs = self.teacher(batch.clean[new]).cpu()
            self._taught |= {batch.names[row]: output for row, output in zip(new, outputs, strict=True)}
        return torch.stack([self._taught[name] for name in batch.names]).to(self.device)

    def weights(self) -> dict[str, Tensor]:
        model = self.classifier.model
        learned = {key: value for key, value in model.named_parameters() if value.requires_grad}
        changed = learned | (dict(model.named_buffers()) if self.update_statistics else {})
        return {key: value.detach().cpu().contiguous() for key, value in changed.items()}

    def configure_optimizers(self) -> Any:
        learning = [parameter for parameter in self.classifier.parameters() if parameter.requires_grad]
        optimizer = torch.optim.Adam(learning, self.learning_rate)
        return warm_up_then_fall(optimizer, int(self.trainer.estimated_stepping_batches))
