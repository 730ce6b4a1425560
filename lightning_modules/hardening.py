"""Adversarial fine-tuning, with attacks made through the cameras or on their pictures, and its control."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torchmetrics.classification import MulticlassAccuracy

from camprobe.attacks.anchored import anchored_picture
from camprobe.attacks.gradients import log_odds
from camprobe.attacks.problem import allowed_range, budgets
from camprobe.camera import Camera
from camprobe.choices import Hardened
from camprobe.classifier import Classifier
from camprobe.developed import SceneBatch
from camprobe.frames import Frames
from camprobe.hashing import generator
from lightning_modules.distillation import distilled
from lightning_modules.schedule import warm_up_then_fall

_TEACHING, _ATTACKING, _LEARNING = 1, 2, 3  # forward passes' worth of arithmetic


def steps_at_equal_cost(training: Hardened, steps: int, attack_steps: int) -> int:
    """Plain fine-tuning spends on more steps what the other two spend on their attacks."""
    return round(steps * (1 + (training == "plain") * attack_steps * _ATTACKING / (_TEACHING + _LEARNING)))


class HardeningModule(LightningModule):
    """Trains a copy of `classifier` on an `AugmentedDataModule`, through each of the `cameras` in turn.

    `training` says what is perturbed, by `attack_steps` of PGD within `epsilon`: `isp` the camera's input, `rgb`
    its picture, and `plain` nothing. The classifier always learns from the real camera's picture. `distillation` of
    the loss asks for the starting model's output on the clean scene, softened by `temperature`, and the rest for the
    label: that keeps in place the classes that a few hundred photos lack.
    """

    def __init__(
        self,
        classifier: Classifier,
        cameras: Sequence[Camera],
        training: Hardened = "isp",
        *,
        epsilon: float = 80 / 65535,
        attack_steps: int = 1,
        learning_rate: float = 5e-5,
        distillation: float = 1.0,
        temperature: float = 3.0,
    ) -> None:
        super().__init__()
        self.classifier = copy.deepcopy(classifier).requires_grad_()
        self.teacher = classifier.accelerated()
        self.cameras = cameras
        self.kind = training
        self.epsilon = epsilon
        self.attack_steps = attack_steps
        self.learning_rate = learning_rate
        self.distillation = distillation
        self.temperature = temperature
        self.accuracy = MulticlassAccuracy(classifier.classes.count, average="micro")

    def training_step(self, batch: SceneBatch, batch_idx: int) -> Tensor:
        with torch.no_grad():
            taught = self.teacher(batch.references)
        labels = torch.where(batch.labels < 0, taught.argmax(1), batch.labels)
        camera, random, pictures = self.cameras[batch_idx % len(self.cameras)], generator(batch.seed), []
        for frames, wanted in zip(batch.frames, taught.split(list(map(len, batch.frames))), strict=True):
            pictures.append(self._pictures(camera, frames, wanted, random))
        logits = self.classifier(torch.cat(pictures))
        loss = distilled(logits, labels, taught, self.distillation, self.temperature)
        scores = {"loss": loss, "accuracy": self.accuracy(logits, labels)}
        self.log_dict({f"hardening/{self.kind}/{key}": value for key, value in scores.items()}, batch_size=len(labels))
        return loss

    def _pictures(self, camera: Camera, frames: Frames, taught: Tensor, random: torch.Generator) -> Tensor:
        if self.kind == "isp":
            bounds = allowed_range(frames, budgets(frames, [self.epsilon] * len(frames)))
            signal = self._attack(
                frames.signal,
                lambda signal: anchored_picture(camera, frames.with_signal(signal)),
                bounds,
                taught,
                random,
            )
            return camera.picture(frames.with_signal(signal))
        clean = camera.picture(frames).clamp(0, 1)
        bounds = (clean - self.epsilon).clamp(min=0), (clean + self.epsilon).clamp(max=1)
        return self._attack(clean, lambda rgb: rgb, bounds, taught, random) if self.kind == "rgb" else clean

    def _attack(
        self,
        clean: Tensor,
        develop: Callable[[Tensor], Tensor],
        bounds: tuple[Tensor, Tensor],
        taught: Tensor,
        random: torch.Generator,
    ) -> Tensor:
        """A random start and a step longer than the budget let one step do for training (Wong et al., 2020)."""
        start = 2 * torch.rand(clean.shape, generator=random).to(clean.device) - 1
        signal = (clean + self.epsilon * start).clamp(*bounds)
        for _ in range(self.attack_steps):
            logits = self.classifier(develop(signal.requires_grad_()))
            (gradient,) = torch.autograd.grad(-log_odds(logits, taught.argmax(1)).sum(), signal)
            signal = (signal.detach() + 1.5 * self.epsilon / self.attack_steps**0.5 * gradient.sign()).clamp(*bounds)
        return signal

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.classifier.parameters(), self.learning_rate)
        return warm_up_then_fall(optimizer, int(self.trainer.estimated_stepping_batches))
