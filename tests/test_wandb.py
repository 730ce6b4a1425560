import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, TWO_KNOWN, finish, start, summary
from ruamel.yaml import YAML
from wandb_mock import serving

from experiments.config import flatten

pytestmark = pytest.mark.slow
BIN = Path(sys.executable).parent


def rates(folder):
    leaves = dict(flatten(summary(folder), separator="/"))
    return {
        key.removesuffix("/rate"): value
        for key, value in leaves.items()
        if key.endswith("/rate") and "clean_" not in key
    }


def wandb(*words, cwd=None, **variables):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "OMP_NUM_THREADS": "1"} | variables
    done = subprocess.run(
        [BIN / "wandb", *words], env=environment, cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("images", [False, True])
@pytest.mark.usefixtures("finished_once")  # so the proxies come from the cache, whichever tests ran before
def test_with_no_account_the_offline_run_holds_the_summarys_rates(arguments, out, monkeypatch, images):
    monkeypatch.delenv("WANDB_MODE")
    extra = ["--wandb.images=true"] if images else ["--attack.steps=8", "--data.limit=3"]
    # Were the product to go online, it would reach only this server.
    with serving() as (server, variables):
        assert "logs offline" in finish(start(arguments(*extra), WANDB_BASE_URL=variables["WANDB_BASE_URL"]))
    (folder,) = out.glob("wandb/offline-run-*")
    logged = dict(flatten(json.loads(wandb("leet", "summary", folder)), separator="/"))
    logged = {key.removeprefix("summary/"): value for key, value in logged.items()}
    assert len(rates(out)) == 35 and {key: logged[key] for key in rates(out)} == rates(out)
    assert logged["proxy/libraw/held_out_psnr"] == summary(out)["proxies"]["libraw"]["held_out_psnr"]
    assert list(folder.rglob("*.table.json")) and bool(list(folder.rglob("*.png"))) == images
    assert not server.traffic


@pytest.mark.parametrize(("name", "trials"), [("grid", 4), ("bayes", 1)])
def test_the_real_agent_drives_a_shipped_sweep(tiny, tmp_path, name, trials):
    # The sweep file runs unchanged: a config of the same name in the working folder takes the shipped one's place.
    from experiments.config import load_config, parse_value, to_yaml

    words = (
        word[2:].partition("=")
        for word in [*tiny, "--attack.steps=8", f"--cache_dir={tmp_path / 'cache'}", "--attack.victims=libraw"]
    )
    config = load_config("targeted_isp.yaml", [(key, parse_value(key, text)) for key, _, text in words])
    (tmp_path / "targeted_isp.yaml").write_text(to_yaml(config))
    with serving() as (server, variables):
        wandb(
            "sweep", "--project=camprobe", ROOT / "experiments" / "sweeps" / f"{name}.yaml", cwd=tmp_path, **variables
        )
        wandb("agent", f"--count={trials}", "lab/camprobe/sweep1", cwd=tmp_path, **variables)
    folders = {next(path.glob("wandb/run-*")).name.rpartition("-")[2]: path for path in (tmp_path / "runs").iterdir()}
    assert len(folders) == trials and folders.keys() == server.given.keys()
    for trial, folder in folders.items():
        run, stated = server.runs[trial], summary(folder)
        given = load_config("targeted_isp", server.given[trial].items()).attack
        assert (stated["epsilon"], stated["method_settings"]["step_size"]) == (given.epsilon, given.step_size)
        assert {key: run["summary"][key] for key in rates(folder)} == rates(folder) and run["exit_codes"] == [0]
        assert YAML(typ="safe").load(server.sweep)["metric"]["name"] in run["summary"]
        assert run["config"]["attack.epsilon"]["value"] == server.given[trial]["attack.epsilon"]
    assert sum(summary(folder)["seconds"]["training"] > 0 for folder in folders.values()) == 1


def test_an_interrupted_run_shows_as_failed_and_continues_under_its_id(arguments, out):
    command = arguments(
        TWO_KNOWN, "--data.limit=6", "--data.batch_size=1", "--attack.method=joint", "--attack.steps=20"
    )
    with serving() as (server, variables):
        process = start(command, SLURM_PROCID=3, SLURM_NTASKS=4, SLURM_JOB_ID=7, SLURM_JOB_NAME="agents", **variables)
        next(line for line in process.stdout if line.startswith("Attacking"))
        process.send_signal(signal.SIGTERM)
        finish(process, 143)
        finish(start(command, **variables))
    (run,) = server.runs.values()
    assert run["exit_codes"] == [1, 0] and run["resumed"]
    assert run["summary"]["success_rate"] == summary(out)["success_rate"]["rate"]
    assert b"photo0" not in server.traffic and b"run.py" not in server.traffic
