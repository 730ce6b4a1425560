"""The search for the smallest budget, as two evaluation loops."""

from collections.abc import Sequence

import torch

from camprobe.budget.kept import searched
from camprobe.budget.probes import Probed, Probes
from camprobe.budget.search import Search
from camprobe.camera import modules_of
from camprobe.cases import Attempt, Bound, Subject, Verdict, in_batches
from camprobe.store import RunStore
from lightning_modules.evaluation import AttackEvaluation, Evaluation
from lightning_modules.metrics import RateTable


class SearchEvaluation(Evaluation):
    """Only searches, and keeps what it finds in `store`. It spreads out the work that `BudgetEvaluation` waits for."""

    store: RunStore
    prefix = None

    def __init__(self, search: Search, store: RunStore) -> None:
        super().__init__(RateTable([], []), modules_of(search.attacker.cameras), store)
        self.search = search

    def work(self, subjects: Sequence[Subject], victim: str) -> list[Verdict]:
        for group in in_batches(subjects, len(subjects)):
            searched(self.search, self.store, group, victim)
        return []


class BudgetEvaluation(AttackEvaluation):
    """Searches, tries the guard's `probes` if given, and judges the example with the smallest budget."""

    store: RunStore

    def __init__(self, search: Search, probes: Probes | None, store: RunStore, victims: Sequence[str]) -> None:
        attacker = search.attacker
        super().__init__(attacker.cameras, attacker.attack, attacker.epsilon, victims=victims, store=store)
        self.attacker, self.search, self.probes = attacker, search, probes

    @torch.inference_mode(False)
    def attempts(self, subjects: Sequence[Subject], victim: str) -> list[Attempt]:
        descents = searched(self.search, self.store, subjects, victim)
        found = [Probed() for _ in descents]
        if self.probes:
            others = [searched(self.search, self.store, subjects, other) for other in self.victims if other != victim]
            found = self.probes(descents, victim, [[each.example for each in attempts] for attempts in others])
        attempts = []
        for each, probed in zip(descents, found, strict=True):
            epsilon, found_by = (
                (each.counts / each.span, probed.winner or "search") if each.counts else (None, "nothing")
            )
            bound = Bound(epsilon, found_by, self.search.attacker.camera_specific, probed.progress)
            attempts.append(Attempt(each.example, each.status, each.cost, bound=bound))
        return attempts
