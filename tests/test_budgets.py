import math
import re
import shutil
from functools import partial
from statistics import median

import linear_camera
import numpy as np
import pytest
import tifffile
import torch
from helpers import ROOT, TWO_KNOWN, rows, small_cameras, small_subjects, snapshot, summary
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import binom, binomtest

from camprobe.attacks.anchored import anchored
from camprobe.attacks.blind import noise, squares
from camprobe.attempts import Attacker
from camprobe.budget.guard import CHECKS, guard
from camprobe.budget.ranking import Median, compare, fewest_images, pareto_front
from camprobe.budget.search import Search
from camprobe.judge import judge
from camprobe.raw.sensor import Sensor
from experiments.run import main

ISPS = ROOT / "examples" / "isps.py"
SEARCH = {"config": "min_epsilon.yaml"}
ALONE = "--attack.camera_specific=false", "--attack.steps=6", "--min_epsilon.queries=10", "--attack.epsilon=0.2"


def largest_change(folder, row):
    clean, example = (tifffile.imread(folder / row[key]).astype(int) for key in ("clean_example", "example"))
    return abs(example - clean).max()


@pytest.mark.parametrize(
    ("counts", "scale", "goal"), [(100, 1, "target"), (237, 0.02, "misclassify"), (900, 5, "target")]
)
def test_the_search_comes_within_five_percent_of_the_closed_form(tmp_path, out, counts, scale, goal):
    side, source = linear_camera.SIDE, linear_camera.__file__
    (tmp_path / "photos").mkdir()
    grey = Image.new("RGB", (side, side), (128, 128, 128))
    grey.save(tmp_path / "photos" / "grey.png")
    weights = linear_camera.weights_for(Sensor((side, side)).expose(grey).counts()[0], counts, counts, scale)
    torch.save(weights, tmp_path / "linear.pt")
    model = (
        f"{{factory: '{source}:network', checkpoint: {tmp_path / 'linear.pt'}, input_size: {side}, mean: 0, std: 1}}"
    )
    own = {
        "data.root": tmp_path / "photos",
        "sensor.size": side,
        "isps": f"{{linear: {{type: python, function: '{source}:develop'}}}}",
        "classifier": model,
        "proxy.kind": "none",
        "attack.goal": goal,
        "output_dir": out,
    }
    assert main(["--config", "min_epsilon.yaml", *(f"--{key}={value}" for key, value in own.items())]) == 0
    (row,) = rows(out)
    assert 0.99 * counts <= float(row["epsilon"]) * 65535 <= 1.05 * counts
    assert largest_change(out, row) == round(float(row["epsilon"]) * 65535) and row["prediction"] == "1"
    assert summary(out)["min_epsilon"]["cameras"]["linear"]["guard"] == "passed"


def test_an_image_that_the_attack_cannot_solve_gets_the_thorough_one():
    cameras = small_cameras(["demosaic"])
    attacker, subjects = Attacker(cameras, lambda problem: problem.start("zero"), 0.2), small_subjects(cameras, 1)
    assert Search(attacker)(subjects, "demosaic")[0].counts is None
    assert Search(attacker, thorough=partial(anchored, step_size=0.02))(subjects, "demosaic")[0].counts


def test_every_attempt_but_the_first_starts_from_an_earlier_one():
    cameras, starts = small_cameras(["demosaic"]), []

    def attack(problem):
        starts.append(float((problem.start("zero") - problem.frames.signal).abs().max() / problem.epsilon))
        return anchored(problem, steps=8, step_size=0.02)

    (found,) = Search(Attacker(cameras, attack, 0.2))(small_subjects(cameras, 1), "demosaic")
    assert found.counts < 0.1 * 65535 and starts[0] == 0 and min(starts[1:]) > 0.5


