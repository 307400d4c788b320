"""Open a page from disk in Chromium, with no network."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def opened(file, needs_web=False):
    """The block fails on a script's error, a dialog, a missing file, or a request for anything but a file.

    A page that `needs_web` is only looked at, for what it shows without.
    """
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page, faults = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True), []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: faults.append(what))
        page.on("requestfailed", lambda sent: "ABORTED" in sent.failure or faults.append(sent))
        page.on("request", lambda sent: sent.url.startswith(("file:", "blob:")) or faults.append(sent))
        page.goto(file.as_uri())
        yield page
        browser.close()
    assert needs_web or not faults
