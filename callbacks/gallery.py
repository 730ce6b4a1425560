"""The cases of a run as the report shows them: every one in words, and a fair sample with pictures."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, repeat, zip_longest
from typing import Any

from PIL import Image
from torch import Tensor

from camprobe.cases import Row, Verdict, unaffected
from camprobe.classes import Classes
from camprobe.photos import to_photo

MOST_PICTURED = 48  # cases; each adds about 100 kB to the page


def gallery(
    verdicts: Iterable[Verdict],
    classes: Classes,
    pictures: Callable[[list[Verdict]], Iterable[list[tuple[Tensor, Tensor]]]],
    setting: Callable[[Any], str] | None = None,
) -> dict[str, Any]:
    """Return JSON-plain cases, the pictured ones first. Pictures go to every victim and outcome in turn.

    `pictures` gives, for each verdict, the attacked and the clean picture of its first rows.
    `setting` names what the
    attack did to a row that has no target.
    """
    groups = defaultdict(list)
    for verdict in (whole.captures[0] for whole in verdicts):
        groups[verdict.victim_row.victim, verdict.outcome].append(verdict)
    cases: list[dict[str, Any]] = []
    previews: dict[str, int] = {}

    def view(row: Row) -> list[object]:
        changed = not unaffected(row) if row.spares else row.prediction != row.label
        confidences = round(row.prediction_confidence, 3), round(row.clean_confidence, 3)
        return [row.camera, classes.name(row.prediction), *confidences, changed]

    ordered = [verdict for turn in zip_longest(*groups.values()) for verdict in turn if verdict]
    for verdict, pairs in zip(ordered, chain(pictures(ordered[:MOST_PICTURED]), repeat([])), strict=False):
        victim_row = verdict.victim_row
        aim = (
            f"at {setting(victim_row)}"
            if setting
            else "→ any other class"
            if victim_row.target is None
            else f"→ {classes.name(victim_row.target)}"
        )
        cases.append(
            {
                "image": victim_row.image,
                "victim": victim_row.victim,
                "outcome": verdict.outcome,
                "status": victim_row.status,
                "label": classes.name(victim_row.label),
                "aim": aim,
                "example": victim_row.example,
                "views": list(map(view, verdict.rows)),
                "pictures": [
                    [previews.setdefault(embedded(to_photo(rgb)), len(previews)) for rgb in pair] for pair in pairs
                ],
            }
        )
    return {"cases": cases, "previews": list(previews)}


def embedded(picture: Image.Image, quality: int = 85) -> str:
    content = io.BytesIO()
    picture.convert("RGB").save(content, "JPEG", quality=quality, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
