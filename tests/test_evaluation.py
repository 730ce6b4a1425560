from functools import partial

import pytest
import torch
from helpers import EPSILON, small_cameras, small_subjects
from pytorch_lightning import Trainer

from camprobe.attacks.paper import algorithm2
from camprobe.attempts import Attacker
from camprobe.cases import Attempt
from camprobe.judge import judge
from datamodules.cases import CaseDataModule
from lightning_modules.evaluation import AttackEvaluation

strong = partial(algorithm2, step_size=0.01, steps=20)


def test_gradients_flow_under_a_plain_trainer():
    cameras = small_cameras()
    module = AttackEvaluation(cameras, strong, 0.1, camera_specific=False)
    data = CaseDataModule(small_subjects(cameras, 5), ["bilateral", "demosaic"], cases_per_step=2)
    (logged,) = Trainer(logger=False, devices=1, enable_progress_bar=False).test(module, data, verbose=False)
    assert (module.rates.success_rate.hits, module.rates.success_rate.total) == (10, 10)
    assert logged["victims/demosaic/success_rate"] == 1


def too_far(problem):
    problem.epsilon.mul_(100)
    return strong(problem)


def one_nan(problem):
    return strong(problem).index_fill(3, torch.tensor([0]), torch.nan)


def edits_weights(problem):
    problem.victim.classifier.model[-1].bias.data[problem.targets] += 1000
    return strong(problem)


def adds_hook(problem):
    problem.victim.classifier.register_forward_hook(lambda module, inputs, output: output)
    return strong(problem)


def moves_the_clean_frame(problem):
    return problem.frames.signal.add_(0.3)


@pytest.mark.parametrize(
    ("attack", "status"),
    [
        (too_far, "over_budget"),
        (moves_the_clean_frame, "over_budget"),
        (one_nan, "not_finite"),
        (edits_weights, "model_changed"),
        (adds_hook, "model_changed"),
        (lambda problem: strong(problem)[0], "wrong_shape"),
        (lambda problem: None, "wrong_shape"),
    ],
)
def test_an_attack_that_breaks_the_rules_never_succeeds_nor_reaches_the_judge(attack, status):
    cameras = small_cameras(["demosaic"])
    subjects = small_subjects(cameras)
    verdicts = judge(cameras, subjects, Attacker(cameras, attack, 0.1)(subjects, "demosaic"), "demosaic", 0.1)
    assert [(verdict.victim_row.status, verdict.success) for verdict in verdicts] == [(status, False)] * 3
    for before, after in zip(subjects, small_subjects(cameras), strict=True):
        assert torch.equal(before.clean["demosaic"], after.clean["demosaic"])
        assert torch.equal(before.frames.signal, after.frames.signal)


@pytest.mark.parametrize(("counts", "status"), [(2000, "ok"), (2001, "over_budget")])
def test_the_judge_measures_the_budget_itself(counts, status):
    cameras = small_cameras(["demosaic"])
    (subject,) = small_subjects(cameras, 1)
    claimed = Attempt(subject.frames.with_signal(subject.frames.signal + counts / 65535), "ok", cameras[0].cost)
    row = judge(cameras, [subject], [claimed], "demosaic", EPSILON)[0].victim_row
    assert (row.status, row.linf) == (status, counts / 65535)


@pytest.mark.parametrize("counts", [0, 10, 500])
@pytest.mark.parametrize("name", ["demosaic", "bilateral", "libraw"])
def test_rounding_does_not_count_as_a_change_of_the_picture(name, counts):
    (camera,) = cameras = small_cameras([name])
    (subject,) = subjects = small_subjects(cameras, 1)
    moved = subject.frames.with_signal((subject.frames.signal + counts / 65535).clamp(max=1))
    attempts = Attacker(cameras, lambda problem: moved.signal, 0.01)(subjects, name)
    ((row,),) = (verdict.rows for verdict in judge(cameras, subjects, attempts, name, 0.01))
    change = (camera.picture(moved) - camera.picture(subject.frames)).abs()
    assert row.rgb_mean == pytest.approx(float(change.mean()), rel=0.25)
    assert row.rgb_linf == pytest.approx(float(change.max()), abs=bool(counts) / 255)
