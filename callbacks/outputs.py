"""Write everything that derives from a run's stored rows, once its evaluation has ended."""

from collections.abc import Sequence
from itertools import chain

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import WandbLogger

from callbacks.description import Description
from callbacks.figure5 import draw_figure5
from callbacks.gallery import gallery
from callbacks.matrix import intervals, matrix
from callbacks.published import beside_published
from callbacks.report import finding, write_report
from callbacks.results import write_results
from callbacks.summary import summarise
from callbacks.terminal import say
from callbacks.upload import upload
from camprobe.camera import Camera
from camprobe.files import write_json
from camprobe.rates import Rates
from camprobe.store import RunStore


class RunOutputs(Callback):
    """For a module with `rates`. Pictures of the user's photos go to W&B only with `upload_images`."""

    def __init__(
        self,
        store: RunStore,
        cameras: Sequence[Camera],
        description: Description,
        *,
        upload_images: bool = False,
    ) -> None:
        self.store = store
        self.cameras = cameras
        self.description = description
        self.upload_images = upload_images

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        rates, store, description, folder = pl_module.rates, self.store, self.description, self.store.folder
        assert isinstance(rates, Rates)
        names, victims = [camera.name for camera in self.cameras], list(rates.victims)
        table = matrix(rates, names, description.caption)
        published = beside_published(table, description.published) if description.published else None
        summary = summarise(store, rates, names, description)
        figure = folder / "figures" / "figure5.png"

        write_results(folder / "results.csv", chain.from_iterable(map(store.verdicts, victims)))
        (published or table).save(folder / "tables", "matrix")
        intervals(rates, description.caption).save(folder / "tables", "intervals")
        draw_figure5(figure, store, self.cameras, victims, description.facts["method"])
        write_report(
            folder / "report.html",
            description,
            rates,
            summary,
            gallery(store, self.cameras, victims),
            published,
        )
        write_json(folder / "summary.json", summary)  # last, so that it vouches for the others

        if isinstance(trainer.logger, WandbLogger):
            upload(trainer.logger.experiment, table, summary, figure if self.upload_images else None)
        (published or table).show()
        say(finding(rates))
        if refused := sum(entry["refused"] for entry in summary["victims"].values()):
            say(f"The judge refused {refused} examples, which count as failures. See `status` in results.csv.")
        say(f"Report: {folder / 'report.html'}")
