"""python -m benchmarks PHOTOS TRAINING_PHOTOS [JOB ...]"""

import argparse
import os
from importlib import import_module
from pathlib import Path

import torch

from benchmarks.rounds import Setup
from experiments.heap import keep_freed_memory

# A job's module is imported only when it runs, since the peers are optional.
_JOBS = {
    "peers": ("peers", "measure"),
    "specific": ("specific", "measure"),
    "step": ("step", "measure"),
    "zoom": ("zoom", "measure"),
    "tune": ("peers", "tune"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Speed as ratios, with their spread.")
    parser.add_argument("photos", type=Path, help="labelled photos to measure on")
    parser.add_argument("training", type=Path, help="other labelled photos, for proxies and for tuning the peers")
    parser.add_argument("jobs", nargs="*", metavar="job", help=f"{', '.join(_JOBS)}; by default all but tune")
    parser.add_argument("--model", default="resnet50.tv_in1k")
    parser.add_argument("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--batch-size", type=int, help="by default 4 on a CPU and 16 on a GPU")
    given = parser.parse_args()
    if unknown := set(given.jobs) - _JOBS.keys():
        parser.error(f"unknown job {min(unknown)!r}")
    os.environ["WANDB_MODE"] = "disabled"
    keep_freed_memory()  # as in every run, and here for all sides
    size = given.batch_size or (4 if given.device.type == "cpu" else 16)
    setup = Setup(given.photos.absolute(), given.training.absolute(), given.model, given.device, given.rounds, size)
    for job in given.jobs or [job for job in _JOBS if job != "tune"]:
        module, function = _JOBS[job]
        for table in getattr(import_module(f"benchmarks.{module}"), function)(setup):
            table.show()


if __name__ == "__main__":
    main()
