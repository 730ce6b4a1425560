"""`report.html`: one page that needs no other file and makes no request."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from callbacks.description import Description
from callbacks.gallery import MOST_PICTURED, embedded
from camprobe.files import write_atomic


def write_report(path: Path, template: str, description: Description, page: Mapping[str, Any]) -> None:
    """`template` is one of those in `page/` that extend `report.html`."""
    environment = Environment(loader=PackageLoader("callbacks", "page"), autoescape=True, undefined=StrictUndefined)
    text = environment.get_template(template).render(
        page,
        description=description,
        most_pictured=MOST_PICTURED,
        name_of=lambda index: description.classes.name(index),
        embedded=_embedded,
    )
    write_atomic(path, text)


def _embedded(figure: Path) -> str:
    with Image.open(figure) as image:
        return embedded(image, quality=90)
