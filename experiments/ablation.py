"""A config with `variants`: a run for each in a folder of its own, then their comparison."""

from pathlib import Path

from callbacks.figure3 import draw_figure3
from callbacks.terminal import say
from camprobe.errors import InputError
from camprobe.files import safe_name, write_json
from camprobe.hashing import digest
from camprobe.store import RunStore
from experiments.compare import show_comparison
from experiments.config import REPLACED, Overrides, flatten, overridden
from experiments.run_folder import choose_folder, claimed
from experiments.runner import fitted, make_plan, run_plan
from experiments.schema import Config
from experiments.stored_cameras import stored_cameras, with_proxy
from experiments.stored_run import StoredRun
from experiments.world import World


def run_variants(config: Config, overrides: Overrides = ()) -> Path:
    """`overrides` are the command line's, which win over a variant's settings too."""
    world = World(config.trainer)
    config, plans = fitted(config, world), {}
    for name, given in config.variants.items():
        settings = dict(flatten(given, whole=REPLACED))
        if any(key.partition(".")[0] in ("trainer", "output_dir", "variants") for key in settings):
            raise InputError(f"variants.{name}: trainer, output_dir and variants are the same for every variant.")
        if overruled := [key for key in settings if any(f"{key}.".startswith(f"{given}.") for given, _ in overrides)]:
            say(f"An override replaces what the variant {name} sets: {', '.join(overruled)}.")
        try:
            variant = overridden(config, [*settings.items(), *overrides, ("variants", {})])
        except InputError as error:
            raise InputError(f"variants.{name}: {error}") from None
        plans[name] = make_plan(variant, world)
    identity = {f"variant {name}": digest(plan.identity) for name, plan in plans.items()}
    folder = world.once(lambda: choose_folder(config, identity))
    with claimed(folder, config, identity, world):
        folders = {name: folder / safe_name(name) for name in plans}
        for name, plan in plans.items():
            run_plan(plan, folders[name], world)
        world.once(lambda: _compare(folder, {name: StoredRun.open(path) for name, path in folders.items()}))
    return folder


def _compare(folder: Path, runs: dict[str, StoredRun]) -> None:
    try:
        show_comparison(runs, folder)
        say(f"Comparison: {folder / 'tables' / 'comparison.md'}")
    except InputError as error:
        say(f"{error} Each has its own report in {folder}.")
    proxied = set.intersection(
        *(run.summary.get("proxies", {}).keys() & run.summary["victims"].keys() for run in runs.values())
    )
    if any(run.config.kind != "isp" for run in runs.values()):
        proxied = set()
    cameras = {name: stored_cameras(run) for name, run in runs.items()} if proxied else {}
    for victim in proxied:
        path = folder / "figures" / f"figure3-{safe_name(victim)}.png"
        draw_figure3(
            path, {name: (RunStore(run.folder), with_proxy(run, cameras[name][victim])) for name, run in runs.items()}
        )
    variants = {name: {"folder": run.folder.name, **run.summary} for name, run in runs.items()}
    write_json(folder / "summary.json", {"variants": variants})
