"""An anchored attack for cameras that are slow to ask: many steps on the proxies between few real looks.

Each look anchors the proxies anew, as the offset attack does once. A proxy errs in proportion to the change
since its anchor, so the corrections, and with them the errors, shrink quickly.
"""

from dataclasses import replace

import torch
from torch import Tensor

from camprobe.attacks.goals import EXACT, Clearance
from camprobe.attacks.gradients import logits_of
from camprobe.attacks.offset import steer_from
from camprobe.attacks.problem import Problem
from camprobe.attacks.steering import Steering, distance_to_goals
from camprobe.camera import observe
from camprobe.choices import Start
from camprobe.waiting import Postponed

# For the victim and for the others: before the first look, and after it.
_CLEARANCES = (
    (Clearance(5.0, overshoot=3.0), Clearance(2.0, target=5.0)),
    (Clearance(2.5, overshoot=2.0), Clearance(1.0, target=3.0)),
)


def few_looks(
    problem: Problem,
    *,
    steps: int = 20,
    step_size: float = 250 / 65535,
    momentum: float = 0.5,
    start: Start = "zero",
    looks: int = 4,
) -> Tensor:
    """Take up to `steps` before each of up to `looks`, and return a point that was looked at.

    All its state is in `problem.memory`, so it can stop at a look that must wait and go on in another process.
    """
    with Postponed() as postponed:
        while True:
            for row, memory in enumerate(problem.memory):
                if "proposal" in memory:
                    with postponed.step():
                        _look(problem[[row]], looks)
            due = [row for row, memory in enumerate(problem.memory) if not memory.keys() & {"proposal", "finished"}]
            if not due:
                break
            for later in (False, True):
                if rows := [row for row in due if ("anchor" in problem.memory[row]) == later]:
                    _propose(problem[rows], later, Steering(steps, step_size, momentum, start))
    return torch.cat([memory["best"] for memory in problem.memory])


def _propose(problem: Problem, later: bool, settings: Steering) -> None:
    anchor, device = problem.frames.signal, problem.frames.signal.device
    if later:

        def remembered(key: str) -> Tensor:
            return torch.cat([memory[key] for memory in problem.memory]).to(device)

        anchor, cameras = remembered("anchor"), (problem.victim, *problem.protected)
        pictures = {camera.name: remembered(f"picture {camera.name}") for camera in cameras}
        problem = replace(problem, pictures=pictures, warm=anchor)
    signal = steer_from(problem, anchor, *_CLEARANCES[later], settings)
    for memory, rounded in zip(problem.memory, problem.frames.with_signal(signal).rounded().signal, strict=True):
        memory["proposal"] = rounded[None].cpu()


def _look(problem: Problem, most: int) -> None:
    (memory,), cameras = problem.memory, (problem.victim, *problem.protected)
    seen = observe(cameras, problem.frames.with_signal(memory["proposal"]), problem.seeds.tolist())
    logits = [logits_of(sighting.probabilities[0]).to(problem.labels.device) for sighting in seen.values()]
    miss = distance_to_goals(problem, logits, lambda camera: EXACT)[0].cpu()
    memory |= {f"picture {name}": sighting.pictures[0] for name, sighting in seen.items()}
    memory |= {"anchor": memory.pop("proposal"), "looks": memory.get("looks", torch.tensor(0)) + 1}
    if miss < memory.get("miss", torch.inf):
        memory |= {"best": memory["anchor"].clone(), "miss": miss}
    if miss == 0 or memory["looks"] >= most:
        for key in memory.keys() - {"best", "looks"}:
            del memory[key]
        memory["finished"] = torch.tensor(True)
