"""The search for the smallest budget, as an evaluation loop."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from typing import Any, get_args

import torch
from torch import Tensor

from camprobe.budget.probes import Probes
from camprobe.budget.search import Descent, Search
from camprobe.camera import Cost
from camprobe.cases import Attempt, Bound, Status, Subject
from camprobe.store import RunStore
from lightning_modules.evaluation import AttackEvaluation

_STATUSES = get_args(Status)


class BudgetEvaluation(AttackEvaluation):
    """Takes the arguments of `AttackEvaluation`, whose `epsilon` is then the largest budget to try.

    With `probe`, the anchored attack as the guard should use it, each case ends with the guard's `Probes`.
    """

    store: RunStore

    def __init__(
        self,
        *arguments: Any,
        store: RunStore,
        low: float | None = None,
        tolerance: float = 0.03,
        probe: Callable[..., Tensor] | None = None,
        queries: int = 50,
        **keywords: Any,
    ) -> None:
        super().__init__(*arguments, store=store, **keywords)
        self.search = Search(self.attacker, low, tolerance)
        self.probes = Probes(self.search, probe, queries) if probe else None

    @torch.inference_mode(False)
    def attempts(self, subjects: Sequence[Subject], victim: str) -> list[Attempt]:
        subjects = [replace(each, frames=each.frames.with_signal(each.frames.signal.clone())) for each in subjects]
        descents = self._searched(subjects, victim)
        probed: Sequence[tuple[str | None, dict[str, float]]] = [(None, {}) for _ in descents]
        if self.probes:
            others = [self._searched(subjects, other) for other in self.victims if other != victim]
            probed = self.probes(descents, victim, [[each.example for each in own] for own in others])
        attempts = []
        for each, (winner, progress) in zip(descents, probed, strict=True):
            epsilon, found_by = (each.counts / each.span, winner or "search") if each.counts else (None, "nothing")
            bound = Bound(epsilon, found_by, self.attacker.camera_specific, progress)
            attempts.append(Attempt(each.example, each.status, each.cost, bound=bound))
        return attempts

    def _searched(self, subjects: Sequence[Subject], victim: str) -> list[Descent]:
        """Searches are kept as soon as they end, since every other victim's probes use them too."""
        if fresh := [subject for subject in subjects if not self.store.memory(subject.image, victim)]:
            for each in self.search(fresh, victim):
                numbers = torch.tensor(
                    [each.counts or 0, _STATUSES.index(each.status), *astuple(each.cost)], dtype=torch.float64
                )
                self.store.save_memory(each.subject.image, victim, {"signal": each.example.signal, "numbers": numbers})
        descents = []
        for subject in subjects:
            memory = self.store.memory(subject.image, victim)
            (counts, status), cost = memory["numbers"][:2].long().tolist(), Cost.of(memory["numbers"][2:])
            example = subject.frames.with_signal(memory["signal"])
            descents.append(Descent(subject, example, counts or None, cost, _STATUSES[status]))
        return descents
