"""The error that stands for a user's mistake, and help in wording it."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Bad input. The message names the key or file; the command prints it and exits with status 2."""


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the nearest choice, or nothing if none is near."""
    nearest = difflib.get_close_matches(wrong, list(choices), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def describe(error: BaseException) -> str:
    """Return another library's error as one short line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
