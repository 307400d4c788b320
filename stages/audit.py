"""Find copies, neighbouring slices and shared patients, and inherit ids and masks from the reference."""

from stages.common import ARTIFACTS, emptied, plan, stage
from stages.datasets import fetched, named_by
from tumorbench.audit.run import audit
from tumorbench.files import read_json


@stage
def main() -> None:
    result = audit(fetched(), named_by("reference", plan("audit")["reference"]))
    result.summary["synthetic"] = read_json(ARTIFACTS / "data" / "about.json")["synthetic"]
    result.save(emptied(ARTIFACTS / "audit"))
    print("{images:,} images in {groups:,} groups, {matched_to_reference:,} matched".format(**result.summary))
