"""Tell from a model's clean predictions that the labels cannot be its own."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from camprobe.errors import InputError

MODEL_LABELLED = "model-labelled"
CHECK_AFTER = 100  # images; wrong labels stop a long run this early
_FEWEST_TO_DOUBT = 20  # images before a low accuracy is evidence against the labels
_LOWEST_CREDIBLE_ACCURACY = 0.1


class Scored(Protocol):
    def correct(self, name: str, /, label_offset: int = 0) -> int: ...


def accuracies(selection: Scored, names: Iterable[str], seen: int) -> str:
    return f"Clean accuracy: {', '.join(f'{name} {selection.correct(name)}/{seen}' for name in names)}."


def check_labels(selection: Scored, names: Sequence[str], seen: int) -> None:
    """Stop if the best of the named cameras or models suggests that the labels are not theirs."""
    as_given, one_lower = (max(selection.correct(name, offset) for name in names) for offset in (0, -1))
    if cause := _doubt(as_given, one_lower, seen):
        raise InputError(f"{accuracies(selection, names, seen)} {cause}")


def check_training_labels(key: str, gaps: Sequence[int]) -> None:
    """`gaps` are each photo's label less the model's prediction, and `key` is the setting that trains on them."""
    if gaps and (cause := _doubt(gaps.count(0), gaps.count(1), len(gaps))):
        raise InputError(f"{key}: the model gets {gaps.count(0)}/{len(gaps)} training photos right. {cause}")


def _doubt(as_given: int, one_lower: int, seen: int) -> str | None:
    """Say why labels cannot be this model's, given how many match its predictions as they are and lowered by one."""
    if one_lower > 2 * as_given and one_lower >= seen / 3:
        return f"The labels look 1-based: {one_lower} match if lowered by one. Classes count from 0."
    if seen >= _FEWEST_TO_DOUBT and as_given < _LOWEST_CREDIBLE_ACCURACY * seen:
        return "The labels probably belong to another model or class order."
    return None
