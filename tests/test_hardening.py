import numpy as np
import pytest
import synthetic
from helpers import TWO_KNOWN, rows, summary
from PIL import Image
from pytorch_lightning import Trainer
from torch.profiler import ProfilerActivity, profile

from camprobe.camera import Camera
from camprobe.classifier import load_classifier
from camprobe.isps.libraw import LibRaw
from camprobe.isps.python import PythonIsp
from camprobe.raw.sensor import Sensor
from datamodules.augmented import AugmentedDataModule
from datamodules.scenes import find_scenes
from experiments.run import main
from lightning_modules.hardening import HardeningModule, steps_at_equal_cost

SENSOR = Sensor((synthetic.SIDE, synthetic.SIDE))


@pytest.fixture
def classifier(checkpoint):
    return load_classifier(synthetic.MODEL, checkpoint, synthetic.CLASSES)


def fit(module, classifier, photos, steps, size=4):
    data = AugmentedDataModule(find_scenes(photos, classes=classifier.classes).scenes, SENSOR, classifier, steps, size)
    Trainer(accelerator="cpu", max_epochs=1, logger=False, enable_checkpointing=False).fit(module, data)


@pytest.mark.parametrize("training", ["plain", "rgb", "isp"])
def test_each_training_perturbs_only_its_own_place_and_within_its_budget(classifier, training_photos, training):
    frames, inputs = {}, {}
    for kind in ("plain", training):

        def develop(counts, info, kind=kind):
            frames[kind] = counts.astype(int)
            return LibRaw().develop_frame(counts, info)

        module = HardeningModule(classifier, [Camera("box", PythonIsp(develop), classifier)], kind, epsilon=0.02)
        module.classifier.register_forward_pre_hook(lambda _, rgb, kind=kind: inputs.update({kind: rgb[0].detach()}))
        fit(module, classifier, training_photos, 1)
    in_raw, in_rgb = abs(frames[training] - frames["plain"]).max(), (inputs[training] - inputs["plain"]).abs().max()
    assert in_raw == pytest.approx(0.02 * 65535 * (training == "isp"), abs=1)
    assert in_rgb > 0.02 if training == "isp" else in_rgb == pytest.approx(0.02 * (training == "rgb"), abs=1e-6)


@pytest.mark.parametrize("attack_steps", [1, 3])
def test_the_trainings_cost_the_same_arithmetic(classifier, training_photos, attack_steps):
    def arithmetic(training):
        module = HardeningModule(classifier, [Camera("a", LibRaw(), classifier)], training, attack_steps=attack_steps)
        with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as recorded:
            fit(module, classifier, training_photos, steps_at_equal_cost(training, 2, attack_steps), 2)
        # A convolution's backward pass costs as much as its forward pass for each of input and weights.
        own = dict.fromkeys(("aten::convolution", "mkldnn::_convolution_pointwise"), lambda _: 1)
        own["aten::convolution_backward"] = lambda event: sum(event.concrete_inputs[-1][:2])
        return sum(own[event.name](event) for event in recorded.events() if event.name in own)

    assert arithmetic("plain") == pytest.approx(arithmetic("rgb"), rel=0.1)


@pytest.mark.slow
def test_hardening_raises_the_smallest_budget_and_leaves_a_checkpoint(run, out, arguments, tmp_path):
    own = "--isps={demosaic: {type: demosaic}}", "--min_epsilon={guard: false, tolerance: 0.1}", "--attack.steps=6"
    recipe = "--hardening={trainings: [plain, isp], steps: 60, batch_size: 8, epsilon: 0.02, learning_rate: 0.002}"
    stated = summary(run(*own, recipe, "--attack.epsilon=0.3", "--data.limit=5", config="hardening.yaml"))
    plain, hardened = (stated["min_epsilon"]["cameras"][f"demosaic ({kind})"] for kind in ("plain", "isp"))
    assert hardened["median"]["value"] > 1.2 * plain["median"]["value"]
    assert [own["steps"] for own in stated["hardening"].values()] == [90, 60]
    again = [f"--classifier.checkpoint={out}/classifiers/hardened-isp.tuned.pt", f"--output_dir={tmp_path}/again"]
    assert main(arguments(own[0], *again)) == 0
    confidences = {row["image"]: row["clean_confidence"] for row in rows(out) if row["camera"] == "demosaic (isp)"}
    for row in rows(tmp_path / "again"):
        assert float(row["clean_confidence"]) == pytest.approx(float(confidences[row["image"]]), abs=1e-4)


def test_amplification_reports_what_the_saved_files_hold(run, out, capsys):
    stated = summary(run(TWO_KNOWN, "--attack.epsilon=8/255", "--attack.steps=5", config="amplification.yaml"))
    for victim, own in stated["amplification"].items():
        folder, changes = out / "direct" / victim, []
        for row in rows(folder):
            clean, example = (np.asarray(Image.open(folder / row[key]), int) for key in ("clean_example", "example"))
            changes.append(example - clean)
        assert 0 < np.abs(changes).max() <= 8
        assert own["changes"]["direct attack"]["rms"] == pytest.approx(np.sqrt(np.square(changes).mean()), rel=1e-3)
        assert own["direct_success_rate"]["hits"] == sum(row["prediction"] == row["target"] for row in rows(folder))
        through = [255 * float(row["rgb_linf"]) for row in rows(out) if row["victim"] == row["camera"] == victim]
        assert own["changes"]["classifier's input"]["median_peak"] == pytest.approx(np.median(through), abs=0.01)
        assert (
            own["changes"]["camera's input"]["beyond_budget"]
            == 0
            < own["changes"]["classifier's input"]["beyond_budget"]
        )
    assert (out / "figures" / "figure7.png").exists() and main(["--verify", str(out)]) == 0
    Image.new("RGB", example.shape[:2]).save(folder / row["example"])
    assert main(["--verify", str(out)]) == 1 and "over_budget" in capsys.readouterr().out


@pytest.mark.parametrize("hardened", [False, True])
def test_figure_7_takes_a_checkpoint_as_it_is(run, hardened):
    own = "--hardening.steps=1", "--hardening.batch_size=2", f"--hardening.unless_checkpoint={not hardened}"
    stated = summary(run(*own, "--proxy.kind=none", "--data.limit=1", config="paper/figure7.yaml"))
    assert bool(stated["hardening"]) == hardened == ("RGB attacks" in stated["caption"])


def test_a_diverging_training_is_refused(refusal):
    own = "--hardening={steps: 8, batch_size: 2, learning_rate: 1e30}", "--isps={a: {type: demosaic}}"
    assert "diverged" in refusal(*own, config="hardening.yaml")
