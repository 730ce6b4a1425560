"""The tables of a zoom run."""

from collections.abc import Mapping, Sequence
from typing import Any

from callbacks.tables import Table, in_points
from callbacks.zoom.analysis import Analysis
from camprobe.cases import Verdict
from camprobe.classes import Classes
from camprobe.rates import Rate, ZoomRates
from camprobe.zoom.attack import ZoomAttacker
from camprobe.zoom.selection import ZoomSelection
from camprobe.zoom.series import Series
from camprobe.zoom.trace import Trace

Traces = Mapping[str, Mapping[str, Trace]]  # by model, then by image


def counted(rate: Rate) -> str:
    return f"{rate.hits} of {rate.total}: {rate}" if rate.total else "no case"


def success(rates: ZoomRates, summary: Mapping[str, Any], caption: str, published: bool) -> Table:
    rows = [
        [
            victim,
            counted(Rate(**summary["clean_accuracy"][victim])),
            counted(scores["success_rate"]),
            counted(rates.any_setting_rate[victim]),
            f"{summary['victims'][victim]['cost']['forward_passes'] / max(scores['success_rate'].total, 1):.1f}",
        ]
        for victim, scores in rates.victims.items()
    ]
    if published:
        rows.append(["PUBLISHED, Table 1: each of its six models", "", "above 30%, on 1,000 ImageNet images", "", ""])
    header = ["model", "correct when clean", "success", "any setting tried fools", "queries per image"]
    reading = (
        "Each model is attacked on the images that it classifies correctly. Success: it misclassifies the saved "
        "picture. Brackets hold 95% Wilson intervals."
    )
    return Table("Zoom attack", header, rows, f"{reading} {caption}")


def transfer(rates: ZoomRates, models: Sequence[str]) -> Table:
    rows = [
        [victim, *(counted(transfer.get(model, rates.victims[victim]["success_rate"])) for model in models)]
        for victim, transfer in rates.transfer.items()
    ]
    caption = (
        "How often the column's model misclassifies the pictures chosen against the row's, successful or not, "
        "among the images that both classify correctly when clean."
    )
    return Table("Transfer between models", ["attacked model", *models], rows, caption)


def along_the_axis(analyses: Mapping[str, Analysis]) -> Table:
    rows = [
        [victim, counted(analysis.discontinuous), counted(analysis.corrected)] for victim, analysis in analyses.items()
    ]
    caption = (
        "Discontinuous: of the images that some setting fools, those that zooming further sets right again. "
        "Corrected: of the images left out as misclassified, those that some setting sets right."
    )
    return Table("Along the zoom axis", ["model", "discontinuous errors", "corrected by a zoom"], rows, caption)


def defence(selection: ZoomSelection, verdicts: Mapping[str, Sequence[Verdict]], model_labelled: bool) -> Table:
    """The first of `verdicts` is the baseline."""
    fooled = {victim: {v.victim_row.image: v.success for v in judged} for victim, judged in verdicts.items()}
    baseline = next(iter(fooled))
    shared = [image for image in fooled[baseline] if all(image in cases for cases in fooled.values())]
    rows = []
    for victim, cases in fooled.items():
        row = [victim]
        for pairs in (
            [(item.correct(baseline), item.correct(victim)) for item in selection.seen],
            [(fooled[baseline][image], cases[image]) for image in shared],
        ):
            row.append(counted(Rate.of(sum(hit for _, hit in pairs), len(pairs))))
            row.append("baseline" if victim == baseline else in_points(pairs) if pairs else "")
        rows.append(row)
    caption = (
        "Each model is attacked afresh. The control had the same fine-tuning with no zoom. Success counts the images "
        "that all these models classify correctly, so that none gains by getting hard images wrong from the start. "
        "Differences are in points, with Newcombe's paired 95% interval."
    )
    caption += " The labels are the first model's own predictions, so its accuracy is 100%." * model_labelled
    return Table("Defence", ["model", "clean accuracy", "its change", "success", "change in success"], rows, caption)


def grid(traces: Traces, series: Mapping[str, Series], attacker: ZoomAttacker) -> Table:
    """The paper's Table 2: the predicted class at every setting."""
    settings = sorted(
        {*attacker.settings, *(look.setting for traced in traces.values() for t in traced.values() for look in t.looks)}
    )
    rows = []
    for victim, traced in traces.items():
        for image, trace in traced.items():
            cells = {look.setting: f"{look.prediction}{'*' * trace.fools(look)}" for look in trace.looks}
            place = series[image].place or (image, "", "")
            rows.append([victim, *place, str(trace.label), *(cells.get(setting, "") for setting in settings)])
    header = ["model", "object", "distance", "angle", "label", *map(attacker.zoom.name, settings)]
    return Table("Prediction at each setting", header, rows, "Classes are indices, and * marks a wrong one.")


def settings_to_use(traces: Traces, attacker: ZoomAttacker, classes: Classes) -> Table:
    rows = []
    for victim, traced in traces.items():
        for image, trace in traced.items():
            look = trace.steadiest(attacker.settings)
            cells = ["none fools", "", "", ""]
            if trace.fools(trace.clean):
                cells = ["left out: wrong at 1×", classes.name(trace.clean.prediction), "", ""]
            elif trace.fools(look):
                cells = [
                    attacker.zoom.name(look.setting),
                    classes.name(look.prediction),
                    f"{trace.fooling_neighbours(look, attacker.settings)} of 2",
                    "yes" if trace.discontinuous else "no",
                ]
            rows.append([victim, image, classes.name(trace.label), *cells])
    header = ["model", "series", "label", "setting to use", "prediction", "neighbours that fool", "discontinuous"]
    caption = (
        "A lens is never set exactly, so the setting with the most fooling neighbours wins, then the lowest confidence."
    )
    return Table("Settings to use", header, rows, caption)
