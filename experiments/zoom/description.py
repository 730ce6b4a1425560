"""Put a zoom run into words: its facts, the caption of its tables, and the notices that go with its rates."""

from callbacks.description import Description
from camprobe.labels import MODEL_LABELLED
from camprobe.photos import photo_size
from camprobe.zoom.exif import equivalent_focal_length
from camprobe.zoom.selection import ZoomSelection
from experiments.run_folder import Marker
from experiments.zoom.plan import ZoomPlan

_MOST_NAMED = 20  # series with missing settings; the grid shows all


def describe_run(plan: ZoomPlan, selection: ZoomSelection, marker: Marker) -> Description:
    config, classifier = plan.config, plan.config.classifier
    facts = {
        "method": config.attack.method,
        "method_settings": getattr(config.attack, config.attack.method).model_dump(),
        "zoom": config.zoom.model_dump(mode="json", exclude={"series"}),
        "model": classifier.model,
        "checkpoints": {name: path.name for name in classifier.models if (path := classifier.checkpoint_of(name))},
        **plan.inputs.facts(),
        "versions": marker.versions,
    }
    weights = [f"{name} has the weights of {file}." for name, file in facts["checkpoints"].items()]
    labels = ["The images are model-labelled."] * (plan.inputs.label_source == MODEL_LABELLED)
    return Description(
        name=config.name,
        classes=next(iter(plan.models.values())).classes,
        caption=" ".join([_zoom(plan), _method(plan), *weights, *labels]),
        facts=facts,
        notices=(*plan.inputs.notices(), *plan.subjects.notices, *_notices(plan, selection)),
        training_seconds=marker.training_seconds,
        published=config.published if config.attack.method == "zoom_grid" else None,
    )


def _zoom(plan: ZoomPlan) -> str:
    settings, (height, width) = plan.config.zoom, plan.config.sensor.size
    pixels, factors = settings.pixels, f"{settings.factors.min:g}× to {settings.factors.max:g}×"
    return {
        "digital": f"Digital zoom: N = {pixels.min} to {pixels.max} pixels cropped "
        f"{'per side' if settings.crop == 'per_side' else 'in total'}.",
        "camera": f"Simulated zoom from {factors} in front of a simulated {height}×{width} sensor and the ISP "
        f"{next(iter(plan.config.isps))}; a whole photo is the {settings.scene:g}× view.",
        "plan": f"A plan: views from {factors}, cropped from one wide shot and not photographed. A shot with no "
        f"stated zoom counts as {settings.scene:g}×.",
        "series": "The user's photos at real zoom settings.",
    }[settings.mode]


def _method(plan: ZoomPlan) -> str:
    attack = plan.config.attack
    if attack.method == "zoom_search":
        return (
            f"Method: search over fine steps (ours, not the paper's) with at most {attack.zoom_search.queries} "
            "queries, keeping the lowest confidence in the label."
        )
    adjust = f", then Adjust by {attack.zoom_grid.adjust}" if attack.zoom_grid.adjust else ""
    kept = (
        "a fooling setting whose neighbours fool too" if plan.attacker.steady else "the lowest confidence in the label"
    )
    return f"Method: the paper's grid{adjust}, keeping {kept}."


def _notices(plan: ZoomPlan, selection: ZoomSelection) -> list[str]:
    config, zoom, found = plan.config, plan.attacker.zoom, []
    for victim in config.victims:
        seen, attacked = len(selection.own(victim)), len(selection.attacked(victim))
        if attacked < seen:
            found.append(f"{victim} misclassifies {seen - attacked} of {seen} clean images, which are left out.")
        if config.data.limit and attacked < config.data.limit and config.data.root:
            found.append(f"data.limit is {config.data.limit}, but only {attacked} images are eligible for {victim}.")
    missing = [
        f"The series {series.name!r} is missing {', '.join(map(zoom.name, lacking))}."
        for series in plan.subjects.series
        if (lacking := [setting for setting in plan.attacker.settings if setting not in series.shots])
    ]
    found += missing[:_MOST_NAMED]
    if len(missing) > _MOST_NAMED:
        found.append(f"{len(missing) - _MOST_NAMED} more series miss settings; see the empty cells of the grid.")
    if config.zoom.mode in ("plan", "series") and not plan.attacker.steady:
        found.append("The search skips settings, so there is no grid and no setting to use. zoom_grid gives them.")
    if config.zoom.mode == "plan" and config.zoom.scene < 0.8 and plan.subjects.series[0].place is None:
        lengths = {s.name: equivalent_focal_length(s.shots[s.widest].path) for s in plan.subjects.series[:100]}
        if narrow := [name for name, length in lengths.items() if length > 21]:
            found.append(
                f"{narrow[0]} was taken at {lengths[narrow[0]]:g} mm in 35 mm terms, which on a phone is 1× or more, "
                f"but it counts as {config.zoom.scene:g}×. If that is wrong, set zoom.scene and zoom.factors.min."
            )
    if config.zoom.mode in ("camera", "plan"):
        wanted = min(config.sensor.size if config.zoom.mode == "camera" else next(iter(plan.models.values())).size)
        seen_series = plan.subjects.series[: len(selection.seen)]
        sharp = min(s.widest * min(photo_size(s.shots[s.widest].path)) / wanted for s in seen_series)
        if sharp < config.zoom.factors.max:
            found.append(
                f"Beyond {sharp:.1f}×, the smallest photo has fewer pixels than the view, so that is blurred as by "
                "digital zoom. A real lens would show more detail: give larger photos."
            )
    return found
