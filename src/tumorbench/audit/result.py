"""What an audit found, as it is stored."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tumorbench.audit.masks import Masks, load_masks
from tumorbench.files import plain_text, write_csv, write_json
from tumorbench.records import Record


class AuditSummary(Record):
    """docs/audit.md defines each figure."""

    format: int = 2
    images: int
    groups: int
    largest_group: int
    matched_to_reference: int
    test_images: int
    test_leaked: int
    label_conflicts: int
    reference_label_conflicts: int
    patient_known_share: dict[str, float]
    links: dict[str, int]
    shortcut: dict[str, float | None]
    synthetic: bool | None = None  # in a study
    overlap: int | None = None  # with `--against`


@dataclass
class Audit:
    summary: AuditSummary
    images: pd.DataFrame
    matches: pd.DataFrame
    links: pd.DataFrame
    masks: Masks

    @property
    def tied_patients(self) -> int:
        """The known patients who share a group with another."""
        known = self.images[self.images["patient"] != ""]
        counts = known.groupby("group")["patient"].nunique()
        return int(counts[counts > 1].sum())

    def save(self, folder: Path) -> None:
        """Write the files. audit.json goes last, so a folder that has one is complete."""
        (folder / "audit.json").unlink(missing_ok=True)
        for name, table in {"images": self.images, "matches": self.matches, "links": self.links}.items():
            write_csv(folder / f"{name}.csv", table, float_format="%.4f")
        self.masks.save(folder)
        write_json(folder / "audit.json", self.summary.model_dump(exclude_none=True))

    @classmethod
    def load(cls, folder: Path) -> "Audit":
        text = dict.fromkeys(("path", "label", "patient", "reference_label"), plain_text)
        images = pd.read_csv(folder / "images.csv", converters=text, keep_default_na=False)
        return cls(
            AuditSummary.load(folder / "audit.json"),
            # Format 1 had `split`, which read as the study's own, and no label from the reference.
            images.rename(columns={"split": "published_split"}).assign(
                reference_label=images.get("reference_label", "")
            ),
            pd.read_csv(folder / "matches.csv"),
            pd.read_csv(folder / "links.csv", dtype={"a": int, "b": int, "score": float}),
            load_masks(folder),
        )
