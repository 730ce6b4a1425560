"""Put a run into words: its facts, the caption of its tables, and the notices that go with its rates."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from callbacks.description import Description
from camprobe.attacks.problem import budget_counts
from camprobe.choices import PRINTED
from camprobe.isps.base import DifferentiableIsp
from camprobe.isps.round_trip import RoundTripIsp
from camprobe.labels import MODEL_LABELLED
from camprobe.raw.source import is_raw
from camprobe.selection import Selection
from camprobe.view import View
from experiments.plan import Plan
from experiments.run_folder import Marker
from experiments.schema import METHODS, PAPER_METHODS, Config, LocalProxy

_METHODS = {
    "alternating": "the paper's Algorithm 2, alternating (Eq. 7), with no ISP query",
    "joint": "the paper's Algorithm 2, joint (Eq. 6), with no ISP query",
    "anchored": "anchored (ours, not the paper's), which queries the cameras as it goes",
    "few_looks": "few looks (ours, not the paper's), which queries the cameras a few times",
    "offset": "offset (ours, not the paper's), with no ISP query",
}
_FINETUNING = {"none": "not fine-tuned", "shared": "fine-tuned on all cameras", "per_isp": "fine-tuned per ISP"}
_HARDENING = {
    "plain": "with no attack (plain)",
    "rgb": "on RGB attacks (rgb)",
    "isp": "on attacks through the cameras (isp)",
}
_PAPER_ACCURACY = 0.7


def describe_run(plan: Plan, selection: Selection, reports: dict[str, Any], marker: Marker) -> Description:
    config, attack = plan.config, plan.config.attack
    facts = {
        "method": _method_name(plan),
        "method_settings": plan.attack.keywords,
        "camera_specific": attack.camera_specific,
        "goal": attack.goal,
        "epsilon": attack.epsilon,
        "model": config.classifier.models[0],
        "checkpoint": _checkpoint_name(plan),
        "finetune": config.classifier.finetune,
        "proxy": config.proxy.kind if plan.proxied else "none",
        **plan.inputs.facts(),
        **reports,
        "versions": marker.versions,
    }
    # An attack that queries the ISP, or that we know nothing of, reproduces nothing.
    comparable = attack.method in (*PAPER_METHODS, "offset") and attack.goal == "target" and not config.min_epsilon
    table = {("isp", False): "table1a", ("isp", True): "table1b", ("optics", True): "table2"}
    matches = config.published == table.get((config.kind, attack.camera_specific))
    return Description(
        name=config.name,
        classes=plan.classifier.classes,
        caption=_caption(plan, selection),
        facts=facts,
        notices=tuple(notices(plan, selection, reports["classifiers"])),
        training_seconds=marker.training_seconds,
        published=config.published if comparable and matches else None,
    )


def notices(plan: Plan, selection: Selection, tuning: dict[str, Any]) -> list[str]:
    config, found = plan.config, plan.inputs.notices()
    for name, pipeline in plan.pipelines.items():
        if pipeline.view != View():
            found.append(
                f"The ISP {name} {pipeline.view}. The classifier gets that picture, and the attack allows for it."
            )
        if isinstance(pipeline, RoundTripIsp) and pipeline.known.get("repeats") is False:
            found.append(
                f"The ISP {name} gave two different pictures for one frame, so it is noisy or keeps state. The rates "
                "hold for the recorded pictures, and may be lower when the examples are developed again."
            )
    if unchanged := [name for name, report in tuning.items() if not report["kept_step"] and not report["colour_map"]]:
        found.append(f"Fine-tuning did not beat the starting weights for {', '.join(unchanged)}, so those stay.")
    if mapped := [name for name, report in tuning.items() if report["colour_map"]]:
        found.append(
            f"Fine-tuning put a colour map, which the paper lacks, before the classifier of {', '.join(mapped)}."
        )
    if selection.left_out:
        cause = "at least one camera misclassifies them when clean"
        if plan.inputs.label_source == MODEL_LABELLED:
            cause = f"the cameras disagree on them when clean. The labels are what {config.cameras[0]} predicts"
        found.append(f"{len(selection.left_out)} of {selection.seen} images were left out, since {cause}.")
    if config.data.limit and len(selection.attacked) < config.data.limit and config.data.root:
        found.append(f"data.limit is {config.data.limit}, but only {len(selection.attacked)} images are eligible.")
    if plan.inputs.label_source != MODEL_LABELLED:
        found += [
            f"Camera {name} classifies {selection.correct(name)} of {selection.seen} clean images correctly, "
            "which is under the paper's 70%."
            for name in config.cameras
            if selection.correct(name) < _PAPER_ACCURACY * selection.seen
        ]
    return found


def _method_name(plan: Plan) -> str:
    method = plan.config.attack.method
    return method if method in METHODS else Path(method).name


def _checkpoint_name(plan: Plan) -> str | None:
    path = plan.config.classifier.checkpoint_of(plan.config.classifier.models[0])
    return path.name if path else None


def _caption(plan: Plan, selection: Selection) -> str:
    config, attack = plan.config, plan.config.attack
    method = _METHODS.get(attack.method, f"the user's {_method_name(plan)}")
    if attack.method in PAPER_METHODS and not attack.camera_specific:
        method = "the paper's Eq. 3, with no ISP query"
    if config.min_epsilon:
        method = method.replace(", with no ISP query", "") + ", in a search that the real cameras steer"
        method += "; the guard's attacks count too" * config.min_epsilon.guard
    black_boxes = any(not isinstance(isp, DifferentiableIsp) for isp in plan.pipelines.values())
    weights = f" ({name})" if (name := _checkpoint_name(plan)) else ""
    departures = _departures(plan)
    sentences = [
        len(config.cameras) > 1
        and ("Camera-specific attack" if attack.camera_specific else "Attack that ignores the other cameras"),
        attack.goal == "misclassify" and "Goal: any wrong class",
        f"Method: {method}",
        departures and f"Beyond the printed algorithm: {', '.join(departures)}",
        black_boxes and f"Proxies: {config.proxy.kind if plan.proxied else 'none'}",
        f"Budget: {'the smallest found, up to ' * bool(config.min_epsilon)}{_budget(plan)}",
        f"Classifier: {config.classifier.models[0]}{weights}, {_training(config)}",
        *_hardware(plan),
        f"{len(selection.attacked)} of {selection.seen} images attacked"
        + (", model-labelled" if plan.inputs.label_source == MODEL_LABELLED else ""),
    ]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def _training(config: Config) -> str:
    if not config.trainings:
        return _FINETUNING[config.classifier.finetune]
    return f"fine-tuned {'; or '.join(_HARDENING[training] for training in config.trainings)}"


def _budget(plan: Plan) -> str:
    config, epsilon = plan.config, plan.config.attack.epsilon
    if config.lenses:
        return f"{budget_counts(epsilon, 255)}/255 of the display's range"
    if any(is_raw(scene.path) for scene in plan.inputs.attacked):
        return f"{epsilon:.2%} of each file's stored range, from black to white"
    span = 2**config.sensor.bit_depth - 1 - config.sensor.black_level
    return f"{budget_counts(epsilon, span)}/{span} of the linear RAW range"


def _hardware(plan: Plan) -> list[str]:
    config, sensor = plan.config, "{}×{} sensor".format(*plan.config.sensor.size)
    if not config.lenses:
        kinds = {is_raw(scene.path) for scene in plan.inputs.attacked}
        return [*["Real RAW files"] * (True in kinds), *[f"Simulated {sensor}"] * (False in kinds)]
    simulated = [name for name in config.lenses if name not in config.real_lenses]
    rig = f"a {sensor} and the ISP {next(iter(config.isps))}, misaligned by {config.rig.jitter:g} px"
    return [
        *[f"Simulated rig: {', '.join(simulated)} before {rig}"] * bool(simulated),
        *[f"Real rig: {', '.join(config.real_lenses)}"] * bool(config.real_lenses),
        f"Rates count {config.rig.captures} fresh captures of each example, and intervals count images",
    ]


def _departures(plan: Plan) -> list[str]:
    """Name the settings of a query-free run that the paper does not have."""
    proxy, method = plan.config.proxy, plan.config.attack.method
    found = {}
    if method in PAPER_METHODS:
        printed = asdict(PRINTED[plan.config.kind])
        found = {key: value for key, value in plan.attack.keywords.items() if value != printed.get(key, value)}
    elif method != "offset":
        return []
    if plan.proxied and proxy.coarse_weight:
        found["proxy.coarse_weight"] = proxy.coarse_weight
    if plan.proxied and proxy.kind == "local":
        for key in ("start", "step_size", "loss"):
            if getattr(proxy.local, key) != getattr(LocalProxy(), key):
                found[f"proxy.local.{key}"] = getattr(proxy.local, key)
    return [f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}" for key, value in found.items()]
