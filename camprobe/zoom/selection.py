"""Choose each model's own images: those that it classifies correctly at the clean setting."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from PIL import Image
from torch import Tensor

from camprobe.classifier import Classifier
from camprobe.errors import InputError
from camprobe.labels import CHECK_AFTER, check_labels
from camprobe.photos import to_batch
from camprobe.zoom.lenses import Zoom
from camprobe.zoom.series import Series


@dataclass(frozen=True)
class Seen:
    """A clean view, with each model's prediction and its confidence in the label."""

    image: str
    label: int
    predictions: dict[str, int]
    confidences: dict[str, float]

    def correct(self, model: str) -> bool:
        return self.predictions[model] == self.label


@dataclass(frozen=True)
class ZoomSelection:
    """Every model sees all of `seen`, and is attacked on the first `limit` that it gets right."""

    seen: list[Seen]
    limit: int | None = None

    def own(self, model: str) -> list[Seen]:
        """Return the images up to the model's last attacked one, with those that it left out on the way."""
        before = accumulate((item.correct(model) for item in self.seen), initial=0)
        return [item for item, count in zip(self.seen, before, strict=False) if count < (self.limit or count + 1)]

    def attacked(self, *models: str) -> list[Seen]:
        """Return the images on which any of the models is attacked."""
        names = {item.image for model in models for item in self.own(model) if item.correct(model)}
        return [item for item in self.seen if item.image in names]

    def correct(self, model: str, label_offset: int = 0) -> int:
        return sum(item.predictions[model] == item.label + label_offset for item in self.seen)


def classify(classifier: Classifier, pictures: Sequence[Image.Image]) -> Tensor:
    """Return fp32 probabilities on the CPU."""
    return classifier.probabilities(to_batch(pictures).to(classifier.device)).cpu()


def select(
    series: Iterable[Series],
    models: Mapping[str, Classifier],
    zoom: Zoom,
    *,
    limit: int | None = None,
    batch_size: int = 4,
) -> ZoomSelection:
    """Go on until every model has `limit` images. A series with no label takes the first model's prediction."""
    selection, remaining = ZoomSelection([], limit), iter(series)
    correct = dict.fromkeys(models, 0)

    def wanting() -> bool:
        return limit is None or min(correct.values()) < limit

    while wanting() and (batch := list(islice(remaining, batch_size))):
        outputs = {
            name: classify(model, [zoom.open(each, model)(zoom.clean) for each in batch])
            for name, model in models.items()
        }
        for index, each in enumerate(batch):
            if not wanting():
                break
            predictions = {name: int(output[index].argmax()) for name, output in outputs.items()}
            label = next(iter(predictions.values())) if each.label is None else each.label
            confidences = {name: float(output[index, label]) for name, output in outputs.items()}
            selection.seen.append(Seen(each.name, label, predictions, confidences))
            correct = {name: count + (predictions[name] == label) for name, count in correct.items()}
            if len(selection.seen) == CHECK_AFTER:
                check_labels(selection, list(models), len(selection.seen))
    check_labels(selection, list(models), len(selection.seen))
    if not any(correct.values()):
        raise InputError(
            f"None of the {len(selection.seen)} images is classified correctly at {zoom.name(zoom.clean)}, so none "
            "can be attacked. Check the labels: a folder named by a number is that class. data.labels=model uses none."
        )
    return selection
