"""`report.html`: one page that needs no other file and makes no request."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from callbacks.description import Description
from callbacks.gallery import MOST_PICTURED
from callbacks.tables import Table
from camprobe.files import write_atomic
from camprobe.imagenet import class_name
from camprobe.rates import Rates


def finding(rates: Rates) -> str:
    """Say in one sentence what the run found."""
    success, targeted, transfer = rates.success_rate, rates.targeted_success_rate, rates.transfer_rate
    fooled = f"The attack made its victim give the target class in {success.hits} of {success.total} cases"
    if not transfer.total:
        return f"{fooled}."
    return (
        f"{fooled}, and in {targeted.hits} of {targeted.total} it also left every other camera unaffected; "
        f"the other cameras misclassified {transfer.hits} of the {transfer.total} examples that they saw."
    )


def write_report(
    path: Path,
    description: Description,
    rates: Rates,
    summary: Mapping[str, Any],
    gallery: Mapping[str, Any],
    published: Table | None,
) -> None:
    assets = files("callbacks") / "page"
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        (assets / "report.html").read_text("utf-8")
    )
    page = template.render(
        style=(assets / "report.css").read_text("utf-8"),
        script=(assets / "report.js").read_text("utf-8"),
        description=description,
        finding=finding(rates),
        rates=rates,
        summary=summary,
        gallery=gallery,
        published=published,
        most_pictured=MOST_PICTURED,
        name_of=lambda index: class_name(index, description.classes),
    )
    write_atomic(path, page)
