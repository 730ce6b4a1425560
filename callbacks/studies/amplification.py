"""Figure 7: how a camera changes the size of a perturbation, and what that does to a robust classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

import torch
from torch import Tensor

from callbacks.cases import best_cases, shown_picture
from callbacks.plotting import drawing, mosaic_picture, panel, short
from callbacks.results import write_results
from callbacks.studies.section import Section, Verdicts
from callbacks.tables import Table, in_points
from camprobe.attacks.problem import budget_counts
from camprobe.camera import Camera
from camprobe.cases import Row, Verdict
from camprobe.judge import picture_change
from camprobe.rates import Rate
from camprobe.raw.frame import Raw
from camprobe.store import RunStore

_LEVELS = torch.arange(-255, 256)
_READING = (
    "Left: one example at the camera's input and at the classifier's. Right: the change of every value in all "
    "examples, in 255ths of its range. Dashed lines mark the nominal budget."
)


@dataclass
class _Changes:
    """In levels out of 255."""

    counts: Tensor = field(default_factory=lambda: torch.zeros(len(_LEVELS), dtype=torch.float64))
    squares: list[float] = field(default_factory=list)
    peaks: list[float] = field(default_factory=list)

    def add(self, change: Tensor) -> None:
        levels = 255 * change.flatten()
        self.counts += (levels.round().clamp(-255, 255).long() + 255).bincount(minlength=len(_LEVELS))
        self.squares.append(float(levels.square().mean()))
        self.peaks.append(float(levels.abs().max()))

    def facts(self, epsilon: float) -> dict[str, float]:
        beyond = self.counts[_LEVELS.abs() > round(255 * epsilon)].sum() / self.counts.sum()
        rms = (sum(self.squares) / len(self.squares)) ** 0.5
        return {"rms": rms, "median_peak": median(self.peaks), "beyond_budget": float(beyond)}


def amplification(cameras: Sequence[Camera], epsilon: float, store: RunStore, verdicts: Verdicts) -> Section:
    named = {camera.name: camera for camera in cameras}
    changes = {victim: _measure(store, named[victim]) for victim in verdicts}
    summary, sizes, rates, sentences = {}, [], [], []
    for victim, through in verdicts.items():
        direct, captures = list(store.direct(victim).verdicts(victim)), len(through[0].captures)
        write_results(store.direct(victim).folder / "results.csv", Row, (each.victim_row for each in direct))
        pairs = [
            (one.success, capture.success)
            for one, other in zip(direct, through, strict=True)
            for capture in other.captures
        ]
        in_rgb = Rate.of(sum(each.success for each in direct), len(direct))
        by_camera = Rate.of(sum(hit for _, hit in pairs), len(pairs), captures)
        facts = {place: change.facts(epsilon) for place, change in changes[victim].items()}
        summary[victim] = {"direct_success_rate": asdict(in_rgb), "changes": facts}
        rates.append([victim, str(in_rgb), str(by_camera), in_points(pairs, captures)])
        sizes += [
            [
                victim,
                place,
                f"{measured['rms']:.1f}",
                f"{measured['median_peak']:.0f}",
                f"{measured['beyond_budget']:.1%}",
            ]
            for place, measured in facts.items()
        ]
        sentences.append(f"{victim} {by_camera.rate:.0%} against {in_rgb.rate:.0%}")
    figure = store.folder / "figures" / "figure7.png"
    _draw(figure, store, named, best_cases(verdicts), changes, epsilon)
    noise = " A capture's change includes its noise." * bool(cameras[0].pipeline.captures)
    tables = {
        "direct": Table(
            "The same nominal budget, with and without the camera",
            ["camera", "success in RGB", "through the camera", "difference in points"],
            rates,
            f"In RGB, the same method changes the clean 8-bit picture by up to {budget_counts(epsilon, 255)}/255.",
        ),
        "amplification": Table(
            "Size of the change",
            ["camera", "where", "root mean square", "median peak", "values beyond the budget"],
            sizes,
            f"In 255ths of each range.{noise}",
        ),
    }
    sentence = f"At the same nominal budget, success through the camera against success in RGB: {'; '.join(sentences)}."
    return Section("amplification", sentence, summary, tables, {figure: _READING})


def _measure(store: RunStore, camera: Camera) -> dict[str, _Changes]:
    before, after, in_rgb = _Changes(), _Changes(), _Changes()
    for image in store.attacked():
        subject, example = store.subject(image), store.attempt(image, camera.name).example
        clean = subject.pictures[camera.name] / 255
        before.add(example.signal - subject.frames.signal)
        after.add(picture_change(shown_picture(camera, subject, example, camera.name), camera, [subject]))
        in_rgb.add(store.direct(camera.name).attempt(image, camera.name).example.signal - clean)
    return {"camera's input": before, "classifier's input": after, "direct attack": in_rgb}


def _draw(
    path: Path,
    store: RunStore,
    cameras: Mapping[str, Camera],
    cases: Sequence[Verdict],
    changes: Mapping[str, Mapping[str, _Changes]],
    epsilon: float,
) -> None:
    with drawing(path, 13, 2.7 * len(cases)) as figure:
        grid = figure.subplots(len(cases), 5, squeeze=False, width_ratios=[1, 1, 1, 1, 2.2])
        for (*panels, axes), verdict in zip(grid, cases, strict=True):
            image, victim = verdict.victim_row.image, verdict.victim_row.victim
            subject, example = store.subject(image), store.attempt(image, victim).example
            for left, word, frames in zip(panels, ("clean", "attacked"), (subject.frames, example), strict=False):
                place = "RAW" if isinstance(frames, Raw) else "display"
                panel(left, mosaic_picture(frames) if isinstance(frames, Raw) else frames.signal[0], f"{place}, {word}")
            panel(panels[2], subject.pictures[victim] / 255, f"{short(victim)}, clean")
            panel(
                panels[3],
                shown_picture(cameras[victim], subject, example, victim),
                "attacked, and fooled" if verdict.success else "attacked, not fooled",
            )
            for place, change in changes[victim].items():
                axes.step(_LEVELS, change.counts / change.counts.sum(), where="mid", label=place)
            for side in (-1, 1):
                axes.axvline(side * 255 * epsilon, color="grey", linestyle="--", linewidth=0.8)
            reach = max(median(changes[victim]["classifier's input"].peaks), 400 * epsilon)
            axes.set(yscale="log", xlim=(-reach, reach), ylim=(1e-6, 1), xlabel="change", ylabel="share of values")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.legend(fontsize=7)
