"""The outputs of an attack that perturbs the cameras' input."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from torch import Tensor

from callbacks.figure5 import draw_figure5
from callbacks.gallery import gallery
from callbacks.matrix import intervals, matrix
from callbacks.outputs import Findings, Outputs
from callbacks.published import beside_published
from callbacks.results import write_results
from callbacks.summary import summarise
from camprobe.camera import Camera
from camprobe.cases import Row, Verdict
from camprobe.rates import Rates
from camprobe.store import RunStore


@dataclass(eq=False)
class AttackOutputs(Outputs):
    cameras: Sequence[Camera]

    def write(self, rates: Rates) -> Findings:
        store, description, folder = RunStore(self.folder), self.description, self.folder
        names = [camera.name for camera in self.cameras]
        verdicts = {victim: list(store.verdicts(victim)) for victim in rates.victims}
        every = list(chain.from_iterable(verdicts.values()))
        table = matrix(rates, names, description.caption)
        published = beside_published(table, description.published) if description.published else None
        summary = summarise(store, verdicts, rates, names, description.training_seconds)
        figure = folder / "figures" / "figure5.png"

        def pictures(verdict: Verdict) -> list[tuple[Tensor, Tensor]]:
            own = verdict.victim_row
            example, clean = store.attempt(own.image, own.victim).example, store.subject(own.image).pictures
            return [(camera.picture(example)[0], clean[camera.name] / 255) for camera in self.cameras]

        write_results(folder / "results.csv", Row, (row for verdict in every for row in verdict.rows))
        (published or table).save(folder / "tables", "matrix")
        intervals(rates, description.caption).save(folder / "tables", "intervals")
        draw_figure5(figure, store, self.cameras, verdicts, description.facts["method"])
        selection = store.selection()
        page = {
            "gallery": gallery(every, description.classes, pictures),
            "cameras": names,
            "left_out": selection and selection.left_out,
            "published": published,
        }
        refused = sum(entry["refused"] for entry in summary["victims"].values())
        return Findings(summary, _sentence(rates, refused), [published or table], figure, "attack.html", page)


def _sentence(rates: Rates, refused: int) -> str:
    success, targeted, transfer = rates.success_rate, rates.targeted_success_rate, rates.transfer_rate
    sentence = f"The attack made its victim give the target class in {success.hits} of {success.total} cases"
    if transfer.total:
        sentence += (
            f", and in {targeted.hits} of {targeted.total} it also left every other camera unaffected; "
            f"the other cameras misclassified {transfer.hits} of the {transfer.total} examples that they saw"
        )
    if refused:
        sentence += f". The judge refused {refused} examples, which count as failures. See `status` in results.csv"
    return f"{sentence}."
