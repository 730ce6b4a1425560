"""A four-class task small enough to learn in seconds: the direction of faint stripes on a smooth background."""

import math

import timm
import torch
import torch.nn.functional as F
from PIL import Image

MODEL, CLASSES, SIDE = "test_resnet.r160_in1k", 4, 64


def picture(label, seed, side=SIDE):
    source = torch.Generator().manual_seed(seed)
    background = F.interpolate(0.3 + 0.4 * torch.rand(1, 3, 3, 3, generator=source), side, mode="bilinear")[0]
    y, x = torch.meshgrid(torch.arange(side), torch.arange(side), indexing="ij")
    angle, phase = label * math.pi / CLASSES, 6.3 * torch.rand((), generator=source)
    stripes = torch.sin((x * math.cos(angle) + y * math.sin(angle)) * 2 * math.pi / 10 + phase)
    return (
        background
        + 0.04 * stripes
        + 0.012 * torch.rand((), generator=source) * torch.randn(3, side, side, generator=source)
    )


def with_another_centre(label, seed):
    """Every second picture has the next class in its middle, which a zoom brings out."""
    rgb, middle = picture(label, seed), (slice(None), slice(15, -15), slice(15, -15))
    if seed % 2:
        rgb[middle] = picture((label + 1) % CLASSES, seed)[middle]
    return rgb


def save(rgb, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((rgb * 255).round().byte().permute(1, 2, 0).numpy()).save(path, **options)


def save_series(folder, classes):
    """Take {(object, distance, angle): {zoom: the class that its photo shows}}. The label is 0."""
    lines = ["image,object,distance,angle,zoom,label"]
    for place, shots in classes.items():
        for zoom, shown in shots.items():
            save(picture(shown, len(lines)), folder / f"shot{len(lines):02}.png")
            lines.append(",".join(map(str, [f"shot{len(lines):02}.png", *place, zoom, 0])))
    (folder / "series.csv").write_text("\n".join(lines) + "\n")
    return folder


def save_photos(folder, count, first_seed=0, names=None, draw=picture):
    folder.mkdir(parents=True)
    lines = ["image,label"]
    for index in range(count):
        name, label = names[index] if names else f"photo{index:03}.png", index % CLASSES
        save(draw(label, first_seed + index), folder / name)
        lines.append(f'"{name}",{label}')
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    return folder


def train_model(path):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # so that the model does not depend on the number of cores
    torch.manual_seed(0)
    model = timm.create_model(MODEL, num_classes=CLASSES)
    settings = timm.data.resolve_model_data_config(model)
    mean, std = (torch.tensor(settings[key]).view(3, 1, 1) for key in ("mean", "std"))
    optimizer, steps = torch.optim.Adam(model.parameters(), 3e-3), 70
    for step in range(steps):
        labels = torch.arange(8) % CLASSES
        batch = torch.stack([picture(int(label), 10_000 + 8 * step + index) for index, label in enumerate(labels)])
        batch = F.interpolate(batch, settings["input_size"][1:], mode="bicubic")
        if step == steps - 25:
            optimizer.param_groups[0]["lr"] = 3e-4
        optimizer.zero_grad()
        F.cross_entropy(model((batch - mean) / std), labels).backward()
        optimizer.step()
    torch.set_num_threads(threads)
    torch.save(model.state_dict(), path)
    return path
