"""Downloads run against a stand-in on loopback, with the pinned counts scaled down to match it."""

import base64
import hashlib
import io
import json
import socket
import threading
import time
import zipfile
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import h5py
import numpy as np
import pytest
from PIL import Image

from tumorbench.datasets.layout import open_dataset
from tumorbench.errors import UserError
from tumorbench.sources import download
from tumorbench.sources.catalog import download_notice, load, locate
from tumorbench.sources.named import brisc, figshare, kaggle, lgg, mendeley

CLASSES = ["glioma", "meningioma", "notumor", "pituitary"]
KAGGLE_CALL = "/v1/datasets.DatasetApiService/DownloadDataset"
MENDELEY_LISTING = "/public-api/datasets/zwr4ntf94j/files?folder_id=root&version=5"
SCAN = np.arange(12, dtype="i2").reshape(3, 4) * 300
SLICES = {1: (1, "100360"), 2: (2, "MR040240"), 3: (2, "MR040240B"), 10: (3, "007")}


def png(values):
    content = io.BytesIO()
    Image.fromarray(np.array(values, "u1")).save(content, "PNG")
    return content.getvalue()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def class_folders(*splits):
    return {f"{split}/{label}/{label}.jpg": png([[9, 9]]) for split in splits for label in CLASSES}


def mat(label, patient):
    content = io.BytesIO()
    with h5py.File(content, "w", userblock_size=512) as file:
        file["cjdata/image"], file["cjdata/tumorMask"] = SCAN.T, (SCAN == 300).T.astype("u1")
        file["cjdata/label"] = [[float(label)]]
        file["cjdata/PID"] = np.array([[ord(letter)] for letter in patient], "u2")
    return content.getvalue()


