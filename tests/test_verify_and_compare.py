import csv
import json
import shutil

import pytest
from helpers import TWO_KNOWN, rows, snapshot, summary

from experiments.run import main


def rewrite(folder, table):
    with (folder / "results.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(table)


def complaint(folder, capsys):
    capsys.readouterr()
    assert main(["--verify", str(folder)]) == 1
    return capsys.readouterr().out


def test_a_moved_run_verifies_without_its_data_and_is_left_alone(finished, tmp_path):
    before = snapshot(finished)
    assert (
        main(["--verify", str(finished), f"--data.root={tmp_path / 'gone'}", f"--cache_dir={tmp_path / 'gone'}"]) == 0
    )
    assert snapshot(finished) == before


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("prediction", "9"),
        ("confidence", "nan"),
        ("clean_confidence", "0.1"),
        ("target", "9"),
        ("linf", "0"),
        ("example", "../x"),
    ],
)
def test_an_edited_row_is_named(finished, capsys, column, value):
    table = rows(finished)
    table[5][column] = value
    rewrite(finished, table)
    difference, _ = complaint(finished, capsys).splitlines()
    assert f"line 7 (image {table[5]['image']!r}" in difference and f"{column} is {value}" in difference


@pytest.mark.parametrize("change", [lambda table: table[1:], lambda table: [table[0], *table]], ids=["lost", "doubled"])
def test_a_lost_or_doubled_row_is_named(finished, capsys, change):
    table = rows(finished)
    rewrite(finished, change(table))
    assert f"rows for image {table[0]['image']!r}" in complaint(finished, capsys)


@pytest.mark.parametrize("replacement", ["another image", "another victim", "the clean frame", "garbage", "nothing"])
def test_a_swapped_example_is_named(finished, capsys, replacement):
    table = rows(finished)
    path = finished / table[0]["example"]
    sources = {
        "another image": table[4]["example"],
        "another victim": table[12]["example"],
        "the clean frame": table[0]["clean_example"],
        "garbage": "summary.json",
    }
    path.unlink()
    if replacement in sources:
        shutil.copy(finished / sources[replacement], path)
    output = complaint(finished, capsys)
    assert f"line 2 (image {table[0]['image']!r}, victim 'libraw'" in output and table[4]["image"] not in output


def test_an_unfinished_run_in_a_sweep_does_not_hide_the_others(finished, capsys):
    (shutil.copytree(finished, finished.parent / "cut") / "summary.json").unlink()
    assert main(["--verify", str(finished.parent)]) == 0
    output = capsys.readouterr()
    assert "cut has not finished" in output.err and "all 12 cases agree" in output.out


def test_an_edited_summary_is_named(finished, capsys):
    stated = summary(finished)
    stated["victims"]["opencv"]["success_rate"]["hits"] += 1
    (finished / "summary.json").write_text(json.dumps(stated))
    assert "victims.opencv.success_rate.hits" in complaint(finished, capsys)


def test_a_comparison_pairs_the_shared_cases(run, tmp_path, capsys):
    weak, strong, other = (tmp_path / name for name in ("weak", "strong", "other"))
    plain = TWO_KNOWN, "--attack.camera_specific=false", "--attack.victims=demosaic"
    run(*plain, f"--output_dir={weak}", "--attack.epsilon=1/65535", "--data.limit=5")
    run(*plain, f"--output_dir={strong}", "--attack.steps=20", "--data.limit=3")
    assert main(["--compare", str(weak), str(strong), f"--output_dir={tmp_path}"]) == 0
    _, first, second = csv.reader((tmp_path / "tables" / "comparison.csv").read_text().splitlines())
    assert first[:5] == ["demosaic", "weak", "3 of 5", "0.0% [0.0, 56.1]", "baseline"]
    assert second[:5] == ["demosaic", "strong", "3 of 3", "100.0% [43.9, 100.0]", "up 100.0 [+20.6, +100.0]"]
    assert float(second[-2]) == pytest.approx(
        summary(strong)["victims"]["demosaic"]["cost"]["isp_queries"] / 3, abs=0.05
    )
    assert "differs between the runs: epsilon." in capsys.readouterr().out
    run(TWO_KNOWN, f"--output_dir={other}", "--attack.victims=bilateral")
    for folders, cause in [
        ((weak, other), "share no case, since no victim"),
        ((weak,), "two runs"),
        ((weak, weak / "tables"), "not a camprobe run"),
    ]:
        assert main(["--compare", *map(str, folders)]) == 2 and cause in capsys.readouterr().err
