"""The Mendeley set of the transformer paper."""

from pathlib import Path

from tumorbench.datasets.about import About
from tumorbench.errors import log
from tumorbench.sources.download import DownloadError, Remote, download_json, download_zip
from tumorbench.sources.source import Source

API = "https://data.mendeley.com/public-api"
RECORD, VERSION = "zwr4ntf94j", 5


def download(target: Path) -> None:
    """The record's one zip, checked against the listing's hash; or else the whole record, a zip in a zip."""
    try:
        remote = _listed()
    except DownloadError as error:
        log.warning("%s Asking for the whole record instead.", error)
        remote = Remote(f"{API}/zip/{RECORD}/download/{VERSION}")
    download_zip(remote, target)


def _listed() -> Remote:
    listing = download_json(f"{API}/datasets/{RECORD}/files?folder_id=root&version={VERSION}")
    try:
        (details,) = (file["content_details"] for file in listing if file["filename"].endswith(".zip"))
        return Remote(details["download_url"], ("sha256", details["sha256_hash"]))
    except (KeyError, TypeError, ValueError) as error:
        raise DownloadError("Mendeley's list of files does not hold exactly one zip.") from error


SOURCE = Source(
    About(
        name="mendeley",
        title="Mendeley Brain Tumor MRI Dataset, version 5",
        credit="Epic and CSCR Hospital Dataset, Mendeley Data, doi:10.17632/zwr4ntf94j.5",
        licence="CC BY 4.0",
    ),
    page="https://data.mendeley.com/datasets/zwr4ntf94j/5",
    size="about 240 MB",
    archives={f"mendeley-v{VERSION}.zip": download},
    reference="figshare",
    images={"train": (3018, 2183, 1945, 2504), "test": (755, 546, 487, 626)},
    also_published={"test": (755, 626, 487, 546)},  # one description of the record swaps two counts
)
