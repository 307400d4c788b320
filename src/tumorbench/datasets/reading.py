"""How a dataset was read, in counts. It names no file and no patient, so that a report can show it."""

from tumorbench.datasets.dataset import Dataset
from tumorbench.records import Record


class Reading(Record):
    method: str
    classes: dict[str, int]  # images of each
    masks: int
    patients: int
    id_sources: dict[str, int]  # how many images have an id from each
    without_id: int
    left_out: dict[str, int]  # files, by the reason
    other_columns: list[str] = []  # noqa: RUF012 (pydantic copies it)

    @classmethod
    def of(cls, dataset: Dataset) -> "Reading":
        table = dataset.table
        return cls(
            method=dataset.method,
            classes=table["label"].value_counts().sort_index().to_dict(),
            masks=(table["mask"] != "").sum(),
            patients=len(set(table["patient"]) - {""}),
            id_sources=dataset.identities.sources,
            without_id=(table["patient"] == "").sum(),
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
        return {
            "Read from": self.method,
            "Classes": ", ".join(
                f"{name or 'unlabelled'} ({count:,})" for name, count in self.classes.items()
            ),
            "Masks": f"{self.masks:,} of its own",
            "Patients": patients,
            "Left out": "; ".join(f"{count:,} as {why}" for why, count in self.left_out.items()) or "nothing",
        }

    def __str__(self) -> str:
        others = (
            {"Other columns, for `subgroups`": ", ".join(self.other_columns)} if self.other_columns else {}
        )
        return "\n".join(f"  {heading}: {text}" for heading, text in (self.lines() | others).items())


def shared_patients(dataset: Dataset, other: Dataset) -> int:
    """How many patients of `other` have an id that `dataset` has too."""
    ours = set().union(*dataset.id_keys().values())
    return sum(bool(keys & ours) for keys in other.id_keys().values())
