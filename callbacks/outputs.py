"""Write everything that derives from a run's stored rows, once its evaluation has ended."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import WandbLogger

from callbacks.description import Description
from callbacks.report import write_report
from callbacks.studies.section import Section
from callbacks.tables import Table
from callbacks.terminal import say
from callbacks.upload import upload
from camprobe.files import write_json


@dataclass(frozen=True)
class Findings:
    """
    Attributes:
        sentence: What the run found.
        tables: Those to show in the terminal. W&B gets the first.
        figure: The one that shows the user's photos, if any was drawn.
        page: What the report's `template` needs.
    """

    summary: dict[str, Any]
    sentence: str
    tables: list[Table]
    figure: Path | None
    template: str
    page: dict[str, Any]
    sections: Sequence[Section] = ()


@dataclass(eq=False)
class Outputs(Callback, ABC):
    """For a module with `rates`. Pictures of the user's photos go to W&B only with `upload_images`."""

    folder: Path
    description: Description
    upload_images: bool

    @abstractmethod
    def write(self, rates: Any) -> Findings:
        """Write the rows, tables and figures."""

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        found, description = self.write(pl_module.rates), self.description
        summary = {
            "name": description.name,
            "caption": description.caption,
            "notices": list(description.notices),
            **found.summary,
            **description.facts,
            **{section.key: section.summary for section in found.sections},
        }
        page = {"finding": found.sentence, "summary": summary, "rates": pl_module.rates, **found.page}
        page["sections"] = found.sections
        for section in found.sections:
            for name, table in section.tables.items():
                replace(table, caption=f"{table.caption} {description.caption}").save(self.folder / "tables", name)
        write_report(self.folder / "report.html", found.template, description, page)
        write_json(self.folder / "summary.json", summary)  # last, so that it vouches for the others

        if isinstance(trainer.logger, WandbLogger):
            run = trainer.logger.experiment
            for section in found.sections:
                run.summary.update({f"{section.key}/{key}": value for key, value in section.headline.items()})
            upload(run, found.tables[0], summary, found.figure if self.upload_images else None)
        for table in found.tables:
            table.show()
        say(found.sentence)
        for section in found.sections:
            next(iter(section.tables.values())).show()
            say(section.sentence)
        say(f"Report: {self.folder / 'report.html'}")
