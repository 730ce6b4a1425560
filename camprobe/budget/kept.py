"""Searches are kept in the run folder as soon as they end, since every other victim's probes use them too."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import get_args

import torch

from camprobe.budget.search import Descent, Search
from camprobe.camera import Cost
from camprobe.cases import Status, Subject
from camprobe.store import RunStore

_STATUSES = get_args(Status)


def searched(search: Search, store: RunStore, subjects: Sequence[Subject], victim: str) -> list[Descent]:
    """Return the searches for subjects of one layout, and first run those that are missing."""
    for each in search([subject for subject in subjects if not store.memory(subject.image, victim)], victim):
        numbers = [each.counts or 0, _STATUSES.index(each.status), *astuple(each.cost)]
        memory = {"signal": each.example.signal, "numbers": torch.tensor(numbers, dtype=torch.float64)}
        store.save_memory(each.subject.image, victim, memory)
    descents = []
    for subject in subjects:
        memory = store.memory(subject.image, victim)
        (counts, status), cost = memory["numbers"][:2].long().tolist(), Cost.of(memory["numbers"][2:])
        example = subject.frames.with_signal(memory["signal"])
        descents.append(Descent(subject, example, counts or None, cost, _STATUSES[status]))
    return descents
