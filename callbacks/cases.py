"""Choose the cases that figures and the report show, and fetch their pictures."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from callbacks.plotting import short
from camprobe.camera import Camera
from camprobe.cases import Subject, Verdict
from camprobe.classes import Classes
from camprobe.frames import Frames, batch_rows


def best_cases(victims: Mapping[str, Sequence[Verdict]]) -> list[Verdict]:
    """Choose each victim's first targeted success on an image not yet chosen, or else its nearest to one."""
    chosen: list[Verdict] = []
    for verdicts in victims.values():
        shown = {verdict.victim_row.image for verdict in chosen}
        best = max(verdicts, key=lambda v: (v.targeted_success, v.success, v.victim_row.image not in shown))
        chosen.append(best.captures[0])
    return chosen


def case_title(verdict: Verdict, subject: Subject, method: str, classes: Classes) -> str:
    label = short(classes.name(subject.label))
    target = "any other class" if subject.target is None else short(classes.name(subject.target))
    return f"Attack on {short(verdict.victim_row.victim)} ({method}): {label} → {target}; {verdict.outcome}"


def shown_picture(camera: Camera, subject: Subject, example: Frames, victim: str) -> Tensor:
    """Return the very picture that the judge saw first, on the CPU."""
    return shown_pictures(camera, [(subject, example, victim)])[0]


def shown_pictures(camera: Camera, cases: Sequence[tuple[Subject, Frames, str]]) -> list[Tensor]:
    frames = [example.taken([subject.seed], "judge", victim, 0) for subject, example, victim in cases]
    pictures: dict[int, Tensor] = {}
    for rows in batch_rows(frames, len(frames)):
        pictures |= dict(zip(rows, camera.picture(Frames.stack([frames[row] for row in rows])).cpu(), strict=True))
    return [pictures[row] for row in range(len(frames))]
