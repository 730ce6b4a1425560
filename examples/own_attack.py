"""An attack of one's own: `--attack.method=examples/own_attack.py:momentum_pgd`."""

import torch
import torch.nn.functional as F


def momentum_pgd(problem, steps=20, step_size=200 / 65535, decay=0.9):
    """Sign steps with momentum on the victim alone. `decay` comes from `attack.options`."""
    results = []
    for batch in problem.batches():
        signal, velocity, victim = batch.start("zero"), 0, batch.victim
        for _ in range(steps):
            signal.requires_grad_()
            logits = victim.classify(victim.surrogate(batch.frames.with_signal(signal)))
            (gradient,) = torch.autograd.grad(-batch.odds(logits).sum(), signal)
            velocity = decay * velocity + F.normalize(gradient.flatten(1), p=1).view_as(signal)
            signal = batch.project(signal.detach() - step_size * velocity.sign())
        results.append(signal)
    return torch.cat(results)
