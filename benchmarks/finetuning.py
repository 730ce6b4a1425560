"""Each camera's clean accuracy on all of `data.root`, before and after fine-tuning on `data.train_root`.

python benchmarks/finetuning.py PHOTOS TRAINING_PHOTOS [ISP_TYPE ...]
"""

import sys
from pathlib import Path

from camprobe.camera import Camera
from camprobe.rates import Rate, paired_difference
from experiments.cache import Cache
from experiments.config import load_config
from experiments.finetune import fine_tune
from experiments.plan import Plan
from experiments.world import World


def main(root: str, train_root: str, *types: str) -> None:
    off_colour = {"type": "python", "function": f"{Path(__file__).parent.parent / 'examples' / 'isps.py'}:off_colour"}
    ordinary = {name: {"type": name} for name in types}
    settings = {
        "data": {"root": root, "train_root": train_root},
        "isps": {"off_colour": off_colour, **ordinary},
        "classifier.finetune": "per_isp",
        "classifier.training.images": 300,
        "trainer.enable_progress_bar": False,
    }
    config = load_config("targeted_isp.yaml", list(settings.items()))
    plan, cache = Plan.of(config), Cache(config.cache_dir, World(config.trainer))
    for name, isp in plan.pipelines.items():
        trained = fine_tune(plan, cache, [name])
        cameras = [Camera(name, isp, model.accelerated()) for model in (plan.classifier, trained.on(plan.classifier))]
        pairs = []
        for scene in plan.inputs.attacked:
            rgb = cameras[0].capture(plan.source.take(scene))
            before, after = (int(camera.probabilities(rgb).argmax()) == scene.label for camera in cameras)
            pairs.append((before, after))
        rates = [Rate.of(sum(column), len(column)) for column in zip(*pairs, strict=True)]
        change = "{:+.1f} [{:+.1f}, {:+.1f}]".format(*(100 * value for value in paired_difference(pairs)))
        print(
            f"{name}: {rates[0].hits} -> {rates[1].hits} of {len(pairs)}, {change} points; {trained.report}", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
