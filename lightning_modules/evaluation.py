"""An attack as an evaluation loop: attack, store, judge, count."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import nn

from camprobe.attacks.problem import Attack
from camprobe.attempts import Attacker
from camprobe.camera import Camera, modules_of
from camprobe.cases import Attempt, CaseBatch, Subject, Verdict, in_batches
from camprobe.errors import InputError
from camprobe.judge import judge
from camprobe.rates import Rates, flat
from camprobe.store import Records, RunStore
from camprobe.waiting import Postponed
from lightning_modules.metrics import RateSet, RateTable
from lightning_modules.ranks import Failure


class Evaluation(LightningModule):
    """The loop that every attack shares. Its outcome is logged, and kept in `rates`.

    With a `store`, cases that are already there are replayed into the metrics and not repeated.
    """

    rates: Any
    prefix: str | None = ""  # of the logged keys; with none, nothing is logged

    def __init__(self, table: RateSet, networks: nn.ModuleList, store: Records | None) -> None:
        super().__init__()
        self.table = table
        self.networks = networks
        self.store = store

    @abstractmethod
    def work(self, subjects: Sequence[Any], victim: str) -> list[Verdict]:
        """Attack and judge cases that have no verdict yet. The judge reads each example back from its file."""

    def on_test_start(self) -> None:
        if any(weight.dtype != torch.float32 for weight in self.networks.parameters()):
            raise InputError("trainer.precision: the judge needs fp32 weights. Use 32, 16-mixed or bf16-mixed.")
        self.table.reset()
        self._failure = Failure()
        self._postponed = Postponed()

    def test_step(self, batch: CaseBatch, batch_idx: int) -> dict[str, list[Verdict]]:
        verdicts = []
        if self._failure.error is None:
            with self._failure.held(self.trainer.world_size):
                verdicts = self._cases(batch)
        self.table.update(verdicts)
        return {"verdicts": verdicts}

    def _cases(self, batch: CaseBatch) -> list[Verdict]:
        store, victim = self.store, batch.victim
        if store is None:
            return self.work(batch.subjects, victim)
        judged = {each.image for each in batch.subjects if store.is_judged(each.image, victim)}
        fresh = self.work([each for each in batch.subjects if each.image not in judged], victim)
        for verdict in fresh:
            store.save_verdict(verdict)
        return [*(store.verdict(image, victim) for image in judged), *fresh]

    def on_test_epoch_end(self) -> None:
        self._failure.meet(self.trainer.world_size, self.trainer.local_rank)
        self._postponed.finish()
        self.rates = self.table.compute()
        # The metrics have summed over the ranks already; float64 keeps the log equal to the summary.
        exact = torch.float32 if self.device.type == "mps" else torch.float64
        if self.prefix is not None:
            self.log_dict(
                {self.prefix + key: torch.tensor(rate, dtype=exact) for key, rate in flat(self.rates).items()}
            )


class AttackEvaluation(Evaluation):
    """An attack that perturbs the cameras' input. Run with `Trainer.test` on a `CaseDataModule`."""

    rates: Rates
    store: RunStore | None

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
        names = [camera.name for camera in cameras]
        super().__init__(RateTable(victims or names, names), modules_of(cameras), store)
        self.cameras = cameras
        self.victims = victims or names
        self.attacker = Attacker(
            cameras,
            attack,
            epsilon,
            camera_specific=camera_specific,
            batch_size=batch_size,
            record_promises=record_promises,
        )

    def work(self, subjects: Sequence[Subject], victim: str) -> list[Verdict]:
        verdicts = []
        for group in in_batches(subjects, len(subjects)):
            with self._postponed.step():
                verdicts += self._judge(group, self._attack(group, victim), victim)
        return verdicts

    def attempts(self, subjects: Sequence[Subject], victim: str) -> list[Attempt]:
        return self.attacker(subjects, victim, self.store)

    def _attack(self, subjects: list[Subject], victim: str) -> list[Attempt]:
        if self.store is None:
            return self.attempts(subjects, victim)
        if fresh := [subject for subject in subjects if not self.store.is_attacked(subject.image, victim)]:
            for subject, attempt in zip(fresh, self.attempts(fresh, victim), strict=True):
                self.store.save_attempt(subject.image, victim, attempt)
        return [self.store.attempt(subject.image, victim) for subject in subjects]

    def _judge(self, subjects: list[Subject], attempts: list[Attempt], victim: str) -> list[Verdict]:
        verdicts = []
        size = self.attacker.batch_size
        for first in range(0, len(subjects), size):
            part = slice(first, first + size)
            with self._postponed.step():
                verdicts += judge(self.cameras, subjects[part], attempts[part], victim, self.attacker.epsilon)
        return verdicts
