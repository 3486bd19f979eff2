import os
import shutil

import pytest

from tests.integration.server import serve

# Chromium would otherwise call its makers.
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("console") / "data") as running:
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def refusals():
    """The statuses of the requests that a test means to be refused. Chromium logs each as an error."""
    return []


@pytest.fixture
def page(browser, server, refusals):
    """Fails its test on any other console error, any dialog, and any request to another host."""
    faults = []
    with browser.new_context(base_url=server.url) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: server.url in request.url or faults.append(request.url))
        yield page
    assert len(faults) == len(refusals), faults
    assert all(f"status of {status}" in fault for status, fault in zip(refusals, faults, strict=True)), faults
