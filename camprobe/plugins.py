"""Functions from the user's own files."""

import importlib.util
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from camprobe.errors import InputError, describe, suggestion


def split_reference(reference: str) -> tuple[Path, str]:
    """Split "path/to/file.py:function" into its file and its name."""
    file, _, name = reference.rpartition(":")
    if not file.lower().endswith(".py") or not name.isidentifier():
        raise InputError(f"{reference!r} is not of the form 'path/to/file.py:function'.")
    return Path(file), name


def load_function(reference: str) -> Callable[..., Any]:
    """Run the file of a "file.py:function" reference and return that function."""
    path, name = split_reference(reference)
    spec = importlib.util.spec_from_file_location(f"camprobe_user_{zlib.crc32(bytes(path))}", path)
    if spec is None or not path.is_file():
        raise InputError(f"{path} does not exist (from {reference!r}).")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # From source: cached bytecode misses an edit that keeps the file's size within one second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        hint = " For a file beside it, put that folder on PYTHONPATH." if isinstance(error, ModuleNotFoundError) else ""
        raise InputError(f"{path} failed while loading ({describe(error)}).{hint}") from error
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise InputError(f"{path} has no function {name!r}.{suggestion(name, functions)}")
    return functions[name]
