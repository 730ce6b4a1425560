"""Try other attacks at a budget that is just too small for ours, and keep whichever does best.

Each one's progress is the share of the way from the clean frame to a fooled victim that it makes, in logits on
the real camera: 1 is success, and 0 is none.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from camprobe.attacks.anchored import anchored
from camprobe.attacks.blind import noise, squares, substitute
from camprobe.attacks.gradients import logits_of
from camprobe.attacks.problem import Attack, Problem
from camprobe.attempts import pose
from camprobe.budget.search import Descent, Search
from camprobe.cases import Attempt, Subject
from camprobe.frames import Frames

_BELOW = 0.8  # the probes' share of the smallest budget found
_STEPS = 6
_LARGE_BUDGET = 0.25
_LARGE = partial(anchored, step_size=0.02, steps=80)


@dataclass
class Probed:
    """What the probes found for one image: each one's progress, and the last that improved on the search, if any."""

    progress: dict[str, float] = field(default_factory=dict)
    winner: str | None = None


@dataclass(frozen=True)
class _Shortfall:
    """A budget at which the anchored attack falls short, with its attempt and what is known by then."""

    counts: int
    attempt: Attempt
    probed: Probed


@dataclass(frozen=True)
class Probes:
    """`anchored` is the anchored attack with the run's settings, but for its steps."""

    search: Search
    anchored: Callable[..., Tensor] = anchored
    queries: int = 50

    def __call__(
        self, descents: Sequence[Descent], victim: str, others: Sequence[Sequence[Frames]] = ()
    ) -> list[Probed]:
        """Improve the descents where a probe can. `others` are, for each other camera, the examples made for it."""
        run, attack = partial(self._run, descents, victim), partial(self.anchored, steps=_STEPS)
        shortfalls = self._out_of_reach(descents, victim, attack)

        def posed(starts: Sequence[Frames | None] | None = None, share: float = 1) -> list[Subject]:
            cases = zip(descents, shortfalls, starts or [None] * len(descents), strict=True)
            return [each.at(max(1, int(share * short.counts)), start) for each, short, start in cases]

        plain = [attempt.example for attempt in run(partial(substitute, attack=attack), posed())]
        warm = [
            replace(each, warm=short.attempt.example.signal) for each, short in zip(posed(), shortfalls, strict=True)
        ]
        tried = [
            ("more_steps", run(partial(self.anchored, steps=2 * _STEPS, quick_steps=0), warm)),
            ("one_step", run(partial(self.anchored, steps=1), posed())),
            ("less_budget", run(attack, posed(share=0.25))),
            *(("transfer", run(_as_started, posed(examples))) for examples in (plain, *others)),
            ("gradient_free", run(partial(squares, queries=self.queries), posed())),
            ("noise", run(noise, posed())),
        ]
        found, improved = [short.probed for short in shortfalls], set()
        for name, attempts in tried:
            for row, share in enumerate(self._progress(descents, attempts, victim)):
                found[row].progress[name] = max(share, found[row].progress.get(name, share))
                if share == 1 and self._improves(descents[row], attempts[row], victim):
                    found[row].winner = name
                    improved.add(row)
        self.search.descend([descents[row] for row in sorted(improved)], victim)
        for each, short, probed in zip(descents, shortfalls, found, strict=True):
            probed.progress["large_budget"] = float(each.counts is not None or self._succeeds_at_large(each, victim))
            if short.counts == 1:
                probed.progress["less_budget"] = 0.0  # Less than one count is no change.
        return found

    def _out_of_reach(self, descents: Sequence[Descent], victim: str, attack: Attack) -> list[_Shortfall]:
        """Lower each budget until `attack` falls short. Where it succeeds, no check could fail."""
        budgets = [max(1, int(_BELOW * each.counts)) if each.counts else self.search.top(each) for each in descents]
        found, latest = [Probed() for _ in descents], dict[int, Attempt]()
        rows = list(range(len(descents)))
        while rows:
            going = [descents[row] for row in rows]
            attempts = self._run(going, victim, attack, [descents[row].at(budgets[row]) for row in rows])
            for row, attempt, share in zip(rows, attempts, self._progress(going, attempts, victim), strict=True):
                latest[row], found[row].progress["attack"] = attempt, share
            rows = [row for row in rows if found[row].progress["attack"] == 1]
            better = [row for row in rows if self._improves(descents[row], latest[row], victim)]
            self.search.descend([descents[row] for row in better], victim)
            for row in better:
                found[row].winner = "attack"
            rows = [row for row in rows if budgets[row] > 1]
            for row in rows:
                budgets[row] = max(1, int(_BELOW * min(descents[row].counts or math.inf, _BELOW * budgets[row])))
        return list(map(_Shortfall, budgets, latest.values(), found, strict=True))

    def _improves(self, descent: Descent, attempt: Attempt, victim: str) -> bool:
        smaller = self.search.budget_of(descent, attempt.example) < (descent.counts or math.inf)
        return smaller and self.search.offer([descent], [attempt], victim)[0]

    def _succeeds_at_large(self, descent: Descent, victim: str) -> bool:
        """At the run's own goal, so a camera-specific search must still spare the others."""
        large = descent.at(max(int(_LARGE_BUDGET * descent.span), self.search.top(descent)))
        attacker = self.search.attacker
        attempts = attacker.with_attack(_LARGE, attacker.camera_specific)([large], victim)
        descent.cost += attempts[0].cost
        return self.search.confirmed([large], attempts, victim)[0]

    def _run(self, descents: Sequence[Descent], victim: str, attack: Attack, posed: list[Subject]) -> list[Attempt]:
        attempts = self.search.attacker.with_attack(attack, camera_specific=False)(posed, victim)
        for each, attempt in zip(descents, attempts, strict=True):
            each.cost += attempt.cost
        return attempts

    @torch.no_grad()
    def _progress(self, descents: Sequence[Descent], attempts: Sequence[Attempt], victim: str) -> list[float]:
        (camera,) = (camera for camera in self.search.attacker.cameras if camera.name == victim)
        subjects = [each.subject for each in descents]
        problem = pose(subjects, {victim: camera}, victim, 1, False, len(subjects))
        examples = Frames.stack([each.example for each in attempts]).taken(problem.seeds.tolist(), "probe")
        before, after = (
            problem.lead(logits_of(probabilities))
            for probabilities in (problem.clean[victim], camera.probabilities(camera.picture(examples)))
        )
        return (1 - after.clamp(max=0) / before.clamp(max=-1e-9)).tolist()


def _as_started(problem: Problem) -> Tensor:
    return problem.start("zero")
