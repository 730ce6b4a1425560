"""`--sweep`: run a W&B sweep file here, with no account. Each trial is a process, so none can end the others."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from callbacks.sweep_outputs import Trial, draw_heat_map, sweep_table
from callbacks.terminal import say
from camprobe.errors import InputError, suggestion
from camprobe.files import read_json
from camprobe.hashing import digest
from experiments.base_plan import BasePlan
from experiments.config import Overrides, find_file, flatten, load_config, overridden, to_yaml
from experiments.kinds import kind_of
from experiments.run_folder import choose_folder, claimed
from experiments.schema import Config
from experiments.sweep_file import SweepFile
from experiments.world import World, check_trainer_keys

SHIPPED = Path(__file__).parent / "sweeps"


def sweep(source: str, overrides: Overrides, file: str) -> int:
    """Return the exit status: 1 if every trial failed."""
    spec = SweepFile.read(find_file(file, SHIPPED, Path()))
    if both := sorted(spec.parameters.keys() & dict(overrides).keys()):
        raise InputError(f"--{both[0]}: the sweep varies this key, so it cannot be overridden too.")
    config = load_config(source, [*spec.fixed(), *overrides])
    if config.variants:
        raise InputError("variants: a config with variants cannot be swept. Add --variants={} to sweep its base.")
    points = spec.trials(config.seed)
    # One trial's identity lacks the settings that only other trials use.
    others = config.model_dump(mode="json", include={"attack": True, "proxy": True, "classifier": {"training"}})
    identity = _first_plan(config, points, spec.metric.name).identity | {"sweep": digest(points, others)}
    folder = choose_folder(config.model_copy(update={"name": f"{config.name}-sweep"}), identity)
    trials = []
    with claimed(folder, config, identity, World({"accelerator": "cpu"})):
        for number, point in enumerate(points, 1):
            say(f"Trial {number} of {len(points)}: {', '.join(f'{key}={value}' for key, value in point.items())}")
            trials.append(_trial(config, point, folder / f"trial-{number:03}", spec.metric.name))
        table = sweep_table(trials, spec.metric.name)
        table.save(folder / "tables", "sweep")
        draw_heat_map(folder / "figures" / "sweep.png", trials, spec.metric.name)
    table.show()
    say(f"Sweep folder: {folder}")
    return int(all(trial.failure for trial in trials))


def _configure(config: Config, point: dict[str, Any]) -> Config:
    trial = overridden(config, list(point.items()))
    check_trainer_keys(trial.trainer)
    return trial


def _first_plan(config: Config, points: list[dict[str, Any]], metric: str) -> BasePlan:
    """A bad value fails its own trial. An unknown key would fail them all, so it stops the sweep here."""
    errors = []
    for point in points:
        try:
            trial = _configure(config, point)
            plan: BasePlan = kind_of(trial).plan(trial)
        except InputError as error:
            errors.append(error)
            continue
        logged = ["/".join(path) for path in kind_of(trial).rate_table(trial).by_path]
        if metric not in logged:
            raise InputError(f"metric.name: no run logs {metric!r}.{suggestion(metric, logged)}")
        return plan
    raise InputError(f"No trial of the sweep can run. {errors[0]}")


def _trial(config: Config, point: dict[str, Any], folder: Path, metric: str) -> Trial:
    try:
        group = config.wandb.group or folder.parent.name
        trial = overridden(_configure(config, point), [("output_dir", str(folder)), ("wandb.group", group)])
    except InputError as error:
        return Trial(point, folder.name, failure=str(error))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "trial.yaml")
        path.write_text(to_yaml(trial), "utf-8")
        status, last_line = _run([sys.executable, "-P", "-m", "experiments.run", "--config", str(path)])
    if status:
        return Trial(point, folder.name, failure=f"exit status {status}. {last_line}")
    summary = read_json(folder / "summary.json")
    return Trial(point, folder.name, summary, dict(flatten(summary, separator="/")).get(f"{metric}/rate"))


def _run(command: list[str]) -> tuple[int, str]:
    last_line = ""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
    ) as child:
        try:
            for line in child.stderr or ():
                say(f"  {line.rstrip()}")
                last_line = line.strip() or last_line
        except BaseException:
            child.terminate()
            child.communicate()
            raise
    return child.returncode, last_line
