"""Algorithm 1: fine-tune a global proxy around the images that are about to be attacked."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor
from torchmetrics import MeanMetric, MetricCollection

from camprobe.attacks.paper import algorithm2
from camprobe.attacks.problem import Problem, budgets
from camprobe.attempts import pose
from camprobe.camera import Camera
from camprobe.cases import Subject, in_batches
from camprobe.choices import Start
from camprobe.classifier import Classifier
from camprobe.files import safe_name
from camprobe.frames import Frames
from camprobe.hashing import generator, random_other_class, seed_for
from camprobe.pairs import PairBatch, PairFile, Pairs
from camprobe.proxy import CellNetwork
from camprobe.waiting import Postponed
from lightning_modules.proxy import ProxyModule, picture_metrics


@dataclass(frozen=True)
class Augmentation:
    """Lines 3 to 9 of Algorithm 1, with its ε, α and n. The pairs go to `folder`."""

    folder: Path
    epsilon: float
    step_size: float
    attack_steps: int
    start: Start = "uniform"

    def file(self, image: str, number: int) -> PairFile:
        """Return the pair of an image's perturbed copy `number`, counted from 1; 0 is the image itself."""
        path = self.folder / f"{safe_name(image)}.{number}.safetensors"
        return PairFile(path, self.file(image, 0) if number else None)

    def record(self, camera: Camera, subjects: Sequence[Subject], number: int) -> None:
        """Perturb the subjects through the camera's global proxy, and record the real ISP's output (line 7)."""
        subjects = [subject for subject in subjects if not self.file(subject.image, number).path.exists()]
        if not subjects:
            return
        with Postponed() as postponed:
            for group in in_batches(subjects, len(subjects)):
                problem = pose(group, {camera.name: camera}, camera.name, self.epsilon, False, len(group))
                frames = self._perturb(problem, number) if number else problem.frames
                with postponed.step():
                    active, rgb = camera.pipeline.pair(
                        frames.taken([subject.seed for subject in group], "pair", number)
                    )
                    for index, subject in enumerate(group):
                        self.file(subject.image, number).write(active[[index]], rgb[[index]])

    def _perturb(self, problem: Problem, number: int) -> Frames:
        seeds = [seed_for(seed, "copy", number) for seed in problem.seeds.tolist()]
        classes = problem.victim.classifier.classes.count
        smallest = max(self.step_size, 1 / float(problem.frames.spans.min()))
        radii = [smallest + self.epsilon * float(torch.rand((), generator=generator(seed))) for seed in seeds]  # line 5
        targets = [
            random_other_class(int(label), classes, seed, "target")
            for label, seed in zip(problem.labels, seeds, strict=True)
        ]
        copies = replace(
            problem,
            targets=problem.labels.new_tensor(targets),
            seeds=problem.seeds.new_tensor(seeds),
            epsilon=budgets(problem.frames, radii),
        )
        signal = algorithm2(copies, steps=self.attack_steps, step_size=self.step_size, start=self.start)  # line 6
        return problem.frames.with_signal(signal).rounded()


class LocalProxyModule(ProxyModule):
    """Line 10 of Algorithm 1: trains a copy of `global_proxy` on the pairs that `Augmentation` recorded.

    Given batches with their clean crops, it fits the change that a perturbation makes and not the
    picture itself; that is our variant, for the offset attack. Validation compares both proxies with the
    real ISP on held-out perturbations, in pixels and in the classifier's output.
    """

    def __init__(
        self,
        global_proxy: CellNetwork,
        classifier: Classifier,
        learning_rate: float = 2e-3,
        coarse_weight: float = 0.0,
        name: str = "local_proxy",
    ) -> None:
        super().__init__(copy.deepcopy(global_proxy), learning_rate, coarse_weight, name)
        self.global_proxy = copy.deepcopy(global_proxy).requires_grad_(False)
        self.classifier = classifier
        self.scores.clear()
        for kind in ("global", "local"):
            self.scores[kind] = picture_metrics()
            means = ("change_error", "logit_error", "agreement")
            self.scores[f"{kind}_mean"] = MetricCollection(
                {key: MeanMetric(sync_on_compute=False) for key in means}, compute_groups=False
            )

    def loss(self, batch: PairBatch) -> Tensor:
        if batch.clean is None:
            return super().loss(batch)
        both = Pairs.stack([batch.pairs, batch.clean])
        errors = self(both) - both.rgb
        perturbed, clean = errors.chunk(2)
        return self.l1(perturbed - clean) + 0.05 * self.l1(errors)

    def validation_step(self, batch: PairBatch, batch_idx: int) -> None:
        pairs, clean = batch.pairs, batch.clean or batch.pairs
        real = self.classifier(pairs.rgb)
        for kind, proxy in (("global", self.global_proxy), ("local", self.proxy)):
            rgb = proxy(pairs.frames, pairs.context).float()
            logits = self.classifier(rgb)
            change = rgb - proxy(clean.frames, clean.context)
            self.scores[kind].update(rgb.clamp(0, 1), pairs.rgb)
            means = self.scores[f"{kind}_mean"]
            means["change_error"].update((change - (pairs.rgb - clean.rgb)).abs().mean())
            means["logit_error"].update((logits - real).abs().mean())
            means["agreement"].update((logits.argmax(1) == real.argmax(1)).float())
