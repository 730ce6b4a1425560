"""An attack as an evaluation loop: attack, store, judge, count."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from pytorch_lightning import LightningModule

from camprobe.attacks.problem import Attack
from camprobe.attempts import Attacker
from camprobe.camera import Camera, modules_of
from camprobe.cases import Attempt, CaseBatch, Subject, Verdict
from camprobe.errors import InputError
from camprobe.judge import judge
from camprobe.rates import Rates
from camprobe.store import RunStore
from lightning_modules.metrics import RateTable
from lightning_modules.ranks import Failure


class AttackEvaluation(LightningModule):
    """Run with `Trainer.test` on a `CaseDataModule`; the outcome is logged and kept in `rates`.

    With a `store`, the judge reads each example back from its file, and cases that are already
    there are replayed into the metrics and not repeated.
    """

    rates: Rates

    def __init__(
        self,
        cameras: Sequence[Camera],
        attack: Attack,
        epsilon: float,
        *,
        victims: Sequence[str] | None = None,
        camera_specific: bool = True,
        batch_size: int = 4,
        store: RunStore | None = None,
        record_promises: bool = False,
    ) -> None:
        super().__init__()
        names = [camera.name for camera in cameras]
        self.cameras = cameras
        self.networks = modules_of(cameras)
        self.attacker = Attacker(
            cameras,
            attack,
            epsilon,
            camera_specific=camera_specific,
            batch_size=batch_size,
            record_promises=record_promises,
        )
        self.table = RateTable(victims or names, names)
        self.store = store

    def on_test_start(self) -> None:
        if any(camera.classifier.mean.dtype != torch.float32 for camera in self.cameras):
            raise InputError("trainer.precision: the judge needs fp32 weights. Use 32, 16-mixed or bf16-mixed.")
        self.table.reset()
        self._failure = Failure()

    def test_step(self, batch: CaseBatch, batch_idx: int) -> dict[str, list[Verdict]]:
        verdicts = []
        if self._failure.error is None:
            with self._failure.held(self.trainer.world_size):
                verdicts = self._cases(batch)
        self.table.update(verdicts)
        return {"verdicts": verdicts}

    def _cases(self, batch: CaseBatch) -> list[Verdict]:
        verdicts = []
        by_layout = defaultdict(list)
        for subject in batch.subjects:
            if self.store and self.store.is_judged(subject.image, batch.victim):
                verdicts.append(self.store.verdict(subject.image, batch.victim))
            else:
                by_layout[subject.raw.layout].append(subject)
        for subjects in by_layout.values():
            verdicts += self._judge(subjects, self._attack(subjects, batch.victim), batch.victim)
        return verdicts

    def on_test_epoch_end(self) -> None:
        self._failure.meet(self.trainer.world_size, self.trainer.local_rank)
        self.rates = self.table.compute()
        # The metrics have summed over the ranks already; float64 keeps the log equal to the summary.
        exact = torch.float32 if self.device.type == "mps" else torch.float64
        self.log_dict({key: torch.tensor(rate, dtype=exact) for key, rate in self.rates.flat().items()})

    def _attack(self, subjects: list[Subject], victim: str) -> list[Attempt]:
        if self.store is None:
            return self.attacker(subjects, victim)
        if fresh := [subject for subject in subjects if not self.store.is_attacked(subject.image, victim)]:
            for subject, attempt in zip(fresh, self.attacker(fresh, victim), strict=True):
                self.store.save_attempt(subject.image, victim, attempt)
        return [self.store.attempt(subject.image, victim) for subject in subjects]

    def _judge(self, subjects: list[Subject], attempts: list[Attempt], victim: str) -> list[Verdict]:
        verdicts = []
        size = self.attacker.batch_size
        for first in range(0, len(subjects), size):
            part = slice(first, first + size)
            verdicts += judge(self.cameras, subjects[part], attempts[part], victim, self.attacker.epsilon)
        if self.store:
            for verdict in verdicts:
                self.store.save_verdict(verdict)
        return verdicts
