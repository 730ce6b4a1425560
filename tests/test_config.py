import subprocess
import sys

import pytest
import torch
from helpers import ROOT

from camprobe.errors import InputError
from experiments.config import load_config, parse_value, to_yaml
from experiments.kinds import kind_of
from experiments.schema import Config


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def test_help_and_config_errors_come_without_torch():
    program = (
        "import sys; from experiments.run import main\ntry: main(sys.argv[1:])\nfinally: print('torch' in sys.modules)"
    )
    for words in (["--help"], ["--config", "targeted_isp.yaml", "--atack.steps=1"]):
        done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True, cwd=ROOT)
        assert done.stdout.split()[-1] == "False"
        assert "paper/table1b.yaml" in done.stdout or "'attack'" in done.stderr


@pytest.mark.parametrize(("text", "value"), [("0.03", 0.03), ("1e-3", 0.001), ("2000/65535", 2000 / 65535), ("1", 1)])
def test_spellings_of_a_fraction(tmp_path, text, value):
    assert load_config(written(tmp_path / "a.yaml", f"attack: {{epsilon: {text}}}")).attack.epsilon == value
    assert load_config("targeted_isp", [("attack.epsilon", parse_value("", text))]).attack.epsilon == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("attack: {epsilom: 0.1}", "attack.epsilom: unknown key. Did you mean 'epsilon'"),
        ("Attack: {}", "Did you mean 'attack'"),
        ("attack: {epsilon: 2000}", "attack.epsilon: .*2000/65535"),
        ("attack: {epsilon: .nan}", "attack.epsilon"),
        ("attack: {epsilon: 1/0}", "attack.epsilon"),
        ("attack: {steps: true}", "attack.steps"),
        ("attack: {method: anchord}", "'anchored'"),
        ("attack: {victims: [libra]}", "attack.victims.*'libraw'"),
        ("isps: {a: {type: opencv, denoize: 1}}", "isps.a.denoize.*'denoise'"),
        ("isps: {a: {type: nikon}}", "isps.a.*nikon"),
        ("sensor: {size: 100000}", "sensor.size.*limit"),
        ("seed: 1\nseed: 2", "duplicate key"),
        ("extends: a.yaml", "a.yaml"),
        ("extends: paper/table1b.yaml", "data.root"),
        ("- seed", "mapping"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("#" * 1_000_001, "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_config_names_the_key(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_config(written(tmp_path / "a.yaml", text))


def test_extends_merges_mappings_but_replaces_isps_and_paths_follow_their_file(tmp_path):
    written(tmp_path / "base" / "a.yaml", "extends: targeted_isp.yaml\ndata: {root: photos}")
    isps = "isps: {mine: {type: python, function: 'isp.py:develop'}}"
    config = load_config(written(tmp_path / "b.yaml", f"extends: base/a.yaml\ndata: {{batch_size: 2}}\n{isps}"))
    assert (config.data.root, config.data.limit, config.data.batch_size) == (tmp_path / "base" / "photos", 8, 2)
    assert {name: isp.function for name, isp in config.isps.items()} == {"mine": f"{tmp_path / 'isp.py'}:develop"}


def test_an_override_replaces_a_mapping_and_reads_the_agents_spelling():
    words = {"data": "{batch_size: 2}", "attack.camera_specific": "False", "attack.steps": "None"}
    config = load_config("targeted_isp.yaml", [(key, parse_value(key, text)) for key, text in words.items()])
    assert (config.data.limit, config.attack.camera_specific, config.attack.steps) == (None, False, None)


def test_the_resolved_config_reads_back_the_same(tmp_path):
    config = load_config("paper/figure3.yaml", [("data.root", "photos"), ("name", "010"), ("wandb.name", "off")])
    assert load_config(written(tmp_path / "config.yaml", to_yaml(config))) == config


@pytest.mark.parametrize("name", ["table1a", "table1b", "table1b_per_isp", "figure3", "figure5"])
def test_the_paper_configs_hold_the_papers_settings(name):
    config = load_config(f"paper/{name}.yaml", [("data.root", "photos")])
    attack = config.attack
    assert (attack.method, attack.epsilon, attack.step_size, attack.steps) == (
        "alternating",
        2000 / 65535,
        50 / 65535,
        30,
    )
    assert (config.classifier.model, config.data.limit) == (Config().classifier.model, 1000)
    assert config.classifier.model.startswith("resnet101") and config.sensor.shot_noise and config.sensor.size[0] > 224


@pytest.mark.parametrize("name", ["007", "2024", "2024-01-05", "2024-13-45", "2024_01", "~nobody-here"])
def test_a_name_that_looks_like_something_else_stays_a_name(tmp_path, name):
    config = load_config(
        written(tmp_path / "a.yaml", f"data: {{root: {name}, limit: 010}}"), [("name", parse_value("name", name))]
    )
    assert (config.data.root, config.name, config.data.limit) == (tmp_path / name, name, 10)


@pytest.mark.parametrize("key", ["classifier.checkpoint", "data.root", "output_dir", "attack.victims"])
def test_an_unset_shell_variable_never_means_the_default(key):
    with pytest.raises(InputError, match=f"--{key} has no value"):
        parse_value(key, "")


@pytest.mark.parametrize("config", ["targeted_isp.yaml", "targeted_optics.yaml", "zoom_camera.yaml"])
def test_a_runs_identity_does_not_depend_on_the_number_of_threads(tiny, config):
    words = (word[2:].partition("=") for word in tiny)
    loaded = load_config(config, [(key, parse_value(key, text)) for key, _, text in words])
    identities, threads = [], torch.get_num_threads()
    for count in (1, 3):
        torch.set_num_threads(count)
        identities.append(kind_of(loaded).plan(loaded).identity)
    torch.set_num_threads(threads)
    assert identities[0] == identities[1]
