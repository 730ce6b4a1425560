"""The records of a zoom run."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from camprobe.camera import Cost
from camprobe.cases import example_path
from camprobe.files import read_json, write_atomic, write_json
from camprobe.photos import encode_png, read_photo
from camprobe.store import Records
from camprobe.zoom.attack import ZoomAttempt
from camprobe.zoom.judge import ZoomRow, clean_view_path
from camprobe.zoom.selection import Seen, ZoomSelection
from camprobe.zoom.trace import Look, Trace


@dataclass(frozen=True)
class ZoomStore(Records):
    """An image that its model misclassifies when clean may have an attempt, for the analysis, but no verdict."""

    row_type: ClassVar[type[ZoomRow]] = ZoomRow

    def save_selection(self, selection: ZoomSelection, victims: list[str]) -> None:
        write_json(
            self.manifest, {"attacked": [item.image for item in selection.attacked(*victims)], **asdict(selection)}
        )

    def selection(self) -> ZoomSelection | None:
        if not self.manifest.exists():
            return None
        content = read_json(self.manifest)
        return ZoomSelection([Seen(**item) for item in content["seen"]], content["limit"])

    def save_attempt(self, image: str, victim: str, attempt: ZoomAttempt) -> None:
        write_atomic(self.folder / clean_view_path(image, victim), encode_png(attempt.clean_example))
        write_atomic(self.folder / example_path(image, victim, ".png"), encode_png(attempt.example))
        record = {"setting": attempt.setting, "trace": asdict(attempt.trace), "cost": asdict(attempt.cost)}
        write_json(self.case_record(image, victim, "attack"), record)

    def attempt(self, image: str, victim: str) -> ZoomAttempt:
        record = read_json(self.case_record(image, victim, "attack"))
        paths = example_path(image, victim, ".png"), clean_view_path(image, victim)
        example, clean = (read_photo(self.folder / path) for path in paths)
        return ZoomAttempt(record["setting"], example, clean, _trace(record), Cost(**record["cost"]))

    def save_survey(self, image: str, victim: str, trace: Trace) -> None:
        write_json(self.case_record(image, victim, "attack"), {"trace": asdict(trace)})

    def traces(self, selection: ZoomSelection, victim: str) -> dict[str, Trace]:
        """Return every recorded trace of one model, by image, those of left-out images included."""
        paths = {item.image: self.case_record(item.image, victim, "attack") for item in selection.own(victim)}
        return {image: _trace(read_json(path)) for image, path in paths.items() if path.exists()}


def _trace(record: dict[str, Any]) -> Trace:
    trace = record["trace"]
    return Trace(trace["label"], Look(**trace["clean"]), tuple(Look(**look) for look in trace["tried"]))
