"""The command line. It imports nothing heavy until the arguments and the config are known to be good."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from camprobe.errors import InputError
from camprobe.waiting import Waiting
from experiments.heap import importing
from experiments.interrupts import Interrupted, raising_on_signals

_EPILOG = """\
Any config key can be overridden, with a YAML value:
  camprobe --config targeted_isp.yaml --data.root=photos --attack.epsilon=500/65535

The same command again resumes a run. Exit status: 0 done, 2 bad input, 130 or 143 interrupted, 1 otherwise.

shipped configs:
"""


def _parser() -> argparse.ArgumentParser:
    shipped = Path(__file__).parent / "configs"
    names = sorted(path.relative_to(shipped).as_posix() for path in shipped.rglob("*.yaml"))
    parser = argparse.ArgumentParser(
        prog="camprobe",
        usage="%(prog)s --config FILE [--sweep FILE | --preview FILE] [--dotted.key=value ...]\n"
        "       %(prog)s --verify DIR | --compare DIR ...",
        description="Test a whole camera (lens, sensor, ISP, classifier) against adversarial inputs.",
        epilog=_EPILOG + "\n".join(f"  {name}" for name in names),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--config", metavar="FILE", help="run a config, by path or shipped name")
    action.add_argument("--verify", metavar="DIR", type=Path, help="score a run's saved examples again")
    action.add_argument("--compare", metavar="DIR", type=Path, nargs="+", help="compare runs on shared cases")
    parser.add_argument("--sweep", metavar="FILE", help="run a W&B grid or random sweep file with no account")
    parser.add_argument("--preview", metavar="FILE", type=Path, help="show how the config reads a RAW file or photo")
    parser.add_argument("--version", action="version", version=version("camprobe"))
    return parser


def _split_overrides(words: Sequence[str]) -> list[tuple[str, str]]:
    """Read `--key=value` and `--key value`."""
    pairs = []
    remaining = iter(words)
    for word in remaining:
        key, equals, value = word.partition("=")
        if not equals:
            value = next(remaining, "--")
        if not key.startswith("--") or (not equals and value.startswith("--")):
            raise InputError(f"{word!r} is not an override of the form --dotted.key=value.")
        pairs.append((key.removeprefix("--"), value))
    return pairs


def _dispatch(arguments: argparse.Namespace, words: Sequence[str]) -> int:
    from experiments.config import load_config, parse_value

    overrides = [(key, parse_value(key, text)) for key, text in _split_overrides(words)]
    if arguments.sweep and not arguments.config:
        raise InputError("--sweep needs --config.")
    if arguments.preview:
        config = load_config(arguments.config or "targeted_isp.yaml", overrides)
        with importing():
            from experiments.preview import preview
        return preview(config, arguments.preview)
    if arguments.verify:
        with importing():
            from experiments.verify import verify
        return verify(arguments.verify, overrides)
    if arguments.compare:
        with importing():
            from experiments.compare import compare
        return compare(arguments.compare, overrides)
    if arguments.sweep:
        with importing():
            from experiments.sweep import sweep
        return sweep(arguments.config, overrides, arguments.sweep)
    config = load_config(arguments.config, overrides)
    if config.variants:
        with importing():
            from experiments.ablation import run_variants
        run_variants(config, overrides)
    else:
        with importing():
            from experiments.runner import run
        run(config)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, words = parser.parse_known_args(argv)
    if not (arguments.config or arguments.verify or arguments.compare or arguments.preview):
        parser.error("one of --config, --verify, --compare and --preview is required")
    try:
        with raising_on_signals():
            return _dispatch(arguments, words)
    except InputError as error:
        print(f"camprobe: {error}", file=sys.stderr)
        return 2
    except Waiting as waiting:
        print(f"camprobe: the run is waiting, and all that it has is kept. {waiting}", file=sys.stderr)
        return 1
    except Interrupted as interruption:
        print("camprobe: interrupted. The same command resumes the run.", file=sys.stderr)
        return 128 + interruption.number
    except OSError as error:
        print(f"camprobe: {error}. Once that is mended, the same command resumes the run.", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
