"""Run an attack, count what it costs, and hold what it returns to the rules."""

import copy
import time
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Self

import torch
from torch import Tensor, nn

from camprobe.attacks.problem import Attack, Problem, allowed_range, budgets
from camprobe.camera import Camera, Cost, modules_of
from camprobe.cases import Attempt, Status, Subject
from camprobe.frames import Frames
from camprobe.store import RunStore


class Attacker:
    """Runs `attack` on fast copies of the cameras, so nothing that it does can reach the judge's."""

    def __init__(
        self,
        cameras: Sequence[Camera],
        attack: Attack,
        epsilon: float,
        *,
        camera_specific: bool = True,
        batch_size: int = 4,
        record_promises: bool = False,
    ) -> None:
        self.cameras = cameras
        self.attack = attack
        self.epsilon = epsilon
        self.camera_specific = camera_specific
        self.batch_size = batch_size
        self.record_promises = record_promises
        self._copies: list[Camera] = []  # one list, shared by `with_attack`

    # Lightning's test loops run in inference mode, which `enable_grad` alone does not undo.
    @torch.inference_mode(False)
    @torch.enable_grad()
    def __call__(self, subjects: Sequence[Subject], victim: str, store: RunStore | None = None) -> list[Attempt]:
        """Attack subjects of one layout. The cost is shared evenly among them.

        A `store` keeps the memory and the cost of an attack that has to wait.
        """
        self._copies[:] = self._copies or self._copy()
        cost = Cost()
        names = {camera.name for camera in self.involved(victim)}
        involved = [camera for camera in self._copies if camera.name in names]
        cameras = {camera.name: replace(camera, cost=cost) for camera in involved}
        problem = pose(subjects, cameras, victim, self.epsilon, self.camera_specific, self.batch_size)
        memories = [store.memory(subject.image, victim) if store else {} for subject in subjects]
        earlier = [Cost.of(memory.pop("cost")) if "cost" in memory else Cost() for memory in memories]
        problem = replace(problem, memory=tuple(memories))
        networks = modules_of(involved)
        before = _fingerprint(networks)
        started = time.perf_counter()
        try:
            signal = self.attack(problem)
        finally:
            cost.seconds = time.perf_counter() - started
            costs = [before + cost.share(index, len(subjects)) for index, before in enumerate(earlier)]
            for subject, memory, spent in zip(subjects, memories, costs, strict=True):
                if store and memory:
                    store.save_memory(
                        subject.image, victim, memory | {"cost": torch.tensor(astuple(spent), dtype=torch.float64)}
                    )
        well_formed = isinstance(signal, Tensor) and signal.shape == problem.frames.signal.shape
        signal = signal.detach().float().cpu() if well_formed else signal
        changed = _fingerprint(networks) != before
        if changed:
            self._copies.clear()
        attempts = []
        for index, subject in enumerate(subjects):
            example, status = (
                accept(subject.frames, signal[[index]], subject.epsilon or self.epsilon)
                if well_formed
                else (subject.frames, "wrong_shape")
            )
            promises = self._promises(example, subject.label) if self.record_promises and not changed else {}
            status = "model_changed" if changed else status
            attempts.append(Attempt(example, status, costs[index], promises))
        return attempts

    def involved(self, victim: str) -> list[Camera]:
        """Return the cameras that decide whether an attack on `victim` meets its goal."""
        return [camera for camera in self.cameras if self.camera_specific or camera.name == victim]

    def with_attack(self, attack: Attack, camera_specific: bool) -> Self:
        """Return an attacker on the same copies of the cameras."""
        other = copy.copy(self)
        other.attack, other.camera_specific = attack, camera_specific
        return other

    @torch.inference_mode(False)
    def _copy(self) -> list[Camera]:
        return accelerated(self.cameras)

    @torch.no_grad()
    def _promises(self, example: Frames, label: int) -> dict[str, tuple[int, float]]:
        promises = {}
        for camera in self._copies:
            if camera.proxy is not None:
                output = camera.probabilities(camera.surrogate(example.to(camera.classifier.device)))[0]
                promises[camera.name] = int(output.argmax()), float(output[label])
        return promises


def accelerated(cameras: Sequence[Camera]) -> list[Camera]:
    """Copy the cameras with faster classifiers; cameras that shared one still do."""
    fast = {classifier: classifier.accelerated() for classifier in {camera.classifier for camera in cameras}}
    return [
        replace(camera, classifier=fast[camera.classifier], proxy=copy.deepcopy(camera.proxy), cost=Cost())
        for camera in cameras
    ]


def pose(
    subjects: Sequence[Subject],
    cameras: dict[str, Camera],
    victim: str,
    epsilon: float,
    camera_specific: bool,
    batch_size: int,
) -> Problem:
    """Join subjects into a problem on the cameras' device, as new tensors that an attack may spoil."""
    device = cameras[victim].classifier.device
    seeds = [subject.seed for subject in subjects]
    frames = Frames.stack([subject.frames for subject in subjects]).taken(seeds, "attack").to(device)
    warm = [subject.warm for subject in subjects if subject.warm is not None]
    return Problem(
        frames=frames,
        labels=torch.tensor([subject.label for subject in subjects], device=device),
        targets=None if subjects[0].target is None else torch.tensor([each.target for each in subjects], device=device),
        victim=cameras[victim],
        protected=tuple(camera for name, camera in cameras.items() if camera_specific and name != victim),
        clean={name: torch.stack([subject.clean[name] for subject in subjects]).to(device) for name in cameras},
        pictures={name: torch.stack([each.pictures[name] for each in subjects]).to(device) / 255 for name in cameras},
        epsilon=budgets(frames, [subject.epsilon or epsilon for subject in subjects]),
        seeds=torch.tensor(seeds, device=device),
        batch_size=batch_size,
        memory=tuple({} for _ in subjects),
        warm=torch.cat(warm).to(device) if warm else None,
    )


def accept(clean: Frames, signal: Tensor, epsilon: float) -> tuple[Frames, Status]:
    """Round a frame to what a file holds. Rounding never takes a legal frame past the budget."""
    if not signal.isfinite().all():
        return clean, "not_finite"
    signal = signal.clamp(clean.signal.clamp(max=0), clean.signal.clamp(min=1))
    if (signal - clean.signal).abs().max() > epsilon + 1e-6:
        return clean.with_signal(signal).rounded(), "over_budget"
    return clean.with_signal(signal.clamp(*allowed_range(clean, budgets(clean, [epsilon])))).rounded(), "ok"


def _fingerprint(networks: nn.ModuleList) -> tuple[object, ...]:
    """Weights, buffers, modes, hooks and replaced methods."""
    modules = [
        (
            type(module),
            module.training,
            "forward" in vars(module),
            *module._forward_hooks,
            *module._forward_pre_hooks,
        )
        for network in networks
        for module in network.modules()
    ]
    # Sums of the bits, taken on the device: a hash would cost as much as a short attack.
    weights = (tensor.float().view(torch.int32).sum(dtype=torch.int32) for tensor in networks.state_dict().values())
    return torch.stack(list(weights)).tolist(), modules