class StandIn(BaseHTTPRequestHandler):
    """Gives each path's answers in turn, repeating the last. An answer is (status, headers, body)."""

    def do_GET(self):
        query = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, json.loads(query or "null")))
        answers = self.server.answers.get(self.path, [(404, {}, b"")])
        status, headers, body = answers.pop(0) if len(answers) > 1 else answers[0]
        if status == "stall":
            time.sleep(0.4)
            return
        self.send_response(403 if self.headers["User-Agent"].lower().startswith("python") else status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def host(monkeypatch, cache):
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    server.answers, server.seen, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(download, "KAGGLE_API", f"{server.url}/v1")
    monkeypatch.setattr(mendeley, "API", f"{server.url}/public-api")
    monkeypatch.setattr(figshare, "FILES", f"{server.url}/files")
    monkeypatch.setattr(figshare, "API", f"{server.url}/api")
    monkeypatch.setattr(download, "PAUSES", (0, 0))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def small(monkeypatch):
    both = {"train": (1, 1, 1, 1), "test": (1, 1, 1, 1)}
    counts = {
        kaggle: {"images": both},
        mendeley: {"images": both, "also_published": {"test": (1, 2, 1, 1)}},
        brisc: {"images": both, "masks": 6},
        figshare: {"images": {"": (2, 1, 0, 1)}, "masks": 4, "patients": 3},
    }
    for module, changes in counts.items():
        monkeypatch.setattr(module, "SOURCE", replace(module.SOURCE, **changes))


def stored(body, checked=None):
    md5 = base64.b64encode(hashlib.md5(checked or body).digest()).decode()
    return 200, {"x-goog-hash": f"crc32c=AAAAAA==, md5={md5}"}, body


def redirect(host, path, *answers):
    host.answers[path] = [(302, {"Location": f"{host.url}/storage{path}"}, b"")]
    host.answers[f"/storage{path}"] = list(answers)


def kept(cache):
    return [file.name for file in cache.iterdir() if file.suffix != ".lock"]


KAGGLE = zipped(class_folders("Training", "Testing"))
MENDELEY = zipped(
    class_folders("Epic and CSCR hospital Dataset/Train", "Epic and CSCR hospital Dataset/Test")
)
CUT_SHORT = (200, {"Content-Length": len(KAGGLE)}, KAGGLE[:500])


def test_kaggle_is_pinned_and_downloaded_once(host, small):
    redirect(host, KAGGLE_CALL, stored(KAGGLE))
    for _ in range(2):
        assert list(load("kaggle", None).table["label"]) == CLASSES * 2
    pin = {
        "ownerSlug": "masoudnickparvar",
        "datasetSlug": "brain-tumor-mri-dataset",
        "datasetVersionNumber": 2,
    }
    assert host.seen == [("POST", KAGGLE_CALL, pin), ("GET", f"/storage{KAGGLE_CALL}", None)]


def test_a_download_is_announced_with_its_size_until_it_is_in_the_cache(host, small, capsys):
    assert "880 MB" in download_notice("figshare") and download_notice("phantom") is None
    host.answers[KAGGLE_CALL] = [(403, {}, b"")]
    with pytest.raises(UserError):
        load("kaggle", None)
    assert "(about 170 MB) will be downloaded" in capsys.readouterr().err
    redirect(host, KAGGLE_CALL, stored(KAGGLE))
    load("kaggle", None)
    assert download_notice("kaggle") is None


def test_passing_faults_are_retried(host, small, cache):
    (cache / ".partial-kaggle-v2.zip").write_bytes(b"of a run that was killed")
    redirect(host, KAGGLE_CALL, (503, {}, b""), CUT_SHORT, stored(KAGGLE))
    assert len(load("kaggle", None)) == 8
    assert kept(cache) == ["kaggle-v2.zip"]


@pytest.mark.parametrize(
    ("answer", "cause", "attempts"),
    [
        ((202, {}, b""), "answered 202", 3),
        ((200, {"Content-Type": "text/html"}, b"<html>Sign in</html>"), "not a complete zip", 3),
        (CUT_SHORT, "broke off", 3),
        (stored(KAGGLE, checked=b"other"), "md5 checksum", 3),
        ((403, {}, b""), "answered 403", 1),
        (stored(zipped(class_folders("Training", "val"))), "test/glioma images: 0 instead of 1", 1),
        (("stall", {}, b""), "stopped answering", 3),
    ],
    ids=["empty 202", "html", "short", "checksum", "refused", "other version", "silent"],
)
def test_a_failed_download_says_why_and_leaves_nothing(
    host, small, cache, monkeypatch, answer, cause, attempts
):
    if answer[0] == "stall":
        monkeypatch.setattr(download, "TIMEOUT", (5, 0.2))
    host.answers[KAGGLE_CALL] = [answer]
    with pytest.raises(UserError, match=f"(?s){cause}.*-S source=data/<name>"):
        load("kaggle", None)
    assert len(host.seen) == attempts
    assert kept(cache) == []


def test_an_unreachable_figshare_names_the_ways_on(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(figshare, "FILES", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setattr(figshare, "API", figshare.FILES)
        with pytest.raises(
            UserError,
            match=r"(?s)cannot be reached.*source=data/<name>.*reference=data/<name>.*reference=none",
        ):
            locate("figshare")


def test_mendeley_is_checked_against_its_listing(host, small, cache):
    details = {"download_url": f"{host.url}/file", "sha256_hash": hashlib.sha256(MENDELEY).hexdigest()}
    listing = [
        {"filename": "Epic and CSCR hospital Dataset.zip", "size": len(MENDELEY), "content_details": details}
    ]
    host.answers[MENDELEY_LISTING] = [(200, {}, json.dumps(listing).encode())]
    redirect(host, "/file", (200, {}, KAGGLE))
    with pytest.raises(UserError, match="sha256 checksum"):
        load("mendeley", None)
    assert kept(cache) == []
    redirect(host, "/file", (200, {}, MENDELEY))
    assert list(load("mendeley", None).table["split"]) == ["test"] * 4 + ["train"] * 4


@pytest.mark.parametrize("listing", [(403, {}, b""), (200, {}, b"<html>"), (200, {}, b'{"error": 1}')])
def test_mendeley_falls_back_on_the_whole_record(host, small, listing):
    host.answers[MENDELEY_LISTING] = [listing]
    redirect(host, "/public-api/zip/zwr4ntf94j/download/5", (200, {}, zipped({"Record/Epic.zip": MENDELEY})))
    dataset = load("mendeley", None)
    assert dataset.table["path"].iat[0] == "Test/glioma/glioma.jpg"
    assert dataset.image(0).tolist() == [[9, 9]]


def test_mendeleys_two_published_counts_are_both_accepted(tmp_path, small):
    files = class_folders("Train", "Test") | {"Test/meningioma/2.jpg": png([[1]])}
    (tmp_path / "m.zip").write_bytes(zipped(files))
    assert len(load("mendeley", tmp_path / "m.zip")) == 9


def test_brisc_pairs_masks_by_name(host, small):
    files = {"brisc2025/manifest.csv": "relative_path,filename,task\n"}
    for split in ("train", "test"):
        for label in ("glioma", "meningioma", "no_tumor", "pituitary"):
            stem = f"brisc2025_{split}_00001_{label[:2]}_ax_t1"
            files[f"brisc2025/classification_task/{split}/{label}/{stem}.jpg"] = png([[9, 9, 9, 9]])
            if label != "no_tumor":
                files[f"brisc2025/segmentation_task/{split}/images/{stem}.jpg"] = png([[9, 9, 9, 9]])
                files[f"brisc2025/segmentation_task/{split}/masks/{stem}.png"] = png([[0, 7, 246, 255]])
    redirect(host, KAGGLE_CALL, stored(zipped(files)))
    dataset = load("brisc", None)
    assert host.seen[0][2] == {
        "ownerSlug": "briscdataset",
        "datasetSlug": "brisc2025",
        "datasetVersionNumber": 6,
    }
    assert list(dataset.table["label"]) == CLASSES * 2
    assert dataset.table["mask"].iat[5] == "segmentation_task/train/masks/brisc2025_train_00001_me_ax_t1.png"
    assert dataset.mask(0).tolist() == [[False, False, True, True]]
    assert dataset.mask(2) is None


@pytest.mark.parametrize("form", ["download", "second route", "mat files", "zips", "zip of zips", "one zip"])
def test_figshare_in_every_form(host, small, tmp_path, monkeypatch, form):
    mats = {f"{number}.mat": mat(*about) for number, about in SLICES.items()}
    parts = {
        f"brainTumorDataPublic_{name[:-4]}.zip": zipped({name: content}) for name, content in mats.items()
    }
    if form in ("download", "second route"):
        for file, content in enumerate(parts.values()):
            host.answers[f"/files/{file}"] = [(403, {}, b"")]
            redirect(host, f"/files/{file}" if form == "download" else f"/api/{file}", (200, {}, content))
        monkeypatch.setattr(
            figshare, "MD5", dict(enumerate(hashlib.md5(c).hexdigest() for c in parts.values()))
        )
        archives = {f"figshare-{file}.zip": partial(figshare.download, file) for file in figshare.MD5}
        monkeypatch.setattr(figshare, "SOURCE", replace(figshare.SOURCE, archives=archives))
        dataset = load("figshare", None)
    else:
        files = (mats if form in ("mat files", "one zip") else parts) | {"cvind.mat": b"", "README.txt": b""}
        if form in ("zip of zips", "one zip"):
            files = {"1512427.zip": zipped(files)}
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        dataset = load("figshare", tmp_path / "1512427.zip" if len(files) == 1 else tmp_path)

    assert list(dataset.table["label"]) == ["meningioma", "glioma", "glioma", "pituitary"]
    assert list(dataset.table["patient"]) == ["100360", "MR040240", "MR040240", "007"]
    np.testing.assert_array_equal(dataset.image(3), np.rint(SCAN / 3300 * 255))
    np.testing.assert_array_equal(dataset.mask(3), SCAN == 300)


def test_figshare_files_are_converted_again_when_they_change(tmp_path, cache):
    for patient in ("1", "2"):
        (tmp_path / "1.mat").write_bytes(mat(1, patient))
        assert list(locate(str(tmp_path)).table["patient"]) == [patient]
    (tmp_path / "2.mat").write_bytes(b"damaged")
    with pytest.raises(UserError, match=r"2\.mat"):
        locate(str(tmp_path))
    assert len(kept(cache)) == 2


def test_wrong_requests(tmp_path):
    (tmp_path / "k.zip").write_bytes(KAGGLE)
    for name, source, message in [
        ("kagle", None, "brisc, figshare, kaggle, lgg, mendeley, own, phantom"),
        ("phantom", tmp_path, "-S dataset=own"),
        ("kaggle", tmp_path / "k.zip", "train/glioma images: 1 instead of 1,400"),
    ]:
        with pytest.raises(UserError, match=message):
            load(name, source)
    with pytest.raises(UserError, match="neither a dataset"):
        locate(str(tmp_path / "absent"))
    assert len(load("own", tmp_path / "k.zip")) == 8


def test_the_real_datasets_are_what_they_say(real_data):
    kaggle = load("kaggle", real_data / "kaggle-v2")
    assert kaggle.table["split"].value_counts().to_dict() == {"train": 5600, "test": 1600}
    assert len(load("figshare", real_data / "figshare-256")) == 3064
    with pytest.raises(UserError, match="is not the Mendeley"):
        load("mendeley", real_data / "kaggle-v2")


def test_real_mat_files_agree_with_an_independent_conversion(real_data):
    ours, theirs = locate(str(real_data / "figshare-mat")), open_dataset(real_data / "figshare-256")
    for row, number in enumerate([1, 1533, 2298]):
        twin = list(theirs.table["path"]).index(f"images/{number}.jpg")
        for column in ("label", "patient"):
            assert ours.table[column].iat[row] == theirs.table[column].iat[twin]
        image, mask = (
            full.reshape(256, 2, 256, 2).mean(axis=(1, 3)) for full in (ours.image(row), ours.mask(row))
        )
        assert np.corrcoef(image.ravel(), theirs.image(twin).ravel())[0, 1] > 0.99
        assert 2 * (mask * theirs.mask(twin)).sum() / (mask.sum() + theirs.mask(twin).sum()) > 0.9


def lgg_files(folder):
    """Twelve slices a patient, with the tumour in four. The second patient has no contrast T1."""
    files, areas = {}, [0, 0, 0, 0, 0, 0, 0, 1, 4, 3, 2, 0]
    scans = {"TCGA_CS_4941_19960909": 100, "TCGA_DU_A5TP_19970614": 50, "TCGA_HT_7473_19970826": 100}
    for scan, contrast in scans.items():
        for number, area in enumerate(areas, 1):
            image, mask = np.zeros((16, 16, 3), "u1"), np.zeros((16, 16), "u1")
            image[:6, :6] = 20, 50 + number, contrast + number
            mask[0, :area] = 255
            for suffix, values in (("", image), ("_mask", mask)):
                Image.fromarray(values).save(content := io.BytesIO(), "TIFF")
                files[f"{folder}/{scan}/{scan}_{number}{suffix}.tif"] = content.getvalue()
    return files


def test_lgg_gives_contrast_slices_with_and_far_from_the_tumour(host, monkeypatch, tmp_path):
    monkeypatch.setattr(lgg, "SOURCE", replace(lgg.SOURCE, patients=2))
    twice = zipped(lgg_files("kaggle_3m") | lgg_files("lgg-mri-segmentation/kaggle_3m"))
    host.answers[KAGGLE_CALL] = [(200, {}, twice)]
    assert "not for commercial use" in download_notice("lgg")
    (tmp_path / "copy.zip").write_bytes(zipped(lgg_files("anywhere")))
    for dataset in (locate("lgg"), locate(str(tmp_path / "copy.zip"))):
        numbers = [dataset.image(row)[0, 0] - 100 for row in range(len(dataset))]
        assert numbers == [9, 10, 11, 1, 3, 5] * 2 and dataset.about.name == "lgg"
        assert list(dataset.table["label"]) == (["glioma"] * 3 + ["notumor"] * 3) * 2
        assert set(dataset.table["patient"]) == {"TCGA_CS_4941", "TCGA_HT_7473"}
    assert host.seen[0][2] == {
        "ownerSlug": "mateuszbuda",
        "datasetSlug": "lgg-mri-segmentation",
        "datasetVersionNumber": 2,
    }
