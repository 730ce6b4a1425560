"""Attacks that use none of the victim's gradients. If they do well, those gradients are poor."""

from dataclasses import replace

import torch
from torch import Tensor

from camprobe.attacks.problem import Attack, Problem
from camprobe.direct import Direct
from camprobe.hashing import generator
from camprobe.isps.demosaic import Demosaic
from camprobe.raw.frame import Raw

_FIRST_SIDE, _LAST_SIDE = 0.5, 0.08  # of a square, as shares of the frame's


def noise(problem: Problem) -> Tensor:
    """Move every value by the whole budget, up or down at random."""
    signal = problem.frames.signal
    return problem.project(signal + problem.epsilon * (problem.start("uniform") - signal).sign())


def substitute(problem: Problem, attack: Attack) -> Tensor:
    """Attack the victim's classifier behind the plainest pipeline, and hope that the result carries over."""
    plain = Demosaic() if isinstance(problem.frames, Raw) else Direct()
    return attack(replace(problem, victim=replace(problem.victim, pipeline=plain, proxy=None), protected=()))


@torch.no_grad()
def squares(problem: Problem, *, queries: int = 50) -> Tensor:
    """A random search after the Square attack (Andriushchenko et al., 2020): repaint a square, and keep it if it helps.

    A square's paint is a 2×2 tile of signs, so on a RAW frame it is a colour.
    """
    results = []
    for batch in problem.batches():
        clean, randoms = batch.frames.signal, [generator(seed, "squares") for seed in batch.seeds.tolist()]
        signs, leads = torch.zeros_like(clean), clean.new_full((len(batch),), -torch.inf)
        for query in range(queries):
            if (leads > 0).all():
                break
            share = _FIRST_SIDE * (_LAST_SIDE / _FIRST_SIDE) ** (query / queries) if query else 1
            tried = torch.stack([_repainted(sign, share, random) for sign, random in zip(signs, randoms, strict=True)])
            frames = batch.frames.with_signal(batch.project(clean + batch.epsilon * tried))
            seen = batch.lead(batch.victim.classify(batch.victim.picture(frames)))
            better = (seen > leads) & (leads <= 0)
            signs[better], leads[better] = tried[better], seen[better]
        results.append(batch.project(clean + batch.epsilon * signs))
    return torch.cat(results)


def _repainted(signs: Tensor, share: float, random: torch.Generator) -> Tensor:
    window = []
    for side in signs.shape[1:]:
        length = max(2, round(share * side))
        first = int(torch.randint(side - length + 1, (), generator=random))
        window.append(slice(first, first + length))
    tile = torch.randint(2, (len(signs), 2, 2), generator=random).to(signs) * 2 - 1
    signs = signs.clone()
    part = signs[:, *window]
    part[:] = tile.repeat(1, part.shape[1] // 2 + 1, part.shape[2] // 2 + 1)[:, : part.shape[1], : part.shape[2]]
    return signs
