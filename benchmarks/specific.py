"""The camera-specific job from end to end: the anchored attack against the printed Algorithms 1 and 2."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks.rounds import Lap, Setup, alternate, ratios
from callbacks.tables import Table, to_csv
from camprobe.files import read_json
from datamodules.scenes import find_scenes
from experiments.config import load_config
from experiments.runner import run

_SIDES = {
    "anchored": {},
    "Algorithms 1 and 2": {"attack.method": "alternating", "proxy.kind": "local"},
}
_STAGES = ("training", "attack", "judging")
_PASSES = ("forward_passes", "backward_passes")


def measure(setup: Setup) -> Iterator[Table]:
    scenes, spent = find_scenes(setup.photos).scenes, {name: Counter[str]() for name in _SIDES}
    with tempfile.TemporaryDirectory() as work:

        def side(name: str, turn: int, counted: bool = True) -> Lap:
            labels = Path(work, f"{turn}.csv")
            labelled = ((scene.name, scene.label, scene.target) for scene in scenes[turn :: setup.rounds])
            labels.write_text(to_csv([("image", "label", "target"), *labelled]))
            settings = {
                "output_dir": tempfile.mkdtemp(dir=work),
                "cache_dir": Path(work, "cache"),
                "data": {"root": setup.photos, "train_root": setup.training, "labels": labels},
                "data.limit": setup.batch_size if counted else 1,
                "data.batch_size": setup.batch_size,
                "classifier.model": setup.model,
                "trainer.accelerator": setup.device.type,
            }
            started = time.perf_counter()
            with Path(work, "log").open("w") as log, redirect_stdout(log):
                folder = run(load_config("targeted_isp.yaml", list((settings | _SIDES[name]).items())))
            seconds, summary = time.perf_counter() - started, read_json(folder / "summary.json")
            rate = summary["targeted_success_rate"]
            if counted:
                spent[name].update(summary["seconds"] | {"all": seconds, "successes": rate["hits"]})
                for victim in summary["victims"].values():
                    spent[name].update(victim["cost"])
            return Lap(seconds, rate["hits"], rate["total"])

        side("anchored", 0, counted=False)  # trains the global proxies, which both sides then find in the cache
        laps = alternate({name: partial(side, name) for name in _SIDES}, setup.rounds)
    caption = f"Whole runs on four cameras at 2000/65535, with global proxies cached. {setup.hardware()}"
    yield ratios("Wall time per targeted success", laps, caption)
    rows = [
        [
            name,
            *(f"{tally[stage] / tally['all']:.0%}" for stage in _STAGES),
            f"{1 - sum(tally[stage] for stage in _STAGES) / tally['all']:.0%}",
            *(
                f"{tally[passes] / tally['successes']:.1f}" if tally["successes"] else "no success"
                for passes in _PASSES
            ),
        ]
        for name, tally in spent.items()
    ]
    header = ["side", "local proxies", "attack", "judging", "the rest", "forward passes", "backward passes"]
    yield Table("Where the time goes", header, rows, "Passes are the attack's, per targeted success.")
