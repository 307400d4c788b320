"""Where each public dataset is published, pinned to one version."""

from functools import partial
from pathlib import Path

from tumorbench.data.cache import cached
from tumorbench.data.download import DownloadError, Remote, download_json, download_zip
from tumorbench.data.problems import log

KAGGLE_API = "https://api.kaggle.com/v1"
MENDELEY_API = "https://data.mendeley.com/public-api"
FIGSHARE_FILES = "https://ndownloader.figshare.com/files"

KAGGLE_DATASETS = {
    "kaggle": ("masoudnickparvar", "brain-tumor-mri-dataset", 2),
    "brisc": ("briscdataset", "brisc2025", 6),
}
MENDELEY_RECORD, MENDELEY_VERSION = "zwr4ntf94j", 5
FIGSHARE_MD5 = {  # by file id, in the order of the slices
    3381290: "74b949ad33f042e6e103523091cd1428",
    3381296: "7e8a875500d2c8a346f270538e29890e",
    3381293: "8227bf6080cb71f15a88be8d25c79ae7",
    3381302: "b378a80d6174e5317d59eb28430c6652",
}


def archives(name: str) -> list[Path]:
    """A public dataset's zips in the cache, downloading those that are not there yet."""
    if name == "figshare":
        return [
            cached(
                f"figshare-{file}.zip",
                partial(download_zip, Remote(f"{FIGSHARE_FILES}/{file}", ("md5", md5))),
            )
            for file, md5 in FIGSHARE_MD5.items()
        ]
    if name == "mendeley":
        return [cached(f"mendeley-v{MENDELEY_VERSION}.zip", _from_mendeley)]
    # The request that kagglehub makes. It is made here because kagglehub sets no time-out.
    owner, slug, version = KAGGLE_DATASETS[name]
    query = {"ownerSlug": owner, "datasetSlug": slug, "datasetVersionNumber": version}
    remote = Remote(f"{KAGGLE_API}/datasets.DatasetApiService/DownloadDataset", query=query)
    return [cached(f"{name}-v{version}.zip", partial(download_zip, remote))]


def _from_mendeley(target: Path) -> None:
    """The record's one zip, checked against the listing's hash; or else the whole record, a zip in a zip."""
    try:
        remote = _listed_by_mendeley()
    except DownloadError as error:
        log.warning("%s Asking for the whole record instead.", error)
        remote = Remote(f"{MENDELEY_API}/zip/{MENDELEY_RECORD}/download/{MENDELEY_VERSION}")
    download_zip(remote, target)


def _listed_by_mendeley() -> Remote:
    url = f"{MENDELEY_API}/datasets/{MENDELEY_RECORD}/files?folder_id=root&version={MENDELEY_VERSION}"
    listing = download_json(url)
    try:
        (details,) = (file["content_details"] for file in listing if file["filename"].endswith(".zip"))
        return Remote(details["download_url"], ("sha256", details["sha256_hash"]))
    except (KeyError, TypeError, ValueError) as error:
        raise DownloadError("Mendeley's list of files does not hold exactly one zip.") from error
