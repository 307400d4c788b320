"""How a dataset was read, in counts. It names no file and no patient, so that a report can show it."""

from collections import Counter

from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.scans import Scan
from tumorbench.records import Record


class Reading(Record):
    method: str
    classes: dict[str, int]  # images of each
    masks: int
    patients: int
    id_sources: dict[str, int]  # how many images have an id from each
    without_id: int
    left_out: dict[str, int]  # files, by the reason
    scans: int = 0  # how many of the images are whole scans
    slices: int = 0  # of those
    files: int = 0  # from which the images were read
    planes: dict[str, int] = {}  # noqa: RUF012
    series: dict[str, int] = {}  # noqa: RUF012 (scans by their description, for the console alone)
    other_columns: list[str] = []  # noqa: RUF012 (pydantic copies it)

    @classmethod
    def of(cls, dataset: Dataset) -> "Reading":
        table = dataset.table
        scans = [scan for scan in dataset.scans.values() if isinstance(scan, Scan)]
        grids = [scan.stack.grid for scan in scans]
        return cls(
            method=dataset.method,
            classes=table["label"].value_counts().sort_index().to_dict(),
            masks=(table["mask"] != "").sum(),
            patients=len(set(table["patient"]) - {""}),
            id_sources=dataset.identities.sources,
            without_id=(table["patient"] == "").sum(),
            scans=len(scans),
            slices=sum(len(grid.positions()) for grid in grids),
            files=len(table) + sum(len(scan.stack.files) - 1 for scan in scans),
            planes=Counter(grid.plane if grid.placed else "without geometry" for grid in grids),
            series=dict(Counter(scan.description for scan in scans if scan.description).most_common(10)),
            other_columns=list(dataset.other_columns),
            left_out={reason: len(names) for reason, names in dataset.left_out.items() if names},
        )

    def lines(self) -> dict[str, str]:
        """A heading and its text, for the console and the report."""
        patients = "the data has no ids"
        if self.patients:
            sources = " and ".join(
                f"{source} ({count:,} images)" for source, count in self.id_sources.items()
            )
            patients = f"{self.patients:,}, with ids from {sources}"
            if self.without_id:
                patients += f"; {self.without_id:,} images have none"
        scans = f"{self.scans:,}, of {self.slices:,} slices in all: {_counts(self.planes)}"
        return {
            "Read from": self.method,
            **({"Whole scans": f"{scans}. Each counts as one image"} if self.scans else {}),
            "Classes": _counts(self.classes),
            "Masks": f"{self.masks:,} of its own",
            "Patients": patients,
            "Left out": "; ".join(f"{count:,} as {why}" for why, count in self.left_out.items()) or "nothing",
        }

    def __str__(self) -> str:
        private = {
            "Series": _counts(self.series),
            "Other columns, for `subgroups`": ", ".join(self.other_columns),
        }
        return "\n".join(f"  {heading}: {text}" for heading, text in (self.lines() | private).items() if text)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name or 'unlabelled'} ({count:,})" for name, count in counts.items())


def shared_patients(dataset: Dataset, other: Dataset) -> int:
    """How many patients of `other` have an id that `dataset` has too."""
    ours = set().union(*dataset.id_keys().values())
    return sum(bool(keys & ours) for keys in other.id_keys().values())
