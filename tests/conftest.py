import os
import shutil
from pathlib import Path

import pytest
import synthetic
from hypothesis import settings

from experiments.run import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test reaches W&B's servers or reads the developer's key."""
    home = tmp_path_factory.mktemp("wandb")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("WANDB_", "SLURM_"))]:
            patch.delenv(name)
        for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_MODE", "disabled")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("WANDB_X_DISABLE_MACHINE_INFO", "true")
        yield


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return synthetic.save_photos(tmp_path_factory.mktemp("data") / "photos", 12)


@pytest.fixture(scope="session")
def training_photos(tmp_path_factory):
    return synthetic.save_photos(tmp_path_factory.mktemp("data") / "training", 40, first_seed=1000)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return synthetic.train_model(tmp_path_factory.mktemp("model") / "stripes.pt")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, photos, training_photos, checkpoint):
    """Overrides that shrink any config to seconds."""
    values = {
        "cache_dir": tmp_path_factory.mktemp("cache"),
        "trainer.accelerator": "cpu",
        "data.root": photos,
        "data.train_root": training_photos,
        "data.limit": 2,
        "sensor.size": synthetic.SIDE,
        "classifier.model": synthetic.MODEL,
        "classifier.checkpoint": checkpoint,
        "classifier.classes": synthetic.CLASSES,
        "classifier.training": "{images: 20, steps: 2, validations: 1, batch_size: 4}",
        "proxy.width": 4,
        "proxy.images": 4,
        "proxy.steps": 4,
        "proxy.local.copies": 1,
        "proxy.local.attack_steps": 1,
        "proxy.local.steps_per_image": 2,
        "attack.steps": 2,
    }
    return [f"--{key}={value}" for key, value in values.items()]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def arguments(tiny, out):
    return lambda *extra, config="targeted_isp.yaml": ["--config", str(config), *tiny, f"--output_dir={out}", *extra]


@pytest.fixture
def run(arguments, out):
    """Run the command in this process, and return the default output folder."""

    def call(*extra, **config):
        assert main(arguments(*extra, **config)) == 0
        return out

    return call


@pytest.fixture
def refusal(arguments, capsys):
    """Run a command that is bad input, and return its one message."""

    def call(*extra, **config):
        capsys.readouterr()
        assert main(arguments(*extra, **config)) == 2
        errors = capsys.readouterr().err
        assert "Traceback" not in errors
        (message,) = (line for line in errors.splitlines() if line.startswith("camprobe: "))
        return message

    return call


@pytest.fixture(scope="session")
def finished_once(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    assert (
        main(["--config", "targeted_isp.yaml", *tiny, f"--output_dir={folder}", "--data.limit=3", "--attack.steps=12"])
        == 0
    )
    return folder


@pytest.fixture
def finished(finished_once, tmp_path):
    """A copy of a run of three images on four victims."""
    return Path(shutil.copytree(finished_once, tmp_path / "finished"))


@pytest.fixture(scope="session")
def real_photos():
    if "CAMPROBE_TEST_DATA" not in os.environ:
        pytest.skip("CAMPROBE_TEST_DATA is not set")
    return Path(os.environ["CAMPROBE_TEST_DATA"], "photos")