@pytest.mark.slow
def test_rows_medians_and_curves_agree_and_unsolved_images_stay_in(run, out):
    run(TWO_KNOWN, *ALONE, "--data.limit=4", "--min_epsilon.guard=false", **SEARCH)
    top = median(float(row["epsilon"]) for row in rows(out))
    shutil.rmtree(out)
    run(TWO_KNOWN, *ALONE, "--data.limit=4", "--min_epsilon.guard=false", f"--attack.epsilon={top}", **SEARCH)
    own = [row for row in rows(out) if row["victim"] == row["camera"]]
    assert {bool(row["epsilon"]) for row in own} == {True, False}
    for row in own:
        assert largest_change(out, row) <= float(row["epsilon"] or top) * 65535 + 1e-6
        assert (row["prediction"] == row["target"]) == bool(row["epsilon"]) == (row["found_by"] != "nothing")
    stated = summary(out)["min_epsilon"]
    for name, entry in stated["cameras"].items():
        budgets = [float(row["epsilon"] or "inf") for row in own if row["victim"] == name]
        assert (entry["median"]["value"] or math.inf) == sorted(budgets)[1]
        for point in entry["curve"]:
            assert (point["hits"], point["total"]) == (sum(each <= point["epsilon"] for each in budgets), 4)
    page = (out / "report.html").read_text()
    assert not stated["ranked"] and not stated["comparisons"] and "too few" in page and "upper bound" in page


@pytest.mark.slow
def test_a_specific_search_resumes_verifies_and_notices_a_lowered_budget(run, out, capsys):
    own = TWO_KNOWN, *ALONE[1:], "--min_epsilon.tolerance=0.3"
    first, before = rows(run(*own, **SEARCH)), snapshot(out / "examples")
    solved = [row for row in first if row["epsilon"] and row["victim"] != row["camera"]]
    assert solved and all(abs(float(r["confidence"]) - float(r["clean_confidence"])) < 0.15 for r in solved)
    assert rows(run(*own, **SEARCH)) == first and snapshot(out / "examples") == before
    assert main(["--verify", str(out)]) == 0
    table, value = (out / "results.csv").read_text(), solved[0]["epsilon"]
    (out / "results.csv").write_text(table.replace(f",ok,{value},", f",ok,{float(value) - 1 / 65535},"))
    assert main(["--verify", str(out)]) == 1 and "epsilon is" in capsys.readouterr().out


@pytest.mark.slow
def test_the_guard_flags_hidden_gradients_and_passes_the_plain_pipeline(run, out):
    isps = ", ".join(f"{name}: {{type: python, function: '{ISPS}:{name}'}}" for name in ("plain", "hiding"))
    run(f"--isps={{{isps}}}", *ALONE, "--attack.goal=misclassify", "--data.limit=6", "--proxy.kind=none", **SEARCH)
    stated = summary(out)["min_epsilon"]
    assert {name: own["guard"] for name, own in stated["cameras"].items()} == {"plain": "passed", "hiding": "flagged"}
    assert all(pair["verdict"] != "more robust" for pair in stated["comparisons"])
    assert "hiding is inconclusive" in (out / "report.html").read_text()


def test_a_probe_that_beats_the_search_sets_the_budget(run, out, tmp_path):
    (tmp_path / "idle.py").write_text("def attack(problem):\n    return problem.start('zero')\n")
    run("--isps={demosaic: {type: demosaic}}", *ALONE, f"--attack.method={tmp_path}/idle.py:attack", **SEARCH)
    assert all(row["found_by"] in ("attack", "more_steps") and float(row["epsilon"]) < 0.2 for row in rows(out))


SOUND = {"attack": 0.3, "more_steps": 0.4, "one_step": 0.1, "less_budget": 0.1, "large_budget": 1.0}
SOUND |= {"transfer": 0.2, "gradient_free": 0.1, "noise": 0.01}


