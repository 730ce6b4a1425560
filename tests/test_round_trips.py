"""ISPs that only a lab can run."""

import json
import re
import runpy
import shutil

import pytest
import torch
from helpers import ISPS, ROOT, rows, summary
from synthetic import picture

from camprobe.frames import Frames
from camprobe.isps.round_trip import RoundTripIsp
from camprobe.photos import to_photo
from camprobe.raw.dng import read_dng
from camprobe.raw.sensor import Sensor
from camprobe.waiting import Waiting
from experiments.run import main

CONFIG = ROOT / "examples" / "round_trip.yaml"
CLEAN = [Sensor((64, 64)).expose(to_photo(picture(index, index))) for index in range(2)]


def perturbed(seed):
    noise = torch.rand(1, 1, 64, 64, generator=torch.Generator().manual_seed(seed))
    return CLEAN[0].with_signal(CLEAN[0].signal + 0.01 * (noise - 0.5)).rounded()


def send(folder, *frames, change=lambda photo: photo):
    """Ask for the frames, and develop what went out. Return where each one's picture lies."""
    found = []
    for frame in frames:
        with pytest.raises(Waiting):
            RoundTripIsp("board", folder).run(frame)
    for path in sorted(folder.glob("to_develop/*")):
        change(to_photo(ISPS["libraw"].run(read_dng(path))[0])).save(folder / "returned" / f"{path.name.upper()}.TIF")
    for frame in frames:
        own = (path for path in sorted(folder.glob("to_develop/*")) if torch.equal(read_dng(path).signal, frame.signal))
        found.append(folder / "returned" / f"{next(own).name.upper()}.TIF")
    return found


def test_a_returned_picture_is_kept_and_its_crop_is_found(tmp_path):
    send(tmp_path, *CLEAN, change=lambda photo: photo.crop((2, 4, 60, 64)))
    isp, frames = RoundTripIsp("board", tmp_path), Frames.stack(CLEAN)
    expected = ISPS["libraw"].run(frames)[..., 4:, 2:60]
    assert torch.allclose(isp.run(frames), expected) and isp.view.crop == (4, 2, 0, 4) and isp.known["repeats"]
    assert isp.instruction() is None and not list(tmp_path.glob("to_develop/*"))
    assert torch.allclose(RoundTripIsp("board", tmp_path, live=False).run(frames), expected)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("swapped", "is swapped|is stale"),
        ("stale", "is stale"),
        ("scene", "another scene"),
        ("small", "32×32 pixels"),
        ("cut", "truncated"),
    ],
)
def test_a_wrong_returned_picture_is_noticed_and_can_be_replaced(tmp_path, fault, words):
    send(tmp_path, *CLEAN)
    RoundTripIsp("board", tmp_path).run(Frames.stack(CLEAN))
    frames = [perturbed(1), perturbed(2)]
    first, second = send(tmp_path, *frames)
    if fault in ("stale", "scene", "small"):
        earlier = to_photo(ISPS["libraw"].run(CLEAN[fault == "scene"])[0])
        (earlier.resize((32, 32)) if fault == "small" else earlier).save(first)
    else:
        first.write_bytes(second.read_bytes() if fault == "swapped" else first.read_bytes()[:99])
    isp = RoundTripIsp("board", tmp_path)
    with pytest.raises(Waiting):
        isp.run(Frames.stack(frames))
    assert re.search(words, isp.instruction()) and len(list(tmp_path.glob("to_develop/*"))) == 1
    to_photo(ISPS["libraw"].run(frames[0])[0]).save(first)
    assert RoundTripIsp("board", tmp_path).run(Frames.stack(frames)).shape == (2, 3, 64, 64)


@pytest.fixture
def play_lab(out, monkeypatch):
    monkeypatch.setattr("sys.argv", ["play_lab.py", str(out)])
    return lambda: runpy.run_path(str(ROOT / "examples" / "play_lab.py"))


def test_a_run_waits_names_what_is_missing_and_ends_as_direct_calls_would(
    arguments, run, out, play_lab, capsys, tmp_path
):
    command = arguments("--attack.steps=10", "--attack.few_looks.looks=2", config=CONFIG)
    assert main(command) == 1 and str(out / "lab" / "opencv" / "to_develop") in capsys.readouterr().err
    play_lab()
    lost = out / "lab/libraw/returned" / f"{json.loads((out / 'lab/libraw/known.json').read_text())['first']}.png"
    shutil.move(lost, lost.with_stem("holiday"))
    assert main(command) == 1
    said = capsys.readouterr().err
    assert f"1 of them are missing from the last trip, such as {lost.stem}" in said and "such as holiday.png" in said
    assert not (out / "summary.json").exists() and not (out / "results.csv").exists()
    for _ in range(3):
        play_lab()
        if main(command) == 0:
            break
    stated = summary(out)
    assert not list(out.glob("lab/*/to_develop/*"))
    assert 3 <= stated["round_trips"] <= 4 and (out / "figures" / "round_trips.png").exists()
    assert all(
        own[-1] == stated["victims"][name]["targeted_success_rate"] for name, own in stated["success_by_look"].items()
    )
    assert main(["--verify", str(out)]) == 0

    direct = tmp_path / "direct"
    assert main([*command, f"--output_dir={direct}", "--isps={libraw: {type: libraw}, opencv: {type: opencv}}"]) == 0
    assert [row["prediction"] for row in rows(direct)] == [row["prediction"] for row in rows(out)]


def test_one_message_names_every_swapped_picture(arguments, refusal, out, play_lab):
    assert main(arguments(config=CONFIG)) == 1
    play_lab()
    for folder in out.glob("lab/*/returned"):
        paths = sorted(folder.iterdir())[:-1]
        for path, content in zip(paths, [path.read_bytes() for path in paths[1:] + paths[:1]], strict=True):
            path.write_bytes(content)
    assert refusal(config=CONFIG).count("shows another scene") > 4


def test_local_proxies_and_the_papers_attack_need_three_trips(arguments, out, play_lab):
    command = arguments("--attack.method=alternating", "--proxy.kind=local", "--attack.victims=libraw", config=CONFIG)
    for _ in range(3):
        assert main(command) == 1
        play_lab()
    assert main(command) == 0 and summary(out)["round_trips"] == 3


def test_the_anchored_attack_is_refused_with_the_way_out(refusal):
    assert "Use few_looks" in refusal("--attack.method=anchored", config=CONFIG)
