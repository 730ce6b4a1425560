"""Tables 1 and 2 of "Adversarial Imaging Pipelines" (Phan, Mannan and Heide, CVPR 2021), to print beside ours."""

from dataclasses import replace

from callbacks.tables import Table

_ISPS = ("Movidius Myriad 2", "ARM Mali C71", "Bilateral Filter", "Demosaicing")
_LENSES = ("Fujinon CF12.5HA-1", "Cooke Triplet")
_CELLS: dict[str, tuple[tuple[tuple[float, ...], ...], ...]] = {
    "table1a": (
        ((93.5,), (28.4, 50.6), (31.3, 53.6), (39.7, 59.4)),
        ((34.3, 46.1), (94.4,), (14.5, 30.3), (18.7, 44.3)),
        ((29.8, 44.8), (18.9, 32.4), (97.3,), (94.3, 97.3)),
        ((25.2, 45.3), (23.3, 35.1), (40.4, 66.6), (98.2,)),
    ),
    "table1b": (
        ((92.2,), (4.3, 5.4), (0, 0), (0, 0)),
        ((4.8, 7.1), (93.8,), (0, 0), (0, 0)),
        ((4.7, 6.9), (4.5, 5.6), (97.3,), (0, 0)),
        ((4.8, 7.0), (4.2, 5.1), (0, 0), (98.2,)),
    ),
    "table2": (((90.7,), (4.5, 7.9)), ((5.2, 8.1), (91.5,))),
}
_TARGETED_SUCCESS = {"table1a": "not given", "table1b": "above 87%", "table2": "not given"}


def beside_published(ours: Table, name: str) -> Table:
    """Append the paper's rows, under their own header, to our matrix."""
    cameras = _LENSES if name == "table2" else _ISPS
    header = [f"PUBLISHED, Table {name.removeprefix('table')}", *cameras, "targeted success"]
    rows = [
        [
            f"{isp} (published)",
            *(" || ".join(f"{value:.1f}%" for value in cell) for cell in row),
            _TARGETED_SUCCESS[name],
        ]
        for isp, row in zip(cameras, _CELLS[name], strict=True)
    ]
    width = max(len(header), len(ours.header))
    first, *rest = ([*row, *[""] * (width - len(row))] for row in (ours.header, *ours.rows, header, *rows))
    note = (
        "The published rows are the paper's own, from its own hardware, ResNet-101 and 1,000 images. "
        "Our cameras are stand-ins for that hardware."
    )
    return replace(ours, header=first, rows=rest, caption=f"{ours.caption} {note}")
