"""What only a process of its own shows."""

import pytest
from helpers import TWO_KNOWN, finish, start

pytestmark = pytest.mark.slow


def test_nothing_is_printed_after_the_result_or_the_error(arguments, out, tmp_path):
    assert finish(start(arguments(TWO_KNOWN))).splitlines()[-1] == f"Report: {out / 'report.html'}"
    assert finish(start(["--verify", str(tmp_path / "absent")]), 2).splitlines()[-1].startswith("camprobe: ")


def test_a_crash_keeps_its_traceback(arguments, tmp_path):
    (tmp_path / "attack.py").write_text("def attack(problem):\n    raise BaseException('the cause')\n")
    output = finish(start(arguments(TWO_KNOWN, f"--attack.method={tmp_path / 'attack.py'}:attack")), 1)
    assert "Traceback" in output and output.splitlines()[-1] == "BaseException: the cause"
