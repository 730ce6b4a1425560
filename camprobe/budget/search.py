"""Shrink each image's budget for as long as the judge confirms success."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from torch import Tensor

from camprobe.attacks.problem import Attack, budget_counts
from camprobe.attempts import Attacker
from camprobe.camera import Cost
from camprobe.cases import Attempt, Status, Subject
from camprobe.frames import Frames
from camprobe.judge import judge

_FIRST_RATIO = 1.6  # by which a budget shrinks, until the first failure
_TRIES_AT_THE_TOP, _TRIES_BEFORE_THOROUGH = 5, 3


@dataclass
class Descent:
    """One image's search.

    Attributes:
        example: The example with the smallest budget, or while there is none, the last attempt.
        counts: That budget; nothing while there is none.
        status: What the judge says of `example`.
    """

    subject: Subject
    example: Frames
    counts: int | None = None
    cost: Cost = field(default_factory=Cost)
    status: Status = "ok"

    @property
    def span(self) -> int:
        return self.subject.frames.infos[0].span

    def at(self, counts: int, start: Frames | None = None) -> Subject:
        """Pose the subject at a budget, with an earlier perturbation fitted to it as the start."""
        warm = None if start is None else stretched(self.subject.frames, start, counts)
        return replace(self.subject, epsilon=counts / self.span, warm=warm)


def stretched(clean: Frames, example: Frames, counts: int) -> Tensor:
    """Return the example's signal, with its perturbation scaled to a largest change of `counts`."""
    change = example.signal - clean.signal
    return clean.signal + change * (counts / clean.spans / change.abs().max().clamp(min=1e-12))


@dataclass(frozen=True)
class Search:
    """From the attacker's own epsilon down to `low`, by default one count, and to within `tolerance`.

    Every attempt starts from the one before. A failure only makes the next cut smaller: a later attempt, with a
    better start, may well succeed at the same budget, which bisection would have ruled out.

    `thorough` replaces the attack in the last tries at the top, where shortcuts could leave an image unsolved.
    """

    attacker: Attacker
    low: float | None = None
    tolerance: float = 0.03
    thorough: Attack | None = None

    def __call__(self, subjects: Sequence[Subject], victim: str) -> list[Descent]:
        """Search for subjects of one layout."""
        descents = [Descent(subject, subject.frames) for subject in subjects]
        for number in range(_TRIES_AT_THE_TOP):
            if unsolved := [each for each in descents if each.counts is None]:
                posed = [
                    replace(each.at(self.top(each)), warm=each.example.signal if number else None) for each in unsolved
                ]
                attack = self.thorough if number >= _TRIES_BEFORE_THOROUGH else None
                self._try(unsolved, posed, victim, attack)
        self.descend(descents, victim)
        return descents

    def top(self, descent: Descent) -> int:
        return budget_counts(self.attacker.epsilon, descent.span)

    def bottom(self, descent: Descent) -> int:
        return budget_counts(self.low, descent.span, "min_epsilon.low") if self.low else 1

    def budget_of(self, descent: Descent, example: Frames) -> int:
        return max(*descent.subject.frames.distance(example), self.bottom(descent))

    def descend(self, descents: Sequence[Descent], victim: str) -> None:
        going = [(each, _FIRST_RATIO, each.example) for each in descents]
        while going := [entry for entry in going if (entry[0].counts or 0) > self.bottom(entry[0])]:
            posed = [each.at(self._next(each, ratio), last) for each, ratio, last in going]
            tried, following = self._try([each for each, _, _ in going], posed, victim), []
            for (each, ratio, _), (example, met) in zip(going, tried, strict=True):
                if met:
                    following.append((each, ratio, example))
                elif ratio > 1 + self.tolerance and self._next(each, ratio) + 1 != each.counts:
                    following.append((each, ratio**0.5, example))
            going = following

    def offer(self, descents: Sequence[Descent], attempts: Sequence[Attempt], victim: str) -> list[bool]:
        """Keep each attempt, made within a smaller budget than the one known, that the judge confirms."""
        outcomes = self.confirmed([each.subject for each in descents], attempts, victim)
        for each, attempt, met in zip(descents, attempts, outcomes, strict=True):
            if met:
                each.example, each.status = attempt.example, attempt.status
                each.counts = self.budget_of(each, attempt.example)
        return outcomes

    def confirmed(self, subjects: Sequence[Subject], attempts: Sequence[Attempt], victim: str) -> list[bool]:
        verdicts = judge(self.attacker.involved(victim), subjects, attempts, victim, self.attacker.epsilon)
        return [verdict.meets(self.attacker.camera_specific) for verdict in verdicts]

    def _next(self, descent: Descent, ratio: float) -> int:
        assert descent.counts
        return max(self.bottom(descent), min(descent.counts - 1, round(descent.counts / ratio)))

    def _try(
        self, descents: Sequence[Descent], posed: Sequence[Subject], victim: str, attack: Attack | None = None
    ) -> list[tuple[Frames, bool]]:
        attacker = self.attacker.with_attack(attack or self.attacker.attack, self.attacker.camera_specific)
        attempts = attacker(posed, victim)
        for each, attempt in zip(descents, attempts, strict=True):
            each.cost += attempt.cost
            if each.counts is None:
                each.example, each.status = attempt.example, attempt.status
        outcomes = self.offer(descents, attempts, victim)
        return [(attempt.example, met) for attempt, met in zip(attempts, outcomes, strict=True)]
