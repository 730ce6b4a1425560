import csv

import pytest
from helpers import TWO_KNOWN, summary

from camprobe.errors import InputError
from experiments.run import main
from experiments.sweep_file import SweepFile


def sweep_file(tmp_path, text):
    (tmp_path / "sweep.yaml").write_text(text)
    return tmp_path / "sweep.yaml"


def test_a_random_sweep_is_seeded_and_follows_its_distributions(tmp_path):
    text = """
method: random
run_cap: 400
parameters:
  a: {distribution: log_uniform_values, min: 1e-4, max: 1}
  b: {min: 1, max: 3}
  c: {values: [x, y], probabilities: [1, 0]}
  d: {value: null}
"""
    spec = SweepFile.read(sweep_file(tmp_path, text))
    trials = spec.trials(0)
    assert trials == spec.trials(0) != spec.trials(1)
    assert sum(trial["a"] < 0.01 for trial in trials) == pytest.approx(200, abs=30)
    assert [{trial[key] for trial in trials} for key in "bcd"] == [{1, 2, 3}, {"x"}, {None}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("method: bayes\nparameters: {seed: {values: [1]}}", "needs W&B's server"),
        ("method: random\nparameters: {seed: {values: [1]}}", "run_cap"),
        ("method: grid\nparameters: {seed: {min: 0.1, max: 0.2}}", "continuous"),
        ("method: grid\nparameters: {seed: {min: 0, max: 1000000000}}", "limit"),
        ("method: grid\nparameters: {seed: {valeus: [1]}}", "Did you mean 'values'"),
    ],
)
def test_a_sweep_file_that_cannot_run_here_says_why(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        SweepFile.read(sweep_file(tmp_path, text)).trials(0)


@pytest.mark.parametrize(
    ("key", "metric", "cause"),
    [
        ("attack.epsilom", "success_rate", "'epsilon'"),
        ("trainer.precison", "success_rate", "'precision'"),
        ("attack.epsilon", "sucess_rate", "'success_rate'"),
    ],
)
def test_an_unknown_key_or_metric_fails_before_the_first_trial(refusal, tmp_path, out, key, metric, cause):
    path = sweep_file(
        tmp_path, f"method: grid\nmetric: {{name: {metric}}}\nparameters: {{{key}: {{values: [0.1, 0.2]}}}}"
    )
    assert cause in refusal("--sweep", str(path)) and not out.exists()


@pytest.mark.slow
def test_failed_trials_show_as_failed_and_the_others_finish(run, tmp_path):
    text = "method: grid\nparameters:\n  attack.epsilon: {values: [1e-9, 1/65535, 2000, 0.05]}\n"
    text += "  attack.step_size: {value: 0.01}"
    out = run(
        TWO_KNOWN, "--attack.camera_specific=false", "--attack.steps=20", "--sweep", str(sweep_file(tmp_path, text))
    )
    table = list(csv.DictReader((out / "tables" / "sweep.csv").read_text().splitlines()))
    assert [row["status"].partition(":")[0] for row in table] == ["failed", "finished", "failed", "finished"]
    assert "below one count" in table[0]["status"] and "2000/65535" in table[2]["status"]
    for row, hits in ((table[1], 0), (table[3], 4)):
        assert summary(out / row["trial"])["success_rate"]["hits"] == hits
        assert row["success_rate"].startswith(f"{hits / 4:.1%}")
    assert (out / "figures" / "sweep.png").read_bytes().startswith(b"\x89PNG")
    assert main(["--verify", str(out)]) == 0
