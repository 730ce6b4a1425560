"""The CUDA path, held to the CPU's judge."""

import pytest
import torch
from helpers import summary

from experiments.run import main

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CUDA = "--trainer.accelerator=cuda"
_SHORT_SEARCH = "--min_epsilon={queries: 4, tolerance: 0.5}"
RUNS = {
    "local_proxy": [],
    "paper/table1b_offset": [],
    "paper/table2": [],
    "targeted_optics": [],
    "amplification": [],
    "min_epsilon": [_SHORT_SEARCH],
    "hardening": [_SHORT_SEARCH, "--hardening.steps=2"],
    "zoom_search": [],
    "zoom_defence": ["--zoom.defence.steps=2"],
}


@pytest.mark.parametrize("config", RUNS)
def test_a_run_on_the_gpu_verifies_on_the_cpu(run, config):
    assert main(["--verify", str(run(CUDA, *RUNS[config], config=f"{config}.yaml"))]) == 0


@pytest.mark.parametrize("precision", ["32", "16-mixed", "bf16-mixed"])
def test_every_precision_succeeds_before_the_fp32_judge(run, precision):
    own = "--attack.camera_specific=false", "--attack.steps=40", "--attack.epsilon=0.1"
    out = run(CUDA, f"--trainer.precision={precision}", *own)
    assert summary(out)["success_rate"]["rate"] == 1 and main(["--verify", str(out)]) == 0
