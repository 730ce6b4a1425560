"""`--compare`: finished runs side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from callbacks.comparison import comparison
from camprobe.errors import InputError
from experiments.config import Overrides
from experiments.stored_run import StoredRun, runs_in
from experiments.values import home_expanded


def compare(folders: Sequence[Path], overrides: Overrides = ()) -> int:
    """Print the comparison, and with an `output_dir` override save it there too."""
    if unknown := [key for key, _ in overrides if key != "output_dir"]:
        raise InputError(f"--{unknown[0]}: --compare takes no override but --output_dir.")
    paths = list(dict.fromkeys(path.resolve() for folder in folders for path in runs_in(folder)))
    distinct = len({path.name for path in paths}) == len(paths)
    runs = {path.name if distinct else str(path): StoredRun.open(path) for path in paths}
    if len(runs) < 2:
        raise InputError("--compare needs two runs or more.")
    output = dict(overrides).get("output_dir")
    show_comparison(runs, home_expanded(output) if output else None)
    return 0


def show_comparison(runs: Mapping[str, StoredRun], folder: Path | None) -> None:
    table = comparison({name: (run.records, run.summary) for name, run in runs.items()})
    if folder:
        table.save(folder / "tables", "comparison")
    table.show()
