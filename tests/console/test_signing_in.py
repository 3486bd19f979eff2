"""The console of a server with a key, under a path prefix; and of a read-only one. In Chromium."""

import json
import os
import subprocess

import pytest
from playwright.sync_api import expect

from tests.console.test_browser import downloaded, press
from tests.integration.helpers import TINY, endless_job, submit, train
from tests.integration.server import serve

pytestmark = pytest.mark.slow

KEY = "the-consoles-key"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("keyed"), env={"SVM_API_KEY": KEY, "SVM_ROOT_PATH": "/tools/svm"}) as running:
        running.client.headers["Authorization"] = f"Bearer {KEY}"
        yield running


def test_after_signing_in_everything_works_and_no_page_holds_the_key(page, client, refusals):
    refusals += [401, 401, 401]
    page.goto(f"/tools/svm/console/models/{train(client, TINY | {'alias': 'live'})['id']}")
    page.get_by_label("API key").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not this server’s key")
    page.get_by_label("API key").fill(KEY)
    press(page, "Sign in")

    expect(page.locator(".heading .chip")).to_have_text("live")
    page.locator("figure img").first.scroll_into_view_if_needed()
    expect(page.locator("figure img").first).not_to_have_js_property("naturalWidth", 0)
    assert downloaded(page, page.get_by_role("link", name="Download", exact=True))
    press(page, "Predict")
    command = page.text_content("#curl") + " -s --noproxy '*'"
    assert "predictions" in json.loads(
        subprocess.check_output(command, shell=True, env=os.environ | {"SVM_API_KEY": KEY})
    )
    assert KEY not in page.content()
    assert page.evaluate("document.cookie") == ""

    page.goto(f"/tools/svm/console/models/{submit(client, endless_job())}")
    expect(page.locator("#progress")).to_contain_text("Training…")
    press(page, "Cancel")
    page.wait_for_url("**/tools/svm/console/models")
    press(page, "Sign out")
    expect(page.get_by_label("API key")).to_be_visible()


def test_a_read_only_console_offers_no_changes(browser, client, tmp_path):
    (tmp_path / "tiny.svm").write_bytes(client.get(f"/models/{train(client, TINY)['id']}/file").content)
    flags = ["--read-only", "--model", f"tiny={tmp_path / 'tiny.svm'}"]
    with serve(tmp_path / "data", flags=flags) as frozen, browser.new_context(base_url=frozen.url) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto("/")
        expect(page.locator(".models .chip")).to_have_text("tiny")
        expect(page.get_by_role("link", name="Train")).to_have_count(0)
        page.locator(".models a").click()
        press(page, "Predict")
        expect(page.locator(".prediction")).to_be_visible()
        expect(page.get_by_role("button", name="Delete")).to_have_count(0)
        page.goto("/console/playground")
        expect(page.locator("#readout")).to_contain_text("support vector")
        expect(page.get_by_role("button", name="Save as a model")).to_have_count(0)
        assert not faults
