"""Choose the images to attack: those that every camera classifies correctly when clean (section 4.3)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from camprobe.camera import Camera, Sighting, observe
from camprobe.cases import Subject
from camprobe.errors import InputError
from camprobe.frames import Frames, Source, batch_rows
from camprobe.hashing import random_other_class, seed_for
from camprobe.labels import CHECK_AFTER, accuracies, check_labels
from camprobe.photos import Scene, to_bytes
from camprobe.waiting import Postponed

_SPARE = 1.7  # images to capture for each eligible one, when another camera's captures must wait


@dataclass(frozen=True)
class LeftOut:
    """An image that was not attacked, with what each camera took it for."""

    image: str
    label: int
    predictions: dict[str, int]


@dataclass
class Selection:
    """What the clean images showed."""

    attacked: list[str] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def seen(self) -> int:
        return len(self.attacked) + len(self.left_out)

    def correct(self, camera: str, label_offset: int = 0) -> int:
        """Count the images that `camera` got right, were every label changed by `label_offset`."""
        among_left_out = sum(item.predictions[camera] == item.label + label_offset for item in self.left_out)
        return among_left_out + (0 if label_offset else len(self.attacked))


def select(
    scenes: Iterable[Scene],
    cameras: Sequence[Camera],
    source: Source,
    *,
    limit: int | None = None,
    seed: int = 0,
    batch_size: int = 4,
    selection: Selection | None = None,
    targeted: bool = True,
) -> Iterator[Subject]:
    """Yield up to `limit` eligible images in the order given, and note all that were seen in `selection`.

    A scene with no label takes the first camera's prediction, and one with no target a random class. Unless
    `targeted`, none has a target, and any wrong class will do.
    Where captures differ, an image is eligible only if all of them are right.
    """
    selection = Selection() if selection is None else selection
    classifier, names = cameras[0].classifier, [camera.name for camera in cameras]
    remaining, postponed, asked = iter(scenes), Postponed(), 0
    while len(selection.attacked) != limit and (batch := list(islice(remaining, batch_size))):
        seeds = [seed_for(seed, scene.name) for scene in batch]
        frames = [source.take(scene, scene_seed) for scene, scene_seed in zip(batch, seeds, strict=True)]
        seen: dict[int, dict[str, Sighting]] = {}
        for rows in batch_rows(frames, batch_size):
            with postponed.step():
                together = observe(
                    cameras, Frames.stack([frames[row] for row in rows]), [seeds[row] for row in rows], "clean"
                )
                seen |= {
                    row: {name: sighting.of(place) for name, sighting in together.items()}
                    for place, row in enumerate(rows)
                }
        if postponed:
            # Nothing can be decided yet, so ask for as many more as will probably do.
            asked += len(batch)
            if limit and asked >= _SPARE * (limit - len(selection.attacked)) + batch_size:
                break
            continue
        for index, scene in enumerate(batch):
            if len(selection.attacked) == limit:
                break
            clean = {name: sighting.probabilities.mean(0) for name, sighting in seen[index].items()}
            label = int(clean[cameras[0].name].argmax()) if scene.label is None else scene.label
            said = {name: sighting.probabilities.argmax(1).tolist() for name, sighting in seen[index].items()}
            predictions = {
                name: next((each for each in answers if each != label), label) for name, answers in said.items()
            }
            if set(predictions.values()) != {label}:
                selection.left_out.append(LeftOut(scene.name, label, predictions))
                continue
            target = scene.target if targeted else None
            if targeted and target in (None, label):
                target = random_other_class(label, classifier.classes.count, seeds[index], "target")
            selection.attacked.append(scene.name)
            pictures = {name: to_bytes(sighting.pictures.mean(0)) for name, sighting in seen[index].items()}
            yield Subject(scene.name, label, target, seeds[index], frames[index], clean, pictures)
        if selection.seen >= CHECK_AFTER:
            check_labels(selection, names, selection.seen)
    postponed.finish()
    check_labels(selection, names, selection.seen)
    if not selection.attacked:
        raise InputError(
            f"No image is classified correctly by every camera, so none can be attacked. "
            f"{accuracies(selection, names, selection.seen)} "
            "Check the labels, and the output of any camera that scores low."
        )
