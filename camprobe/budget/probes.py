"""Try other attacks just below the budget that the search found, and keep whichever does best.

Each one's progress is the share of the way from the clean frame to a fooled victim that it makes, in logits on
the real camera: 1 is success, and 0 is none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from camprobe.attacks.anchored import anchored
from camprobe.attacks.blind import noise, squares, substitute
from camprobe.attacks.problem import Attack, Problem
from camprobe.attempts import pose
from camprobe.budget.search import Descent, Search
from camprobe.cases import Attempt, Subject
from camprobe.frames import Frames

_BELOW = 0.8  # the probes' share of the smallest budget found
_STEPS = 8
LARGE_BUDGET = 0.25
_LARGE = partial(anchored, step_size=LARGE_BUDGET / 10, steps=60)


@dataclass(frozen=True)
class Probes:
    """`own` is the anchored attack with the run's settings, but for its steps."""

    search: Search
    own: Callable[..., Tensor] = anchored
    queries: int = 50

    def __call__(
        self, descents: Sequence[Descent], victim: str, others: Sequence[Sequence[Frames]] = ()
    ) -> list[tuple[str | None, dict[str, float]]]:
        """Improve the descents where a probe can. Return which probe did, if any, and every probe's progress.

        `others` are, for each other camera, the examples that were made for it.
        """
        budgets = [max(1, int(_BELOW * each.counts)) if each.counts else self.search.top(each) for each in descents]
        run, attack = partial(self._run, descents, victim), partial(self.own, steps=_STEPS)

        def posed(starts: Sequence[Frames | None] | None = None, share: float = 1) -> list[Subject]:
            own = zip(descents, budgets, starts or [None] * len(descents), strict=True)
            return [each.at(max(1, int(share * counts)), start) for each, counts, start in own]

        first = run(attack, posed())
        plain = [attempt.example for attempt in run(partial(substitute, attack=attack), posed())]
        warm = [replace(subject, warm=own.example.signal) for subject, own in zip(posed(), first, strict=True)]
        tried = [
            ("attack", first),
            ("more_steps", run(partial(self.own, steps=2 * _STEPS, quick_steps=0), warm)),
            ("one_step", run(partial(self.own, steps=1), posed())),
            ("less_budget", run(attack, posed(share=0.25))),
            *(("transfer", run(_as_started, posed(examples))) for examples in (plain, *others)),
            ("gradient_free", run(partial(squares, queries=self.queries), posed())),
            ("noise", run(noise, posed())),
        ]
        progress: list[dict[str, float]] = [{} for _ in descents]
        winners: list[str | None] = [None] * len(descents)
        for name, attempts in tried:
            for row, share in enumerate(self._progress(descents, attempts, victim)):
                each = descents[row]
                progress[row][name] = max(share, progress[row].get(name, share))
                smaller = each.counts is None or self.search.bottom(each) <= budgets[row] < each.counts
                if share == 1 and smaller and self.search.offer([each], [attempts[row]], victim)[0]:
                    winners[row] = name
        self.search.descend([each for each, winner in zip(descents, winners, strict=True) if winner], victim)
        for each, own in zip(descents, progress, strict=True):
            own["large_budget"] = self._at_large(each, victim) if each.counts is None else 1.0
        return list(zip(winners, progress, strict=True))

    def _at_large(self, descent: Descent, victim: str) -> float:
        large = descent.at(max(int(LARGE_BUDGET * descent.span), self.search.top(descent)))
        return self._progress([descent], self._run([descent], victim, _LARGE, [large]), victim)[0]

    def _run(self, descents: Sequence[Descent], victim: str, attack: Attack, posed: list[Subject]) -> list[Attempt]:
        attempts = self.search.attacker.alone_with(attack)(posed, victim)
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
            problem.lead((probabilities + 1e-44).log())
            for probabilities in (problem.clean[victim], camera.probabilities(camera.picture(examples)))
        )
        return (1 - after.clamp(max=0) / before.clamp(max=-1e-9)).tolist()


def _as_started(problem: Problem) -> Tensor:
    return problem.start("zero")
