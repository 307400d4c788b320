"""Download, generate or read the dataset, and pack its files with their manifest."""

from tumorbench import paths
from tumorbench.datasets.bundle import write_bundle
from tumorbench.datasets.locations import Locations
from tumorbench.datasets.reading import Reading
from tumorbench.datasets.subgroups import Subgroups
from tumorbench.pipeline.inputs import Input
from tumorbench.pipeline.stage import stage
from tumorbench.sources.catalog import load, source_of


@stage
def main(*, dataset: str, source: Input, layout: str, series: list[str], subgroups: list[str]) -> None:
    images = load(dataset, source.path, layout, series)
    about = images.about or source_of(dataset).about
    Subgroups.of(images, subgroups).save(paths.SUBGROUPS)
    write_bundle(images, paths.BUNDLE)
    Locations.of(images, is_download=source.path is None).save(paths.LOCATIONS)
    about.save(paths.ABOUT)
    reading = Reading.of(images)
    reading.save(paths.READING)
    source.verify()
    print(f"{about.title}: {len(images):,} images of {', '.join(images.classes)}\n{reading}")
