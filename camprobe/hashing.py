"""Digests of content, and random streams that depend on a name and not on the order of work."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor


def digest(*parts: object) -> str:
    """Hash JSON-plain values. The order of a mapping's keys does not matter."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tensor_digest(tensors: Mapping[str, Tensor]) -> str:
    total = hashlib.sha256()
    for name, tensor in tensors.items():
        total.update(name.encode())
        total.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return total.hexdigest()


def seed_for(*parts: object) -> int:
    return int(digest(*parts)[:12], 16)


def generator(*parts: object) -> torch.Generator:
    """Return a CPU generator seeded by `parts`, so draws are the same on every device and rank."""
    return torch.Generator().manual_seed(seed_for(*parts))


def random_other_class(label: int, classes: int, *parts: object) -> int:
    """Draw uniformly among the classes other than `label`."""
    return (label + int(torch.randint(1, classes, (), generator=generator(*parts)))) % classes
