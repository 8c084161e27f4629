"""These tests drive Chromium. They are left out where it is missing, except in CI."""

import importlib.util
import os
import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
AVAILABLE = CHROMIUM and importlib.util.find_spec("playwright")
collect_ignore_glob = [] if AVAILABLE or os.environ.get("CI") else ["*.py"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    assert CHROMIUM, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a saved explanation. Any script error, dialog or further request fails the test."""
    surprises = []
    context = browser.new_context(offline=True)

    def open_page(explanation, width=1280, height=720, suffix="html"):
        file = tmp_path / f"explanation.{suffix}"
        explanation.save(file)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("pageerror", lambda error: surprises.append(error))
        page.on("dialog", lambda dialog: (surprises.append(dialog), dialog.dismiss()))
        page.on("request", lambda sent: sent.url == file.as_uri() or surprises.append(sent.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    context.close()
    assert not surprises
