"""What W&B gets at the end of a run, besides the rates that the evaluation logs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import wandb

from callbacks.tables import Table
from callbacks.terminal import say
from camprobe.errors import describe


def upload(run: wandb.Run, matrix: Table, summary: Mapping[str, Any], figure: Path | None) -> None:
    for key in ("images", "seconds"):
        run.summary.update({f"{key}/{name}": value for name, value in summary[key].items()})
    # A stage that came from the cache logged nothing in this run.
    for stage, key in (("proxy", "proxies"), ("local_proxy", "local_proxies")):
        for camera, scores in summary.get(key, {}).items():
            run.summary.update({f"{stage}/{camera}/{name}": value for name, value in scores.items()})
    # W&B wants distinct column names, and a camera may be called anything.
    columns: list[str | int] = [
        name + " " * matrix.header[:place].count(name) for place, name in enumerate(matrix.header)
    ]
    media = {figure.stem: wandb.Image(str(figure))} if figure else {}
    try:
        run.log({"matrix": wandb.Table(columns, [list(row) for row in matrix.rows]), **media})
    except Exception as error:
        # A table is an artifact: logging one asks the server at once, and can fail in many ways.
        say(f"W&B did not take the table ({describe(error)}). It is in the run folder, and the rates are logged.")
