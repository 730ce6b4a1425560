import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, cases, finish, start, summary

from experiments.run import main

pytestmark = pytest.mark.slow
CHAIN = (
    "--isps={libraw: {type: libraw}, demosaic: {type: demosaic}}",
    "--classifier.finetune=shared",
    "--attack.steps=12",
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def totals(folder):
    stated = summary(folder)
    keys = "success_rate", "targeted_success_rate", "transfer"
    return stated["images"], {victim: [entry[key] for key in keys] for victim, entry in stated["victims"].items()}


def two_processes(command):
    finish(start([*command, "--trainer.devices=2"], MASTER_ADDR="127.0.0.1"))


def two_nodes(command):
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    for process in [start([*command, "--trainer.num_nodes=2"], NODE_RANK=rank, **meeting) for rank in (0, 1)]:
        finish(process)


@pytest.mark.parametrize("images", [1, 5, 7])
def test_processes_and_nodes_count_every_image_once(arguments, tmp_path, images):
    def command(name):
        own = f"--output_dir={tmp_path / name}", f"--cache_dir={tmp_path / name}-cache", f"--data.limit={images}"
        return arguments(*CHAIN, *own, config="local_proxy.yaml")

    finish(start(command("alone")))
    assert summary(tmp_path / "alone")["success_rate"]["total"] == 2 * images
    for launch in (two_processes, two_nodes):
        launch(command(launch.__name__))
        folder = tmp_path / launch.__name__
        assert cases(folder) == cases(tmp_path / "alone") and totals(folder) == totals(tmp_path / "alone")
        assert main(["--verify", str(folder)]) == 0


def test_bad_input_on_one_rank_is_one_message(arguments, tmp_path):
    (tmp_path / "attack.py").write_text(
        "import os\ndef attack(problem):\n"
        "    assert os.environ['LOCAL_RANK'] == '0', 'second rank'\n    return problem.frames.signal\n"
    )
    command = arguments(*CHAIN[:1], f"--attack.method={tmp_path}/attack.py:attack", "--trainer.devices=2")
    output = finish(start(command, MASTER_ADDR="127.0.0.1"), 2)
    assert output.count("second rank") == 1 and "Traceback" not in output


def test_the_slurm_script_runs_on_two_tasks_and_ignores_a_stray_checkpoint(arguments, out, tmp_path):
    """`srun` is a stand-in that sets SLURM's variables for two nodes."""
    (tmp_path / "srun").write_text(
        '#!/bin/bash\nshift\nSLURM_PROCID=1 SLURM_NODEID=1 "$@" &\nSLURM_PROCID=0 SLURM_NODEID=0 "$@" && wait $!\n'
    )
    (tmp_path / "srun").chmod(0o755)
    out.mkdir()
    for folder in (tmp_path, out):
        (folder / "hpc_ckpt_1.ckpt").write_text("another stage's")
    slurm = {
        "JOB_ID": 7,
        "JOB_NAME": "camprobe",
        "NTASKS": 2,
        "NTASKS_PER_NODE": 1,
        "JOB_NUM_NODES": 2,
        "NNODES": 2,
        "LOCALID": 0,
    }
    environment = os.environ | {f"SLURM_{key}": str(value) for key, value in slurm.items()}
    environment |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WANDB_MODE": "offline"}
    environment["PATH"] = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    command = arguments(*CHAIN, "--data.limit=3", f"--cache_dir={tmp_path / 'cache'}")
    script = ["bash", ROOT / "experiments" / "slurm.sbatch", *command]
    done = subprocess.run(script, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert summary(out)["success_rate"]["total"] == 6 and len(list(out.glob("wandb/offline-run-*"))) == 1


@pytest.mark.parametrize(("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_two_processes_are_interrupted_and_one_resumes(arguments, out, send, number):
    command = arguments(
        *CHAIN[:1], "--data.limit=8", "--data.batch_size=1", "--attack.method=joint", "--attack.steps=10"
    )
    process = start([*command, "--trainer.devices=2"], MASTER_ADDR="127.0.0.1")
    next(line for line in process.stdout if line.startswith("Attacking"))
    send(process.pid, number)
    assert "Traceback" not in finish(process, 128 + number)
    assert main(command) == 0 and len(set(cases(out))) == len(cases(out)) == 8 * 2 * 2
