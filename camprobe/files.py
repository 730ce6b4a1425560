"""Files that appear whole or not at all, and stored data that carries a format version."""

import json
import os
import re
import uuid
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from camprobe.errors import InputError, describe
from camprobe.hashing import digest

FORMAT = 1
PARTIAL_SUFFIX = ".partial"
# Folders of our own that stand beside those with users' names, and what Windows reserves.
_TAKEN = {"clean", "figures", "tables", "wandb", "shared", "aux", "con", "nul", "prn"} | {
    f"{port}{number}" for port in ("com", "lpt") for number in range(10)
}


def write_atomic(path: Path, content: bytes | str) -> None:
    """Write `content` so that a kill, a power cut or a full disk leaves the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomic(path, json.dumps({"format": FORMAT, **content}, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """Read what `write_json` wrote, without its format number."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({describe(error)}).") from error
    check_format(content, path)
    del content["format"]
    return content


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    write_atomic(path, safetensors.torch.save(tensors, {"format": str(FORMAT)}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} cannot be read ({describe(error)}).") from error


def check_format(content: object, path: Path) -> None:
    found = content.get("format") if isinstance(content, dict) else None
    if not isinstance(found, int):
        raise InputError(f"{path} was not written by camprobe: it has no format number.")
    if found > FORMAT:
        raise InputError(f"{path} has format {found}; this camprobe reads format {FORMAT}. Upgrade camprobe.")


def safe_name(text: str) -> str:
    """Return a file name for any text. Different texts differ even where letter case is ignored."""
    if re.fullmatch(r"[a-z0-9_]{1,48}", text) and text not in _TAKEN:
        return text
    plain = re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[-48:].lstrip("-")
    return f"{plain or 'name'}-{digest(text)[:10]}"
