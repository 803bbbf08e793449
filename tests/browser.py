"""Chromium, for the pages. The tests that need it are skipped where it is not on the PATH."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def opened(path, **options):
    """On a phone's screen. The page must raise no error, ask for nothing, and fit."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        page, faults = browser.new_page(viewport={"width": 390, "height": 700}, **options), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
        page.goto(path.as_uri())
        yield page
        assert faults == [] and page.evaluate("document.documentElement.scrollWidth") <= 390
