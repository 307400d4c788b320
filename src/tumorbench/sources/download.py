"""Fetch one zip over HTTP: with progress, time-outs and retries, and verified before it counts."""

import base64
import hashlib
import re
import sys
import time
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
from tqdm import tqdm

from tumorbench.errors import UserError, log

T = TypeVar("T")

KAGGLE_API = "https://api.kaggle.com/v1"
TIMEOUT = (5.0, 30.0)  # seconds to connect, and of silence after that
PAUSES = (1.0, 3.0)  # seconds before each further attempt
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; tumorbench)"}  # Mendeley refuses Python's own


class DownloadError(UserError):
    """A host did not deliver."""


class _BadAnswer(Exception):
    """An answer that is not the file, and that may be better next time."""


@dataclass(frozen=True)
class Remote:
    url: str
    checksum: tuple[str, str] | None = None  # the algorithm, and the digest in hexadecimal
    query: Mapping[str, Any] | None = None  # JSON to POST, for a host that takes no GET


def download_zip(remote: Remote, target: Path) -> None:
    """Write `target`. After a failure it holds rubbish, so give a scratch path."""
    _with_retries(remote.url, lambda: _save(remote, target))


def from_kaggle(owner: str, slug: str, version: int, target: Path) -> None:
    """The request that kagglehub makes. It is made here because kagglehub sets no time-out."""
    query = {"ownerSlug": owner, "datasetSlug": slug, "datasetVersionNumber": version}
    download_zip(Remote(f"{KAGGLE_API}/datasets.DatasetApiService/DownloadDataset", query=query), target)


def download_json(url: str) -> Any:
    return _with_retries(url, lambda: _request(Remote(url)).json())


def _with_retries(url: str, attempt: Callable[[], T]) -> T:
    pauses = list(PAUSES)
    while True:
        try:
            return attempt()
        except (requests.RequestException, _BadAnswer) as error:
            fault = f"{urlsplit(url).netloc} {_describe(error)}"
            if not pauses or _is_lasting(error):
                raise DownloadError(f"{fault}.") from error
            log.warning("%s; trying again.", fault)
            time.sleep(pauses.pop(0))


def _is_lasting(error: Exception) -> bool:
    """A refusal, or a host that cannot be reached at all, is not worth the wait."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code < 500 and error.response.status_code not in (408, 429)
    return isinstance(error, requests.ConnectTimeout)


def _describe(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "broke off before the end of the file"
    if isinstance(error, requests.JSONDecodeError):
        return "sent something other than a list of files"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "cannot be reached, or stopped answering"
    return str(error) if isinstance(error, _BadAnswer) else f"failed ({error})"


def _request(remote: Remote) -> requests.Response:
    method = "POST" if remote.query else "GET"
    response = requests.request(
        method, remote.url, json=remote.query, headers=HEADERS, timeout=TIMEOUT, stream=True
    )
    if response.status_code != 200:  # an empty 202 is how some hosts turn scripts away
        response.close()
        response.raise_for_status()
        raise _BadAnswer(f"answered {response.status_code} {response.reason} instead of the file")
    return response


def _save(remote: Remote, target: Path) -> None:
    with _request(remote) as response, target.open("wb") as file:
        size = int(response.headers.get("Content-Length", 0)) or None
        if size:
            print(f"Downloading {size / 1e6:,.0f} MB from {urlsplit(remote.url).netloc}", file=sys.stderr)
        with tqdm(desc="Downloading", total=size, unit="B", unit_scale=True, disable=None) as bar:
            for block in response.iter_content(1 << 16):
                bar.update(file.write(block))
    if not zipfile.is_zipfile(target):
        raise _BadAnswer(f"sent {target.stat().st_size:,} bytes that are not a complete zip")
    if checksum := remote.checksum or _announced_checksum(response):
        algorithm, expected = checksum
        with target.open("rb") as content:
            found = hashlib.file_digest(content, algorithm).hexdigest()
        if found != expected.lower():
            raise _BadAnswer(f"sent a file whose {algorithm} checksum is {found}, not {expected}")


def _announced_checksum(response: requests.Response) -> tuple[str, str] | None:
    """Google's storage, which serves Kaggle's archives, states each one's MD5."""
    stated = re.search(r"md5=([\w+/]{22}==)", response.headers.get("x-goog-hash", ""))
    return ("md5", base64.b64decode(stated[1]).hex()) if stated else None
