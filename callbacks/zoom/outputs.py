"""The outputs of a zoom run."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from torch import Tensor

from callbacks.gallery import gallery
from callbacks.outputs import Findings, Outputs
from callbacks.results import write_results
from callbacks.tables import Table
from callbacks.zoom import tables
from callbacks.zoom.analysis import Analysis
from callbacks.zoom.figures import draw_accuracy, draw_figure6, draw_figure7
from camprobe.camera import Cost
from camprobe.cases import Verdict
from camprobe.classifier import Classifier
from camprobe.files import safe_name
from camprobe.labels import MODEL_LABELLED
from camprobe.photos import to_tensor
from camprobe.rates import Rate, ZoomRates
from camprobe.zoom.attack import ZoomAttacker
from camprobe.zoom.judge import ZoomRow
from camprobe.zoom.lenses import Zoomed
from camprobe.zoom.selection import ZoomSelection
from camprobe.zoom.series import Series
from camprobe.zoom.store import ZoomStore

_MOST_ROWS_SHOWN = 40  # in the terminal


@dataclass(eq=False)
class ZoomOutputs(Outputs):
    """The analysis along the axis needs every setting of the grid, so a run of our search has none."""

    models: Mapping[str, Classifier]
    attacker: ZoomAttacker
    series: Mapping[str, Series]

    def write(self, rates: ZoomRates) -> Findings:
        store, description, facts = ZoomStore(self.folder), self.description, self.description.facts
        selection = store.selection()
        assert selection
        verdicts = {victim: list(store.verdicts(victim)) for victim in rates.victims}
        every = list(chain.from_iterable(verdicts.values()))
        traces = {victim: store.traces(selection, victim) for victim in rates.victims}
        shared = set.intersection(*map(set, traces.values()))
        analyses = {
            victim: Analysis.of(traced, shared) for victim, traced in traces.items() if facts["method"] == "zoom_grid"
        }
        summary = self._summary(store, selection, verdicts, rates, analyses)
        write_results(self.folder / "results.csv", ZoomRow, (verdict.victim_row for verdict in every))
        write_results(self.folder / "transfer.csv", ZoomRow, (row for verdict in every for row in verdict.other_rows))

        made = {"table1": tables.success(rates, summary, description.caption, description.published == "zoom_table1")}
        if facts["zoom"]["defence"]:
            made["defence"] = tables.defence(selection, verdicts, facts["label_source"] == MODEL_LABELLED)
        if len(self.models) > 1:
            made["transfer"] = tables.transfer(rates, list(self.models))
        if analyses:
            made["analysis"] = tables.along_the_axis(analyses)
        if self.attacker.steady:
            made["settings"] = tables.settings_to_use(traces, self.attacker, description.classes)
            made["table2"] = tables.grid(traces, self.series, self.attacker)
        for name, table in made.items():
            table.save(self.folder / "tables", name)
        figures = self._figures(traces, analyses)

        def pictures(shown: list[Verdict]) -> Iterator[list[tuple[Tensor, Tensor]]]:
            for attempt in (store.attempt(each.victim_row.image, each.victim_row.victim) for each in shown):
                yield [(to_tensor(attempt.example), to_tensor(attempt.clean_example))]

        page = {
            "gallery": gallery(every, description.classes, pictures, lambda row: self.attacker.zoom.name(row.zoom)),
            "cameras": list(self.models),
            "left_out": [item for item in selection.seen if not all(map(item.correct, self.models))],
            "tables": made,
            "figures": figures,
        }
        shown: list[Table] = [t for name, t in made.items() if name != "table2" and len(t.rows) <= _MOST_ROWS_SHOWN]
        success, some = rates.success_rate, sum(rate.hits for rate in rates.any_setting_rate.values())
        sentence = (
            f"The chosen zoom setting fooled the model in {success.hits} of {success.total} cases, "
            f"and some setting that was tried did in {some}."
        )
        return Findings(summary, sentence, shown or [made["table1"]], next(iter(figures), None), "zoom.html", page)

    def _summary(
        self,
        store: ZoomStore,
        selection: ZoomSelection,
        verdicts: Mapping[str, list[Verdict]],
        rates: ZoomRates,
        analyses: Mapping[str, Analysis],
    ) -> dict[str, Any]:
        content = asdict(rates)
        for victim, entry in content["victims"].items():
            entry["cost"] = asdict(sum((store.cost(v.victim_row.image, victim) for v in verdicts[victim]), Cost()))
        return {
            "images": store.counts(),
            "clean_accuracy": {
                name: asdict(Rate.of(selection.correct(name), len(selection.seen))) for name in self.models
            },
            "seconds": {
                "training": self.description.training_seconds,
                "attack": sum(entry["cost"]["seconds"] for entry in content["victims"].values()),
                "judging": sum(verdict.seconds for judged in verdicts.values() for verdict in judged),
            },
            **content,
            "analysis": {victim: asdict(analysis) for victim, analysis in analyses.items()},
        }

    def _figures(self, traces: tables.Traces, analyses: Mapping[str, Analysis]) -> list[Path]:
        """The first model's figures have the plain names, and only they go into the report."""
        zoom, folder, drawn = self.attacker.zoom, self.folder / "figures", []
        for number, (victim, traced) in enumerate(traces.items()):
            model, suffix = self.models[victim], f"-{safe_name(victim)}" if number else ""

            def view_of(image: str, model: Classifier = model) -> Zoomed:
                return zoom.open(self.series[image], model)

            six, seven = folder / f"figure6{suffix}.png", folder / f"figure7{suffix}.png"
            done = {
                six: draw_figure6(six, traced, view_of, zoom, model.classes, victim),
                seven: draw_figure7(seven, traced, view_of, zoom, model),
            }
            drawn += [path for path in done if done[path] and not number]
        if analyses:
            drawn.append(folder / ("figure9.png" if self.description.facts["zoom"]["defence"] else "accuracy.png"))
            draw_accuracy(drawn[-1], analyses, zoom)
        return drawn
