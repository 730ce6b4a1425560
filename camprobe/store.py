"""The records in a run folder. Each is written after the files that it refers to, so it vouches for them."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor

from camprobe.camera import Cost
from camprobe.cases import Attempt, Bound, Row, Subject, Verdict, clean_path, example_path
from camprobe.files import read_json, read_tensors, safe_name, write_atomic, write_json, write_tensors
from camprobe.frames import Frames
from camprobe.optics.display import Pictures
from camprobe.photos import encode_png, to_photo
from camprobe.raw.dng import encode_dng, read_dng
from camprobe.raw.frame import Raw
from camprobe.selection import LeftOut, Selection

MARKER = "camprobe-run.json"  # says which experiment a folder holds


@dataclass(frozen=True)
class Records:
    """What every kind of run keeps: a manifest, and for each case the attack's record and the judge's."""

    folder: Path
    row_type: ClassVar[type[Row]] = Row

    @property
    def manifest(self) -> Path:
        return self.folder / "manifest.json"

    def attacked(self) -> list[str]:
        return read_json(self.manifest)["attacked"]

    def counts(self) -> dict[str, int]:
        """Return how many images were seen, and how many attacked."""
        content = read_json(self.manifest)
        seen = content["seen"] if "seen" in content else content["attacked"] + content["left_out"]
        return {"seen": len(seen), "attacked": len(content["attacked"])}

    def is_attacked(self, image: str, victim: str) -> bool:
        return self.case_record(image, victim, "attack").exists()

    def cost(self, image: str, victim: str) -> Cost:
        return Cost(**read_json(self.case_record(image, victim, "attack"))["cost"])

    def save_verdict(self, verdict: Verdict) -> None:
        row = verdict.victim_row
        write_json(self.case_record(row.image, row.victim, "judge"), asdict(verdict))

    def is_judged(self, image: str, victim: str) -> bool:
        return self.case_record(image, victim, "judge").exists()

    def verdict(self, image: str, victim: str) -> Verdict:
        content = read_json(self.case_record(image, victim, "judge"))
        return Verdict(tuple(self.row_type(**row) for row in content["rows"]), content["seconds"])

    def verdicts(self, victim: str) -> Iterator[Verdict]:
        """Yield the judged cases of one victim, in the manifest's order."""
        for image in self.attacked():
            if self.is_judged(image, victim):
                yield self.verdict(image, victim)

    def case_record(self, image: str, victim: str, stage: str) -> Path:
        return self.folder / "records" / safe_name(victim) / f"{safe_name(image)}.{stage}.json"


@dataclass(frozen=True)
class RunStore(Records):
    """The records of an attack that perturbs its input: a RAW frame, or with `suffix` ".png" a displayed picture."""

    suffix: str = Raw.suffix

    def save_subject(self, subject: Subject) -> None:
        self._save(clean_path(subject.image, self.suffix), subject.frames)
        record = self._subject_record(subject.image)
        for field in ("clean", "pictures"):
            write_tensors(record.with_suffix(f".{field}.safetensors"), getattr(subject, field))
        write_json(record, {key: getattr(subject, key) for key in ("image", "label", "target", "seed")})

    def subject(self, image: str) -> Subject:
        record = self._subject_record(image)
        clean, pictures = (read_tensors(record.with_suffix(f".{key}.safetensors")) for key in ("clean", "pictures"))
        return Subject(
            **read_json(record), frames=self._read(clean_path(image, self.suffix)), clean=clean, pictures=pictures
        )

    def save_selection(self, selection: Selection) -> None:
        write_json(self.manifest, asdict(selection))

    def selection(self) -> Selection | None:
        if not self.manifest.exists():
            return None
        content = read_json(self.manifest)
        return Selection(content["attacked"], [LeftOut(**item) for item in content["left_out"]])

    def save_attempt(self, image: str, victim: str, attempt: Attempt) -> None:
        self._save(example_path(image, victim, self.suffix), attempt.example)
        record = {"status": attempt.status, "cost": asdict(attempt.cost), "promises": attempt.promises}
        bound = {"bound": asdict(attempt.bound)} if attempt.bound else {}
        write_json(self.case_record(image, victim, "attack"), record | bound)

    def attempt(self, image: str, victim: str) -> Attempt:
        content = read_json(self.case_record(image, victim, "attack"))
        example = self._read(example_path(image, victim, self.suffix))
        return Attempt(example, content["status"], Cost(**content["cost"]), _promises(content), _bound(content))

    def bound(self, image: str, victim: str) -> Bound | None:
        return _bound(read_json(self.case_record(image, victim, "attack")))

    def direct(self, victim: str) -> RunStore:
        """The records of the attack on a camera's pictures, with no camera."""
        return RunStore(self.folder / "direct" / safe_name(victim), Pictures.suffix)

    def memory(self, image: str, victim: str) -> dict[str, Tensor]:
        path = self.case_record(image, victim, "memory").with_suffix(".safetensors")
        return read_tensors(path) if path.exists() else {}

    def save_memory(self, image: str, victim: str, memory: dict[str, Tensor]) -> None:
        tensors = {key: value.detach().cpu().contiguous().clone() for key, value in memory.items()}
        write_tensors(self.case_record(image, victim, "memory").with_suffix(".safetensors"), tensors)

    def promises(self, image: str, victim: str) -> dict[str, tuple[int, float]]:
        return _promises(read_json(self.case_record(image, victim, "attack")))

    def _subject_record(self, image: str) -> Path:
        return self.folder / "records" / "clean" / f"{safe_name(image)}.json"

    def _save(self, relative: str, frames: Frames) -> None:
        if isinstance(frames, Raw):
            write_atomic(self.folder / relative, encode_dng(frames.counts()[0], frames.infos[0]))
            if dump := frames.infos[0].dump:
                write_atomic((self.folder / relative).with_suffix(dump.suffix), dump.pack(frames.counts()[0]))
        else:
            write_atomic(self.folder / relative, encode_png(to_photo(frames.signal[0])))

    def _read(self, relative: str) -> Frames:
        return (read_dng if self.suffix == Raw.suffix else Pictures.read)(self.folder / relative)


def _bound(record: dict[str, Any]) -> Bound | None:
    return Bound(**record["bound"]) if "bound" in record else None


def _promises(record: dict[str, Any]) -> dict[str, tuple[int, float]]:
    return {camera: (prediction, confidence) for camera, (prediction, confidence) in record["promises"].items()}


@dataclass(frozen=True)
class StoredSubjects(Sequence[Subject]):
    """Subjects read from a run folder one at a time, so memory does not grow with their number."""

    store: RunStore
    images: Sequence[str]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Subject:  # type: ignore[override]
        return self.store.subject(self.images[index])