@pytest.mark.parametrize(
    ("check", "change"),
    list(zip(CHECKS, ["less_budget", "one_step", "large_budget", "transfer", "gradient_free", "noise"], strict=True)),
)
def test_each_check_of_the_guard_can_fail_alone(check, change):
    assert all(own.passed for own in guard([SOUND] * 4).values())
    found = guard([SOUND, SOUND, *[SOUND | {change: 0.6}] * 2])
    assert [name for name, own in found.items() if not own.passed] == [check]


def test_the_gradient_free_search_needs_no_gradient_and_beats_noise():
    cameras = small_cameras(["libraw"])
    subjects, odds = small_subjects(cameras, 3, targeted=False), {}
    for attack in (noise, squares):
        attempts = Attacker(cameras, attack, 0.01)(subjects, "libraw")
        assert all(each.status == "ok" and not each.cost.backward_passes for each in attempts)
        odds[attack] = sum(each.victim_row.confidence for each in judge(cameras, subjects, attempts, "libraw", 0.01))
    assert odds[squares] < odds[noise]


@given(st.lists(st.sampled_from([1.0, 2.0, 9.0, math.inf]), min_size=1, max_size=6))
def test_a_median_never_falls_when_an_image_gets_harder(budgets):
    assert Median.of([math.inf, *budgets[1:]]).value >= Median.of(budgets).value


@given(st.integers(1, 200))
def test_the_medians_interval_is_the_narrowest_that_covers(count):
    found = Median.of(range(1, count + 1))
    below = int(found.low)
    assert found.high == (count + 1 - below if below else math.inf) and bool(below) == (count >= 6)
    assert 2 * binom.cdf(below - 1, count, 0.5) <= 0.05 < 2 * binom.cdf(below, count, 0.5)


@given(st.lists(st.tuples(*[st.sampled_from([1.0, 1.01, 2.0, math.inf])] * 2), min_size=1, max_size=30))
def test_two_cameras_are_compared_by_the_sign_test(pairs):
    first, second = zip(*pairs, strict=True)
    (found,) = compare({"a": first, "b": second}, {"a"}, 0.03)
    up, down = sum(a > b and a > 1.5 for a, b in pairs), sum(b > a and b > 1.5 for a, b in pairs)
    assert found.p == pytest.approx(binomtest(up, up + down).pvalue if up + down else 1)
    assert found.verdict == (
        "no clear difference" if found.p > 0.05 else "more robust" if up > down else "inconclusive"
    )


@pytest.mark.parametrize("cameras", [2, 3, 4, 8])
def test_the_fewest_images_are_just_enough_to_rank(cameras):
    for images, ranked in ((fewest_images(cameras), True), (fewest_images(cameras) - 1, False)):
        budgets = {str(number): [2.0**number] * images for number in range(cameras)}
        assert {pair.verdict == "more robust" for pair in compare(budgets, set(budgets), 0.03)} == {ranked}


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=9))
def test_the_pareto_front_is_what_a_sweep_from_the_right_finds(points):
    front, best = set(), -1
    for point in sorted(set(points), reverse=True):
        if point[1] > best:
            front, best = front | {point}, point[1]
    assert {points[name] for name in pareto_front(dict(enumerate(points)))} == front


@pytest.mark.slow
def test_a_trade_off_varies_the_users_own_option(run, out, photos):
    isp = f"--isps={{phone: {{type: python, function: '{ISPS}:phone_jpeg'}}}}"
    own = "--tradeoff.grid={quality: [60, 100]}", "--data.limit=7", "--proxy.kind=none", "--min_epsilon.tolerance=0.3"
    stated = summary(run(isp, *own, *ALONE, "--sensor.shot_noise=0", "--sensor.read_noise=0", config="tradeoff.yaml"))[
        "min_epsilon"
    ]
    cameras = stated["cameras"]
    assert list(cameras) == ["phone", "quality=60", "quality=100"]
    assert cameras["quality=60"]["psnr"] != cameras["quality=100"]["psnr"]
    assert {own["clean_accuracy"]["total"] for own in cameras.values()} == {len(list(photos.rglob("*.png")))}
    trusted = {name for name, own in cameras.items() if own["guard"] == "passed"}
    assert stated["ranked"] and set() < set(stated["pareto_front"]["SSIM"]) <= trusted
    assert np.asarray(Image.open(out / "figures" / "tradeoff.png")).std() > 5


