import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.brokers import MOSQUITTO, PATIENCE, Embedded, Mosquitto
from tests.programs import lacking
from tests.web.sites import EVERY_FEED, TOKEN, Site


@pytest.fixture(scope="package")
def site():
    """One worker for many tests, each of which leaves the others' streams alone."""
    with (
        Mosquitto() if MOSQUITTO else Embedded() as broker,
        Site(broker, EVERY_FEED, http_token=TOKEN) as worker,
    ):
        worker.fill()
        yield worker


@pytest.fixture(scope="module")  # no wider, as Playwright keeps an event loop running meanwhile
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        lacking("Chromium")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """Its `complaints` are the console's, any dialogs, and uncaught errors; there must be none."""
    page = browser.new_page()
    page.set_default_timeout(1000 * PATIENCE)
    page.add_init_script(f"if (location.host) sessionStorage.token ??= '{TOKEN}'")
    page.complaints = complaints = []
    page.on("console", lambda line: line.type == "debug" or complaints.append(line.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert complaints == []
