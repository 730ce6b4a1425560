"""What a person reads in the terminal. Notices and progress go to stderr, results to stdout."""

from pytorch_lightning.utilities import rank_zero_only
from rich.console import Console

console = Console(stderr=True, highlight=False)


@rank_zero_only
def say(notice: str) -> None:
    console.print(notice, markup=False, emoji=False, soft_wrap=True)
