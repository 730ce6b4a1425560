import errno
import os
import random
import signal
import time

import pytest
from helpers import TWO_KNOWN, cases, finish, rows, snapshot, start, summary

from experiments.run import main

CHAIN = "--isps={libraw: {type: libraw}, demosaic: {type: demosaic}}", "--data.batch_size=1"


@pytest.mark.parametrize("writes", [0, 3, 9, 30, 36, 44, 50, 55, 59, 66])
def test_a_full_disk_at_any_write_loses_nothing(arguments, out, tmp_path, monkeypatch, capsys, undisturbed, writes):
    command = arguments(
        *CHAIN, f"--cache_dir={tmp_path / 'cache'}", "--classifier.finetune=shared", config="local_proxy.yaml"
    )
    remaining = iter(range(writes))

    def filling(descriptor):
        if next(remaining, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("camprobe.files.os.fsync", filling)
        assert main(command) == 1
    assert "No space left" in capsys.readouterr().err and not (out / "summary.json").exists()
    done = snapshot(out, "*.judge.json")
    assert main(command) == 0
    assert rows(out) == undisturbed and done.items() <= snapshot(out).items()


@pytest.fixture(scope="module")
def undisturbed(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    assert (
        main(["--config", "local_proxy.yaml", *tiny, *CHAIN, "--classifier.finetune=shared", f"--output_dir={folder}"])
        == 0
    )
    return rows(folder)


def test_a_finished_run_is_replayed_and_not_repeated(run):
    out = run(TWO_KNOWN)
    before = snapshot(out / "examples"), rows(out), summary(out)
    run(TWO_KNOWN, "--data.batch_size=1")
    assert (snapshot(out / "examples"), rows(out), summary(out)) == before


@pytest.mark.slow
def test_twenty_kills_across_all_stages_end_as_an_undisturbed_run(arguments, out, tmp_path):
    sizes = (
        "--data.limit=8",
        "--proxy.steps=60",
        "--classifier.training.steps=20",
        "--proxy.local.steps_per_image=8",
        "--attack.steps=12",
    )
    command = arguments(*CHAIN, *sizes, "--classifier.finetune=shared", config="local_proxy.yaml")
    calm = tmp_path / "calm"
    finish(start([*command, f"--output_dir={calm}", f"--cache_dir={tmp_path / 'calm-cache'}"]))
    command.append(f"--cache_dir={tmp_path / 'cache'}")

    # Each kill waits for a sign of its stage, then for a random time.
    signs = [("cache/proxy-*.work/*", 1)] * 2 + [("cache/proxy-*.work/*", 4), ("cache/proxy-*.pt", 1)]
    signs += [("cache/classifier-*.work/*", count) for count in (3, 20, 20)]
    signs += [("out/classifiers/*.pt", 1), ("out/records/clean/*.json", 2)]
    signs += [("cache/local-proxy-*.work/*", count) for count in (2, 10, 24)]
    signs += [("out/records/*/*.attack.json", count) for count in (2, 4, 6, 8, 10, 12)]
    signs += [("out/records/*/*.judge.json", 16), ("out/results.csv", 1)]
    assert len(signs) == 20
    chance, finished = random.Random(0), {}
    for pattern, count in signs:
        number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        process = start(command)
        next(line for line in process.stdout if line.startswith("Run folder"))
        while len(list(tmp_path.glob(pattern))) < count and process.poll() is None:
            time.sleep(0.002)
        time.sleep(chance.uniform(0, 0.03))
        os.killpg(process.pid, number)
        finish(process, -number if number == signal.SIGKILL else 128 + number)
        examples = snapshot(out / "examples", "*.dng")
        assert finished.items() <= examples.items()
        records = {(path.parent.name, path.name.split(".")[0]) for path in out.glob("records/*/*.attack.json")}
        finished = {path: state for path, state in examples.items() if (path.parent.name, path.stem) in records}
    finish(start(command))
    assert len(finished) == 16 and finished.items() <= snapshot(out / "examples").items()
    assert cases(out) == cases(calm) and rows(out) == rows(calm)
    assert not list(out.rglob("*.partial"))
    finish(start(["--verify", str(out)]))


@pytest.mark.slow
def test_runs_that_start_together_share_a_folder_and_train_once(arguments, out, tmp_path):
    command = arguments(*CHAIN, "--proxy.steps=150", f"--cache_dir={tmp_path / 'cache'}")
    other = [*command, "--attack.epsilon=0.01", f"--output_dir={tmp_path / 'other'}"]
    outputs = [finish(process) for process in [start(command), start(command), start(other)]]
    assert sum("Training the proxy" in output for output in outputs) == 1
    assert sum("Waiting for another process" in output for output in outputs) >= 1
    assert len(cases(out)) == len(set(cases(out))) == 2 * 2 * 2
    assert main(["--verify", str(out)]) == 0
