"""The zoom attack as an evaluation loop."""

from collections.abc import Mapping, Sequence

from torch import nn

from camprobe.cases import Verdict
from camprobe.classifier import Classifier
from camprobe.zoom.attack import ZoomAttacker, ZoomSubject
from camprobe.zoom.judge import judge
from camprobe.zoom.store import ZoomStore
from lightning_modules.evaluation import Evaluation
from lightning_modules.metrics import ZoomRateTable


class ZoomEvaluation(Evaluation):
    """Run with `Trainer.test` on a `CaseDataModule` of `ZoomSubject`s. Each model is a victim.

    With `survey` and a `store`, the images that a model left out are zoomed too for the analysis, in no rate.
    """

    store: ZoomStore | None

    def __init__(
        self,
        models: Mapping[str, Classifier],
        attacker: ZoomAttacker,
        *,
        victims: Sequence[str] | None = None,
        store: ZoomStore | None = None,
        survey: bool = False,
    ) -> None:
        super().__init__(ZoomRateTable(victims or list(models), list(models)), nn.ModuleList(models.values()), store)
        self.models = dict(models)
        self.attacker = attacker
        self.survey = survey
        self._fast: dict[str, Classifier] = {}

    def work(self, subjects: Sequence[ZoomSubject], victim: str) -> list[Verdict]:
        correct = [subject for subject in subjects if victim in subject.models]
        eligible = [subject for subject in correct if subject.seen.correct(victim)]
        store = self.store
        due = [
            s
            for s in (correct if self.survey and store else eligible)
            if not (store and store.is_attacked(s.image, victim))
        ]
        if due and victim not in self._fast:
            self._fast[victim] = self.models[victim].accelerated()
        attempts = self.attacker(due, victim, self._fast[victim]) if due else []
        if store:
            for subject, attempt in zip(due, attempts, strict=True):
                if subject.seen.correct(victim):
                    store.save_attempt(subject.image, victim, attempt)
                else:
                    store.save_survey(subject.image, victim, attempt.trace)
            attempts = [store.attempt(subject.image, victim) for subject in eligible]
        verdicts = []
        for first in range(0, len(eligible), self.attacker.batch_size):
            part = slice(first, first + self.attacker.batch_size)
            seen = [subject.seen for subject in eligible[part]]
            verdicts += judge(self.models, self.attacker.zoom, seen, attempts[part], victim)
        return verdicts
