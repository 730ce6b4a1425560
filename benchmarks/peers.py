"""The job that other libraries can do too: a targeted L∞ attack on one differentiable camera.

Every side gets our demosaicing, and is timed by our `Attacker` and scored by our judge.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path

import timm
import torch
from torch import Tensor, nn

from benchmarks.libraries import PEERS, Settings
from benchmarks.rounds import Lap, Setup, alternate, ratios
from callbacks.tables import Table
from camprobe.attacks.anchored import anchored
from camprobe.attacks.problem import Attack, Problem
from camprobe.attempts import Attacker
from camprobe.camera import Camera
from camprobe.cases import Subject
from camprobe.classifier import load_classifier
from camprobe.isps.demosaic import Demosaic
from camprobe.judge import judge
from camprobe.raw.frame import Raw
from camprobe.raw.sensor import Sensor
from camprobe.selection import select
from datamodules.scenes import find_scenes

_TUNED = Path(__file__).with_name("tuned.json")
_BUDGETS = (2000, 500)  # counts of 65535
_STEP_SIZES, _MOMENTA, _MOST_STEPS = (200, 300, 125, 450), (0.5, 0.0, 1.0), 8
_TUNING_PHOTOS = 100  # fewer cannot show the 99% that makes their success equal to ours
_BATCHES_PER_ROUND = 2


class _WholeCamera(nn.Module):
    """RAW in and logits out, as a peer wants it. With no `stock` network it runs ours."""

    def __init__(self, problem: Problem, stock: nn.Module | None) -> None:
        super().__init__()
        self.camera, self.info = problem.victim, problem.frames.infos[0]
        self.network = stock or problem.victim.classifier.model
        self.classes = problem.victim.classifier.classes.count

    def forward(self, signal: Tensor) -> Tensor:
        rgb, classifier = self.camera.surrogate(Raw(signal, (self.info,) * len(signal))), self.camera.classifier
        return (
            classifier(rgb)
            if self.network is classifier.model
            else self.network((rgb - classifier.mean) / classifier.std)
        )


def _peer(problem: Problem, name: str, settings: Settings, stock: nn.Module | None = None) -> Tensor:
    assert problem.targets is not None
    model = _WholeCamera(problem, stock).eval()
    return PEERS[name](model, problem.frames.signal, problem.targets, float(problem.epsilon[0]), settings)


def _lap(attacker: Attacker, subjects: list[Subject]) -> Lap:
    attempts = attacker(subjects, "demosaic")
    verdicts = judge(attacker.cameras, subjects, attempts, "demosaic", attacker.epsilon)
    return Lap(sum(each.cost.seconds for each in attempts), sum(each.success for each in verdicts), len(subjects))


def _stage(setup: Setup, folder: Path, count: int) -> tuple[list[Camera], list[Subject]]:
    cameras = [Camera("demosaic", Demosaic(), load_classifier(setup.model).to(setup.device))]
    return cameras, list(select(find_scenes(folder).scenes, cameras, Sensor(), limit=count))


def _fewest_steps(attacker: Attacker, subjects: list[Subject], settings: Settings) -> int | None:
    """Return after how many of `settings.steps` 99% of the subjects give their targets."""
    failures, allowed = torch.zeros(settings.steps + 1), len(subjects) // 100

    def watched(problem: Problem) -> Tensor:
        wrong: list[Tensor] = []
        with problem.victim.classifier.register_forward_hook(
            lambda _, rgb, logits: wrong.append((logits.argmax(1) != problem.targets).sum().cpu())
        ):
            signal = _peer(problem, "torchattacks", replace(settings, steps=settings.steps + 1))
        failures.add_(torch.stack(wrong))
        return signal

    attacker.attack = watched
    for first in range(0, len(subjects), attacker.batch_size):
        attacker(subjects[first : first + attacker.batch_size], "demosaic")
        if failures.min() > allowed:
            return None
    return int((failures <= allowed).nonzero()[0])


def tune(setup: Setup) -> Iterator[Table]:
    """Find the peers' best settings, and keep them in `tuned.json`. All three make the same update."""
    cameras, subjects = _stage(setup, setup.training, _TUNING_PHOTOS)
    tuned, rows = json.loads(_TUNED.read_text()), []
    for counts in _BUDGETS:
        attacker = Attacker(cameras, anchored, counts / 65535, batch_size=setup.batch_size)
        best: Settings | None = None
        for momentum, size in product(_MOMENTA, _STEP_SIZES):
            settings = Settings(best.steps - 1 if best else _MOST_STEPS, size / 65535, momentum)
            if steps := _fewest_steps(attacker, subjects, settings):
                best = replace(settings, steps=steps)
        if best is None:
            raise SystemExit(f"No setting succeeds in {_MOST_STEPS} steps at {counts}/65535.")
        tuned.setdefault(setup.model, {})[str(counts)] = asdict(best)
        rows.append([str(counts), str(best.steps), f"{best.step_size * 65535:.0f}", str(best.momentum)])
    _TUNED.write_text(json.dumps(tuned, indent=2) + "\n")
    caption = f"The fewest steps that succeed on 99% of {len(subjects)} training photos."
    yield Table("Tuned peers", ["budget", "steps", "step size", "momentum"], rows, caption)


def measure(setup: Setup) -> Iterator[Table]:
    tuned, count = json.loads(_TUNED.read_text()).get(setup.model), _BATCHES_PER_ROUND * setup.batch_size
    if tuned is None:
        raise SystemExit(f"The peers are not tuned for {setup.model}. Run the job `tune` first.")
    cameras, subjects = _stage(setup, setup.photos, count * setup.rounds)
    # Frozen, since Foolbox and ART would otherwise compute the weights' gradients too.
    stock = timm.create_model(setup.model, pretrained=True).eval().requires_grad_(False).to(setup.device)
    for counts in _BUDGETS:
        attacks: dict[str, Attack] = {"camprobe": anchored}
        for (kind, network), name in product((("stock", stock), ("our", None)), PEERS):
            settings = Settings(**tuned[str(counts)])
            attacks[f"{name}, {kind} model"] = partial(_peer, name=name, settings=settings, stock=network)
        attacker = Attacker(cameras, anchored, counts / 65535, batch_size=count)

        def side(attack: Attack, turn: int, attacker: Attacker = attacker) -> Lap:
            attacker.attack = attack
            return _lap(attacker, subjects[turn * count : (turn + 1) * count])

        sides = {name: partial(side, attack) for name, attack in attacks.items()}
        if counts == _BUDGETS[0]:
            alternate(sides, 1)  # cuDNN and oneDNN prepare a kernel for each new shape
        caption = f"Seconds per success, in batches of {count}. {setup.hardware()}"
        yield ratios(f"One camera at {counts}/65535", alternate(sides, setup.rounds), caption)
