import pytest

from benchmarks.rounds import Lap, alternate, ratios


def test_sides_take_turns_and_are_compared_per_success():
    calls = []

    def side(name, laps):
        return lambda turn: calls.append(name) or laps[turn]

    sides = {"ours": side("ours", [Lap(1, 2, 2), Lap(3, 2, 2)]), "peer": side("peer", [Lap(4, 2, 2), Lap(5, 1, 2)])}
    table = ratios("", alternate(sides, 2), "")
    assert calls == ["ours", "peer", "peer", "ours"]
    assert table.rows == [["ours", "4/4", "1", ""], ["peer", "3/4", "3", "3.00× (3.33 to 4.00)"]]


@pytest.mark.slow
def test_the_benchmarks_run_and_every_peer_can_succeed(real_photos, monkeypatch, capsys):
    pytest.importorskip("benchmarks.libraries", reason="needs the peers, which `make test-slow` installs")
    from benchmarks.__main__ import main

    own = [real_photos / "eval", real_photos / "train", "peers", "step", "--rounds=1", "--batch-size=1", "--device=cpu"]
    monkeypatch.setattr("sys.argv", ["benchmarks", *map(str, own)])
    main()
    sides = [line for line in capsys.readouterr().out.splitlines() if " model  " in line]
    assert len(sides) == 12 and not any(" 0/2 " in line for line in sides)
