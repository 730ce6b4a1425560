"""The settings that are each valid, but that a run cannot honour together."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from camprobe.errors import suggestion
from experiments.optics.schema import Rig
from experiments.zoom.schema import Zoom

if TYPE_CHECKING:
    from experiments.schema import Config

MAX_DISPLAY_PIXELS = 2_500_000


def misfits(config: Config) -> Iterator[str]:
    several, zoom, rig = len(config.classifier.models) > 1, config.zoom, config.rig
    if config.kind == "zoom":
        if config.attack.goal != "target":
            yield "attack.goal: a zoom run always accepts any wrong class, so leave this key out"
        if config.lenses:
            yield "lenses: a zoom run has none. Use zoom.mode=camera"
        if config.classifier.finetune != "none":
            yield "classifier.finetune: a zoom run fine-tunes through zoom.defence"
        if several and zoom.defence:
            yield "zoom.defence: it hardens one model, but classifier.model lists several"
        if zoom.mode == "camera" and len(config.isps) > 1:
            yield "isps: zoom through a camera takes one ISP. Compare several as variants"
        if config.data.root is None and (zoom.mode == "series" or zoom.series):
            yield "data.root: this needs your photos of a zoom series. Add --data.root=FOLDER"
    elif several:
        yield "classifier.model: only a zoom run takes several models"
    elif zoom != Zoom():
        yield "zoom: only a zoom run uses these keys. Extend zoom.yaml, or set attack.method=zoom_grid"
    if config.attack.options and ":" not in config.attack.method:
        yield f"attack.options: only your own attack takes these. See the keys under attack.{config.attack.method}"
    yield from _study_misfits(config)
    if config.kind != "isp" and (config.data.raw or config.lab_isps or config.attack.method == "few_looks"):
        yield "data.raw, round_trip ISPs and few_looks serve ISP attacks, not optics or zoom runs"
    if config.lab_isps and config.attack.method == "anchored":
        yield "attack.method: anchored asks the ISP at every step, which would be a round trip each. Use few_looks"
    if not config.lenses and rig != Rig():
        yield "rig: only a run with lenses uses these keys. Extend targeted_optics.yaml"
    if len(config.lenses) > len(config.real_lenses) and len(config.isps) > 1:
        yield "isps: simulated lenses share one ISP, so that only the lens differs. Compare several as variants"
    if config.lenses and config.sensor.size[0] * config.sensor.size[1] > MAX_DISPLAY_PIXELS:
        yield f"sensor.size: an optics run is limited to {MAX_DISPLAY_PIXELS / 1e6:g} megapixels"
    if rig.mounted and rig.mounted not in config.real_lenses:
        yield f"rig.mounted: {rig.mounted!r} is not a lens of type real.{suggestion(rig.mounted, config.real_lenses)}"
    if config.swapped_lenses and config.attack.method == "anchored" and config.attack.camera_specific:
        yield (
            "attack.method: anchored looks through every lens at every step, but "
            f"{' and '.join(config.swapped_lenses)} share one camera. Use alternating or offset"
        )


def _study_misfits(config: Config) -> Iterator[str]:
    search, epsilon = config.min_epsilon, config.attack.epsilon
    for key in ("min_epsilon", "hardening", "tradeoff", "amplification"):
        if getattr(config, key) and config.kind == "zoom":
            yield f"{key}: this serves ISP and optics attacks, not zoom runs"
        if getattr(config, key) and key != "amplification" and (config.real_lenses or config.lab_isps):
            yield f"{key}: this needs thousands of pictures, too many for a real rig or for round trips"
    if search and search.low and search.low > epsilon:
        yield f"min_epsilon.low: the range is upside down: {search.low:g} is above attack.epsilon, {epsilon:g}"
    if config.data.scored and not search:
        yield "data.scored: only a search for the smallest budget uses this. Extend min_epsilon.yaml"
    if config.tradeoff and (not search or config.lenses or len(config.isps) > 1):
        yield "tradeoff: it varies one ISP, with no lenses, in a search for the smallest budget. Extend tradeoff.yaml"
    if config.hardening and config.classifier.finetune != "none":
        yield "classifier.finetune: hardening does the fine-tuning. Set it to none"
    if config.amplification and search:
        yield "amplification: it compares attacks at one budget, so it cannot go with min_epsilon"
    if config.amplification and epsilon * 255 + 1e-6 < 1:
        yield f"attack.epsilon: amplification attacks 8-bit pictures too, and {epsilon:g} is below one level (1/255)"
