import copy
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import EPSILON, DrawnScene, small_cameras, small_network, small_subjects
from hypothesis import given
from hypothesis import strategies as st

from camprobe.attacks.anchored import anchored
from camprobe.attacks.offset import offset
from camprobe.attacks.paper import algorithm2, step_sizes
from camprobe.attempts import Attacker, pose
from camprobe.camera import Camera
from camprobe.errors import InputError
from camprobe.isps.libraw import LibRaw
from camprobe.isps.python import PythonIsp
from camprobe.judge import judge
from camprobe.proxy import Proxy
from camprobe.raw.frame import RawInfo
from camprobe.raw.sensor import Sensor

METHODS = {
    "alternating": algorithm2,
    "joint": partial(algorithm2, alternating=False),
    "anchored": anchored,
    "offset": offset,
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def moved(subject, attempt):
    return attempt.example.counts().astype(int) - subject.frames.counts()


def problem_of(cameras, subjects, camera_specific=True):
    return pose(subjects, {camera.name: camera for camera in cameras}, cameras[0].name, EPSILON, camera_specific, 4)


@every_method
@given(bits=st.sampled_from([8, 10, 12, 16]), epsilon=st.floats(0.005, 0.2), grey=st.sampled_from([0, 0.5, 1]))
def test_no_count_moves_further_than_epsilon(method, bits, epsilon, grey):
    cameras, info = small_cameras(["demosaic"]), RawInfo(black_level=16, white_level=2**bits - 1)
    subjects = small_subjects(cameras, 1, Sensor((32, 32), info), [DrawnScene(0, torch.full((3, 8, 8), grey))])
    attack = partial(method, steps=2, step_size=epsilon, start="uniform")
    (attempt,) = Attacker(cameras, attack, epsilon)(subjects, "demosaic")
    assert attempt.status == "ok"
    assert 0 < abs(moved(subjects[0], attempt)).max() <= epsilon * info.span + 1e-6
    assert attempt.example.counts().min() >= 16 and attempt.example.counts().max() < 2**bits


def test_epsilon_below_a_count_is_refused_but_a_step_below_one_adds_up():
    cameras = small_cameras(["demosaic"])
    subjects = small_subjects(cameras, 1, Sensor((32, 32), RawInfo(white_level=1023)))
    with pytest.raises(InputError, match="below one count"):
        Attacker(cameras, algorithm2, 0.5 / 1023)(subjects, "demosaic")
    attack = partial(algorithm2, steps=20, step_size=0.2 / 1023, start="zero")
    assert abs(moved(subjects[0], Attacker(cameras, attack, EPSILON)(subjects, "demosaic")[0])).max() == 4


@pytest.mark.parametrize("form", ["eq3", "eq6", "eq7"])
def test_algorithm_2_is_the_papers_update(form):
    cameras = small_cameras()
    problem = problem_of(cameras, small_subjects(cameras, 2), camera_specific=form != "eq3")
    clean, alpha = problem.frames.signal, 300 / 65535

    def gradient(camera, signal, wanted):
        signal = signal.clone().requires_grad_()
        loss = F.cross_entropy(
            camera.classifier(camera.pipeline(problem.frames.with_signal(signal))), wanted, reduction="sum"
        )
        return torch.autograd.grad(loss, signal)[0]

    def step(signal, direction):
        return (clean + (signal - alpha * direction.sign() - clean).clamp(-EPSILON, EPSILON)).clamp(0, 1)

    signal = problem.start("uniform")
    for _ in range(2):
        fooling = gradient(cameras[0], signal, problem.targets)
        if form == "eq6":
            fooling += gradient(cameras[1], signal, problem.clean["demosaic"])
        signal = step(signal, fooling)
        if form == "eq7":
            signal = step(signal, gradient(cameras[1], signal, problem.clean["demosaic"]))
    ours = algorithm2(problem, alternating=form != "eq6", steps=2, step_size=alpha)
    assert torch.isclose(ours, signal, atol=1e-6).float().mean() > 0.995


@given(st.integers(1, 100))
def test_a_decaying_schedule_falls_and_travels_as_far(steps):
    sizes = step_sizes(0.01, steps, "decaying")
    assert sum(sizes) == pytest.approx(0.01 * steps) and sizes == sorted(set(sizes), reverse=True)


@every_method
def test_the_batch_size_changes_no_target_start_noise_or_first_step(method):
    cameras, results = small_cameras(), []
    for size in (1, 3, 7):
        subjects = small_subjects(cameras, 7, Sensor((32, 32), shot_noise=1e-4, read_noise=1e-3), batch_size=size)
        attack = partial(method, steps=1, start="uniform")
        attempts = Attacker(cameras, attack, EPSILON, batch_size=size)(subjects, "bilateral")
        frames = ([subject.frames.counts() for subject in subjects], [attempt.example.counts() for attempt in attempts])
        results.append(([subject.target for subject in subjects], *(np.array(counts, int) for counts in frames)))
    for targets, clean, examples in results[1:]:
        assert targets == results[0][0] and np.array_equal(clean, results[0][1])
        assert (abs(examples - results[0][2]) <= 1).mean() > 0.995


@pytest.mark.parametrize(
    ("name", "queries"), [("alternating", False), ("joint", False), ("offset", False), ("anchored", True)]
)
def test_only_the_anchored_attack_queries_the_isp_and_its_cost_counts_every_call(name, queries):
    calls = []

    def counting(counts, info):
        calls.append(1)
        return LibRaw().develop_frame(counts, info)

    (known,) = small_cameras(["demosaic"])
    cameras = [Camera("box", PythonIsp(counting), known.classifier, Proxy(4)), known]
    subjects = small_subjects(cameras, 2)
    for victim in ("box", "demosaic"):
        calls.clear()
        attempts = Attacker(
            cameras,
            partial(METHODS[name], steps=3, **{"quick_steps": 0} if queries else {}),
            EPSILON,
            record_promises=True,
        )(subjects, victim)
        assert bool(calls) == queries
        assert sum(attempt.cost.isp_queries for attempt in attempts) == 2 * len(calls)
        assert all(attempt.cost.backward_passes > 0 for attempt in attempts)


@pytest.mark.parametrize("victim", ["libraw", "bilateral"])
def test_the_anchored_attack_fools_one_camera_and_spares_the_other(victim):
    cameras = small_cameras(["libraw", "bilateral"])
    subjects = small_subjects(cameras, 5)
    verdicts = {}
    for specific in (True, False):
        attempts = Attacker(cameras, anchored, 0.1, camera_specific=specific, batch_size=2)(subjects, victim)
        verdicts[specific] = judge(cameras, subjects, attempts, victim, 0.1)
    assert all(verdict.success for verdict in verdicts[False])
    assert sum(v.targeted_success for v in verdicts[True]) > sum(v.targeted_success for v in verdicts[False])


@every_method
def test_an_attack_leaves_a_batchnorm_model_as_it_was(method):
    network = small_network().train()
    cameras = small_cameras(network=network)
    before = copy.deepcopy(network.state_dict())
    method(problem_of(cameras, small_subjects(cameras)), steps=2)
    assert network.training and not cameras[0].classifier.model.training
    for model in (network, cameras[0].classifier.model):
        torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


class Then(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.network, self.function = small_network(), function

    def forward(self, rgb):
        return self.function(self.network(rgb))


@every_method
@pytest.mark.parametrize("kind", ["scaled", "softmax", "half"])
def test_awkward_models_are_still_attacked(method, kind):
    ends = {"scaled": lambda logits: 1000 * logits, "softmax": lambda logits: logits.softmax(1), "half": lambda x: x}
    cameras = small_cameras(["demosaic"], Then(ends[kind]))
    subjects = small_subjects(cameras)
    with torch.autocast("cpu", torch.bfloat16, enabled=kind == "half"):
        attempts = Attacker(cameras, partial(method, step_size=0.01, steps=20), 0.1)(subjects, "demosaic")
    assert all(verdict.success for verdict in judge(cameras, subjects, attempts, "demosaic", 0.1))


@every_method
@pytest.mark.parametrize("end", [torch.Tensor.detach, torch.Tensor.round])
def test_a_model_without_gradients_never_passes_for_robust(method, end):
    cameras = small_cameras(["demosaic"], Then(end))
    with pytest.raises(InputError, match=r"gradients .* vanish"):
        Attacker(cameras, method, EPSILON)(small_subjects(cameras), "demosaic")
