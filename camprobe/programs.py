"""Run one of the user's programs, with no shell and with a time limit."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress

from camprobe.errors import InputError, describe


def run_program(argv: Sequence[str], timeout: float, variables: Mapping[str, str] | None = None) -> str:
    """Return the end of what it printed. A failure is an `InputError` that quotes that."""
    # A file, since a helper that the program leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as log:
        try:
            environment = {**os.environ, **(variables or {})}
            process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, process_group=0
            )
        except OSError as error:
            raise InputError(f"the program {argv[0]!r} is missing or cannot be run ({describe(error)}).") from error
        try:
            status = process.wait(timeout)
            problem = f"exited with status {status}" if status else None
        except subprocess.TimeoutExpired:
            problem = f"timed out after {timeout:g} s"
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # a wrapper script's children too
                process.wait()
        log.seek(max(log.seek(0, os.SEEK_END) - 400, 0))
        said = log.read().decode(errors="replace")
    if problem:
        raise InputError(f"the program {argv[0]!r} {problem}.{quoted(said)}")
    return said


def quoted(said: str) -> str:
    words = " ".join("".join(letter if letter.isprintable() else " " for letter in said).split())
    return f" It said: {words}" if words else ""
