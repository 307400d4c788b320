"""Write a study's split as a manifest, for any framework to train on, and to pin it."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from tumorbench import paths
from tumorbench.audit.result import Audit
from tumorbench.datasets.bundle import open_bundle
from tumorbench.datasets.layout import open_dataset
from tumorbench.datasets.locations import Locations
from tumorbench.datasets.subgroups import Subgroups
from tumorbench.errors import UserError, log
from tumorbench.files import LOCAL_ONLY, atomic, write_csv
from tumorbench.splitting.corrections import correction_column
from tumorbench.splitting.split import Split
from tumorbench.store.corrections import Corrections


class SplitTable:
    def __init__(self, study: Path) -> None:
        needed = paths.BUNDLE, paths.LOCATIONS, paths.AUDIT, paths.SPLIT, paths.CORRECTIONS
        if not all((study / path).exists() for path in needed):
            raise UserError("This study has not been split yet. Run `dvc repro split` first.")
        self.study, self.dataset = study, open_bundle(study / paths.BUNDLE)
        self.locations = Locations.load(study / paths.LOCATIONS)
        self.split = Split.load(study / paths.SPLIT).corrected(Corrections.load(study / paths.CORRECTIONS))

    def write(self, target: Path, unpacked: Path) -> pd.DataFrame:
        """Images that lie in a zip are written into `unpacked`."""
        split, locations, classes = self.split.drawn, self.locations, self.dataset.classes
        if locations.in_zip:
            locations = self._unpack(unpacked)
        table = pd.DataFrame(
            {
                "path": locations.real(locations.paths, self.study),
                "label": np.array(classes)[split.labels],
                "patient": Audit.load(self.study / paths.AUDIT).images["patient"],
                "group": [f"group-{group}" for group in split.groups],
            }
        )
        if split.summary.folds == 1:
            table["split"] = split.roles[0]
        else:
            table["fold"] = (split.roles == "test").argmax(0)
            table["validates"] = [" ".join(map(str, np.flatnonzero(own))) for own in (split.roles == "val").T]
        if any(locations.masks):
            table["mask"] = locations.real(locations.masks, self.study)
        if self.split.uncorrected:  # apart, so that a pinned study still counts its corrections
            table["correction"] = correction_column(self.split, classes)
        subgroups = Subgroups.load(self.study / paths.SUBGROUPS).columns
        table = table.assign(**{name: values for name, values in subgroups.items() if name not in table})
        write_csv(target, table)
        return table

    def _unpack(self, folder: Path) -> Locations:
        table = self.dataset.table
        if self.dataset.scans:
            raise UserError(
                "The scans lie in a zip, so they have no paths. Unpack it, and name that as `source`."
            )
        with atomic(folder) as scratch:
            for name in {*table["path"], *table["mask"]} - {""}:
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_bytes((self.dataset.root / name).read_bytes())
            (scratch / ".gitignore").write_text(LOCAL_ONLY)
        return Locations(
            root=str(folder.resolve()), in_zip=False, paths=list(table["path"]), masks=list(table["mask"])
        )

    def fault_as_source(self, target: Path, series: list[str]) -> str | None:
        """Why the manifest would not give these images back. A row cannot name every kind of scan."""
        ours = self.dataset.table
        log.setLevel(logging.ERROR)  # the study has said already what it leaves out
        try:
            again = open_dataset(target, series=series)
        except UserError as error:
            return str(error)
        finally:
            log.setLevel(logging.NOTSET)
        if len(again) != len(ours) or again.is_scan.sum() != self.dataset.is_scan.sum():
            return "its rows would be read as other scans or pictures, as when two series share a folder."
        if (again.table["mask"] != "").sum() != (ours["mask"] != "").sum():
            return "a row cannot name a mask for each slice of a scan."
        return None
