"""The photos in a folder, and how a table's cells name them."""

import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from camprobe.errors import InputError, suggestion
from camprobe.photos import SUFFIXES
from camprobe.store import MARKER


class PhotoFolder:
    """`names` are the photos' paths relative to `root`, sorted."""

    def __init__(self, root: Path, suffixes: frozenset[str] = SUFFIXES) -> None:
        if not root.is_dir():
            raise InputError(f"The folder {root} does not exist." if not root.exists() else f"{root} is not a folder.")
        self.root = root
        self.names = _list_photos(root, suffixes)
        if not self.names:
            dumps = " For headerless dumps, set data.raw." if suffixes != SUFFIXES else ""
            raise InputError(f"The folder {root} holds no photos ({', '.join(sorted(suffixes))}).{dumps}")
        if garbled := [name for name in self.names if name != name.encode(errors="replace").decode()]:
            raise InputError(
                f"The name of {garbled[0]!a} in {root} is not UTF-8, so no table could hold it. Rename it."
            )

    def find(self, cell: str, where: str) -> str:
        """Return the photo that a cell names, in any letter case, and with or without its suffix."""
        found = self._spellings[_loose(cell)]
        if len(found) != 1 and cell not in found:
            problem = f"could be {' or '.join(found)}." if found else f"is not a photo in {self.root}."
            raise InputError(f"{where}: {cell!r} {problem}{suggestion(cell, self.names[:5000])}")
        return found[0] if len(found) == 1 else cell

    @cached_property
    def _spellings(self) -> defaultdict[str, list[str]]:
        spellings = defaultdict(list)
        for name in self.names:
            for key in {_loose(name), _loose(name.rpartition(".")[0]), _loose(str(self.root.absolute() / name))}:
                spellings[key].append(name)
        return spellings


def _list_photos(root: Path, suffixes: frozenset[str]) -> list[str]:
    """Hidden files, archive leftovers and camprobe's own run folders are not data, nor is a RAW file's JPEG twin."""
    names = []
    for folder, folders, files in os.walk(root, followlinks=True):
        here = Path(folder)
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and not (here / name / MARKER).exists()
            and not here.resolve().is_relative_to((here / name).resolve())
        ]
        found = [name for name in files if not name.startswith(".") and Path(name).suffix.lower() in suffixes]
        raws = {Path(name).stem for name in found if Path(name).suffix.lower() not in SUFFIXES}
        photos = (name for name in found if Path(name).stem not in raws or Path(name).suffix.lower() not in SUFFIXES)
        names += [(here / name).relative_to(root).as_posix() for name in photos]
    return sorted(names)


def _loose(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()
