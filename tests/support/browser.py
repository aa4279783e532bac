"""Headless Chromium for the tests of pages. Import ``browser`` into a conftest to use it."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

LAPTOP_VIEWPORT, PHONE_VIEWPORT = {"width": 1366, "height": 800}, {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if executable is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable)
        yield chromium
        chromium.close()


@contextmanager
def open_monitored_page(browser, origin, viewport=LAPTOP_VIEWPORT):
    """Yield a page that fails the test on a console error, a dialog, or a request outside ``origin``."""
    errors = []

    def block_request(route):
        errors.append(f"external request: {route.request.url}")
        route.abort()

    with browser.new_context(viewport=viewport) as context:
        # Playwright's driver evaluates the pattern, so requests to ``origin`` need no round trip through Python.
        context.route(re.compile(f"^(?!{re.escape(origin)})"), block_request)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: (errors.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        yield page
    assert not errors
