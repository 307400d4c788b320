"""Download, generate or read the dataset, and pack its files with their manifest."""

from dataclasses import asdict

from stages.common import ARTIFACTS, emptied, plan, stage
from stages.inputs import link, local_path
from tumorbench.data.bundle import write_bundle
from tumorbench.data.sources import ABOUT, load
from tumorbench.files import write_json


@stage
def main() -> None:
    settings = plan("fetch")
    source = local_path("source", settings["source"])
    link("source", source)  # a manifest may list other files than when `select` last ran
    dataset, about = load(settings["dataset"], source), ABOUT[settings["dataset"]]
    out = emptied(ARTIFACTS / "data")
    write_bundle(dataset, out / "dataset.zip")
    write_json(out / "about.json", asdict(about))
    print(f"{about.title}: {len(dataset):,} images of {', '.join(dataset.classes)}")
