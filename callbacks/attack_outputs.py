"""The outputs of an attack that perturbs the cameras' input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from statistics import fmean, median

from torch import Tensor

from callbacks.cases import shown_pictures
from callbacks.figure5 import draw_figure5
from callbacks.gallery import gallery
from callbacks.matrix import intervals, matrix
from callbacks.optics_figures import draw_figure6, draw_spectra
from callbacks.outputs import Findings, Outputs
from callbacks.published import beside_published
from callbacks.results import write_results
from callbacks.round_trips import draw_looks
from callbacks.studies.section import Study
from callbacks.summary import summarise
from camprobe.camera import Camera
from camprobe.cases import CONFIDENCE_TOLERANCE, Row, Verdict
from camprobe.isps.round_trip import RoundTripIsp
from camprobe.rates import Rates
from camprobe.store import RunStore

_AT_ONCE = 8  # an ISP that is a program takes far longer to start than to develop a frame


@dataclass(eq=False)
class AttackOutputs(Outputs):
    store: RunStore
    cameras: Sequence[Camera]
    studies: Sequence[Study] = ()

    def write(self, rates: Rates) -> Findings:
        store, description, folder = self.store, self.description, self.folder
        names = [camera.name for camera in self.cameras]
        verdicts = {victim: list(store.verdicts(victim)) for victim in rates.victims}
        every = list(chain.from_iterable(verdicts.values()))
        table = matrix(rates, names, description.caption)
        published = beside_published(table, description.published) if description.published else None
        summary = summarise(store, verdicts, rates, names, description.training_seconds)
        captures = self.cameras[0].pipeline.captures
        figure = folder / "figures" / ("figure6.png" if captures else "figure5.png")

        write_results(folder / "results.csv", Row, (row for verdict in every for row in verdict.rows))
        (published or table).save(folder / "tables", "matrix")
        intervals(rates, description.caption).save(folder / "tables", "intervals")
        (draw_figure6 if captures else draw_figure5)(figure, store, self.cameras, verdicts, description.facts["method"])
        spectra = folder / "figures" / "spectra.png" if captures else None
        if spectra:
            summary |= {"captures": captures, "spectra": draw_spectra(spectra, store, self.cameras, verdicts)}
        lab = [camera.pipeline for camera in self.cameras if isinstance(camera.pipeline, RoundTripIsp)]
        summary["round_trips"] = max((isp.known["trips"] for isp in lab), default=0)
        looks = folder / "figures" / "round_trips.png" if description.facts["method"] == "few_looks" else None
        if looks:
            summary["success_by_look"] = draw_looks(looks, store, verdicts, summary["round_trips"])
        selection = store.selection()
        page = {
            "gallery": gallery(every, description.classes, self._pictures),
            "cameras": names,
            "left_out": selection and selection.left_out,
            "published": published,
            "spectra": spectra,
            "looks": looks,
        }
        refused = sum(entry["refused"] for entry in summary["victims"].values())
        found = _sentence(rates, refused, "captures" if captures else "cases", every[0].victim_row.target is not None)
        return Findings(
            summary,
            f"{found} {_size([verdict.victim_row for verdict in every])}",
            [published or table],
            figure,
            "attack.html",
            page,
            [study(store, verdicts) for study in self.studies],
        )

    def _pictures(self, shown: list[Verdict]) -> Iterator[list[tuple[Tensor, Tensor]]]:
        for rows in batched((verdict.victim_row for verdict in shown), _AT_ONCE, strict=False):
            cases = [
                (self.store.subject(row.image), self.store.attempt(row.image, row.victim).example, row.victim)
                for row in rows
            ]
            attacked = {camera.name: shown_pictures(camera, cases) for camera in self.cameras}
            for index, (subject, _, _) in enumerate(cases):
                yield [(pictures[index], subject.pictures[name] / 255) for name, pictures in attacked.items()]


def _size(rows: Sequence[Row]) -> str:
    """A budget that sounds small before the camera may be large after it."""
    mean, peak = 255 * fmean(row.rgb_mean for row in rows), 255 * median(row.rgb_linf for row in rows)
    return f"The victims' pictures changed by {mean:.1f} levels of 255 on average, with a median peak of {peak:.0f}."


def _sentence(rates: Rates, refused: int, unit: str, has_target: bool) -> str:
    success, targeted, transfer = rates.success_rate, rates.targeted_success_rate, rates.transfer_rate
    goal = "the target class" if has_target else "a wrong class"
    sentence = f"The attack made its victim give {goal} in {success.hits} of {success.total} {unit}"
    if transfer.total:
        sentence += (
            f", and in {targeted.hits} of {targeted.total} it also left every other camera unaffected "
            f"(same class, confidence within {CONFIDENCE_TOLERANCE}); the other cameras misclassified "
            f"{transfer.hits} of the {transfer.total} examples that they saw"
        )
    if refused:
        sentence += f". The judge refused {refused} examples, which count as failures. See `status` in results.csv"
    return f"{sentence}."