@pytest.mark.parametrize(
    ("config", "words", "named"),
    [
        ("min_epsilon", ["--min_epsilon.low=0.5/65535"], "min_epsilon.low: .* below one count"),
        ("min_epsilon", ["--min_epsilon.low=20/65535", "--sensor.bit_depth=10"], "min_epsilon.low: .* below one"),
        ("min_epsilon", ["--attack.epsilon=1e-6"], "attack.epsilon: .* below one count"),
        ("min_epsilon", ["--min_epsilon.low=0.1"], "upside down"),
        ("min_epsilon", ["--amplification=true"], "amplification"),
        ("tradeoff", ["--tradeoff.grid.denoize=[1]"], "tradeoff.grid.denoize.*denoise"),
        ("tradeoff", ["--tradeoff.grid.jpeg_quality=[500]"], "tradeoff.grid.*jpeg_quality"),
        ("tradeoff", [f"--tradeoff.grid.denoise={list(range(99))}"], "limit of 64"),
        ("tradeoff", [TWO_KNOWN], "tradeoff"),
        ("tradeoff", [f"--isps={{a: {{type: python, function: '{ISPS}:plain'}}}}"], "does not take.*denoise"),
        ("tradeoff", ["--isps={a: {type: command, argv: [x, '{input}', '{output}']}}"], "no such option"),
        ("hardening", ["--sensor.bit_depth=8"], "hardening.epsilon: .* below one count"),
        ("min_epsilon", ["--attack.options.momentum=0.9"], "attack.options.*attack.anchored"),
        ("zoom", ["--attack.goal=misclassify"], "attack.goal"),
        ("hardening", ["--classifier.finetune=shared"], "classifier.finetune"),
        ("amplification", ["--attack.epsilon=100/65535"], "below one level"),
        ("targeted_isp", ["--data.scored=5"], "data.scored"),
    ],
)
def test_bad_studies_are_refused_by_name(refusal, out, config, words, named):
    assert re.search(named, refusal(*words, config=f"{config}.yaml")) and not out.exists()


def test_variants_compare_their_budgets_with_any_wrong_class_as_the_goal(run, out):
    own = "--isps={libraw: {type: libraw}}", "--min_epsilon={guard: false, tolerance: 0.5}", "--attack.goal=misclassify"
    run(*own, *ALONE[:2], ALONE[3], "--variants={a: {proxy.width: 4}, b: {seed: 0}}", **SEARCH)
    middle = min(float(row["epsilon"]) for row in rows(out / "a"))
    assert f"{middle * 65535:g} of 65535" in (out / "tables" / "comparison.md").read_text()


@pytest.mark.parametrize("config", ["min_epsilon.yaml", "amplification.yaml"])
def test_a_study_that_meets_bad_input_frees_its_folder(run, refusal, tmp_path, config):
    lines = "def attack(problem):", "    assert problem.victim.name == 'bilateral' and problem.frames.suffix == '.dng'"
    (tmp_path / "odd.py").write_text("\n".join([*lines, "    return problem.start('zero')"]))
    assert "odd.py" in refusal(TWO_KNOWN, f"--attack.method={tmp_path}/odd.py:attack", config=config)
    run(TWO_KNOWN, "--min_epsilon=false", config=config)


def test_a_camera_specific_goal_that_cannot_be_met_is_never_called_robust(run, out):
    twins = "--isps={a: {type: demosaic}, b: {type: demosaic}}"
    run(twins, *ALONE[1:], "--data.limit=1", "--attack.victims=a", **SEARCH)
    stated = summary(out)["min_epsilon"]["cameras"]["a"]
    assert stated["solved"]["hits"] == 0 and not stated["checks"]["a large budget succeeds"]["passed"]
