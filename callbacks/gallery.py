"""The cases of a run as the report shows them: every one in words, and a fair sample with pictures."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from torch import Tensor

from camprobe.camera import Camera
from camprobe.cases import unaffected
from camprobe.imagenet import class_name
from camprobe.photos import to_photo
from camprobe.raw.frame import Raw
from camprobe.store import RunStore

MOST_PICTURED = 48  # cases; each adds about 100 kB to the page


def develop(camera: Camera, example: Raw) -> Tensor:
    """Return the real camera's picture of one frame at the classifier's input size: 3×H×W on the CPU."""
    return camera.classifier.resize(camera.capture(example.to(camera.classifier.mean.device)))[0].cpu()


def gallery(store: RunStore, cameras: Sequence[Camera], victims: Sequence[str]) -> dict[str, Any]:
    """Return JSON-plain cases, the pictured ones first. Pictures go to every victim and outcome in turn."""
    classes = cameras[0].classifier.classes
    groups = defaultdict(list)
    for verdict in chain.from_iterable(map(store.verdicts, victims)):
        own = verdict.victim_row
        groups[own.victim, verdict.outcome].append(
            {
                "image": own.image,
                "victim": own.victim,
                "outcome": verdict.outcome,
                "status": own.status,
                "label": class_name(own.label, classes),
                "target": class_name(own.target, classes),
                "example": own.example,
                "views": [
                    [
                        class_name(row.prediction, classes),
                        round(row.prediction_confidence, 3),
                        round(row.clean_confidence, 3),
                        not unaffected(row),
                    ]
                    for row in verdict.rows
                ],
            }
        )
    cases: list[dict[str, Any]] = [case for turn in zip_longest(*groups.values()) for case in turn if case]
    clean = {}
    for case in islice(cases, MOST_PICTURED):
        image, example = case["image"], store.attempt(case["image"], case["victim"]).example
        case["pictures"] = [_preview(develop(camera, example)) for camera in cameras]
        if image not in clean:
            pictures = store.subject(image).pictures
            clean[image] = [_preview(pictures[camera.name] / 255) for camera in cameras]
    return {"cameras": [camera.name for camera in cameras], "cases": cases, "clean": list(clean.items())}


def _preview(rgb: Tensor) -> str:
    content = io.BytesIO()
    to_photo(rgb).save(content, "JPEG", quality=85, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
