"""The console's flows, in Chromium."""

import csv
import io
import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from svm_core.formats import native
from tests.integration.helpers import EXAMPLES, TINY, endless_job, everything_stored, submit, train

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)>'\"$(echo)`x`{{7*7}}"
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def drop(page, name, text):
    page.goto("/")
    page.evaluate(DROP, [name, text])


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def trained(page, client):
    press(page, "Train the model")
    page.wait_for_url("**/console/models/*")
    return client.get(f"/models/{page.url.rpartition('/')[2]}").json()


def run_curl(page):
    return json.loads(subprocess.check_output(page.text_content("#curl") + " -s --noproxy '*'", shell=True))


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path()


def test_from_a_file_to_predictions_and_then_deletion(page, client):
    page.goto("/")
    page.set_input_files("#file", EXAMPLES / "fruit.csv")
    expect(page.get_by_label("Column to predict")).to_have_value("fruit")
    expect(page.get_by_label("Read peel as")).to_have_value("category")
    page.get_by_label("Give probabilities").check()
    model = trained(page, client)
    expect(page.locator(".verdict")).to_contain_text("rows that it had not seen")
    expect(page.locator(".bar.muted")).to_contain_text("33.3%")
    expect(page.locator(".warnings").first).to_contain_text("only numbers the rows")

    page.get_by_label("weight", exact=True).fill("60")
    page.get_by_label("width", exact=True).fill("4.6")
    page.get_by_label("peel", exact=True).select_option("green")
    press(page, "Predict")
    expect(page.locator(".prediction")).to_have_text("lime")
    assert run_curl(page)["predictions"] == ["lime"]

    page.get_by_label("File of rows").set_input_files(EXAMPLES / "basket.csv")
    page.get_by_label("Column to copy").fill("id")
    table = downloaded(page, page.get_by_text("Download predictions")).read_text().splitlines()
    assert [row[:2] for row in csv.reader(table)] == [["id", "prediction"], ["101", "lime"], ["102", "grapefruit"]]
    file = downloaded(page, page.get_by_role("link", name="Download"))
    assert native.loads(file.read_bytes()).summary.classes == model["classes"]

    press(page, "Delete")
    press(page, "Delete it")
    page.wait_for_url("**/console/models")
    assert client.get(f"/models/{model['id']}").status_code == 404


def test_the_choices_of_columns_and_settings_reach_the_model(page, client):
    page.goto("/")
    press(page, "Try an example")
    page.get_by_label("Column to predict").select_option("weight")
    expect(page.get_by_label("Kind of answer")).to_have_value("regression")
    page.get_by_label("Read width as").select_option("category")
    page.get_by_label("Read peel as").select_option("ignore")
    page.get_by_text("All settings").click()
    page.get_by_label("kernel", exact=True).select_option("linear")
    page.get_by_label("validation", exact=True).fill("0.25")
    chosen = {"target": "weight", "task": "regression", "types": {"width": "category"}, "ignore": ["peel"]}
    params = trained(page, client)["params"]
    assert params == params | chosen | {"kernel": "linear", "validation": 0.25, "cv": None}
    expect(page.locator(".verdict")).to_contain_text("typically off by")


def test_plots_load_in_the_systems_theme_and_on_the_chosen_columns(page, client):
    rows = {"features": [[n, n % 2, n % 3] for n in range(8)], "labels": list("aaaabbbb")}
    page.emulate_media(color_scheme="dark")
    page.goto(f"/console/models/{train(client, rows)['id']}")
    with page.expect_response(re.compile(r"boundary\.svg\?theme=dark&x=x2&y=x0")) as plot:
        page.get_by_label("Across").scroll_into_view_if_needed()
        page.get_by_label("Across").select_option("x2")
    assert plot.value.ok
    with page.expect_response(re.compile(r"effect\.svg\?theme=dark&column=x1")) as plot:
        page.get_by_label("Column", exact=True).scroll_into_view_if_needed()
        page.get_by_label("Column", exact=True).select_option("x1")
    assert plot.value.ok
    for image in page.locator("figure img").all():
        image.scroll_into_view_if_needed()
        expect(image).not_to_have_js_property("naturalWidth", 0)


def test_errors_appear_where_they_arose(page, server, refusals):
    refusals += [422] * 3
    before = everything_stored(server)
    drop(page, "empty.csv", "")
    expect(page.locator("#file-error")).to_contain_text("empty.csv")

    page.set_input_files("#file", EXAMPLES / "fruit.csv")
    page.get_by_text("All settings").click()
    page.get_by_label("C", exact=True).fill("-1")
    page.get_by_text("All settings").click()
    press(page, "Train the model")
    expect(page.locator(".field:has(#set-C) .error")).to_contain_text("'C' cannot be")
    expect(page.get_by_label("C", exact=True)).to_be_focused()

    page.get_by_label("C", exact=True).fill("")
    page.get_by_label("max_iter").fill("1")
    press(page, "Train the model")
    expect(page.locator(".error:not(:empty)")).to_contain_text("max_iter")
    assert everything_stored(server) == before

    page.goto(f"/console/models/{train(server.client, TINY)['id']}")
    page.locator("#cell-0").fill("much")
    press(page, "Predict")
    expect(page.locator("#ask .error")).to_contain_text("much")


def test_training_shows_progress_and_can_be_cancelled_from_either_page(page, client):
    job = dict(endless_job())
    model_id = submit(client, job)
    page.goto(f"/console/models/{model_id}")
    expect(page.get_by_role("status")).to_have_text("Training…")
    press(page, "Cancel")
    page.wait_for_url("**/console/models")
    assert client.get(f"/models/{model_id}").status_code == 404

    drop(
        page,
        "long.csv",
        as_csv([*row, label] for row, label in zip(job.pop("features"), job.pop("labels"), strict=True)),
    )
    page.get_by_text("All settings").click()
    for name in job.keys() - {"wait"}:
        field = page.locator(f"#set-{name}")
        field.fill(str(job[name])) if field.get_attribute("list") else field.select_option(job[name])
    press(page, "Train the model")
    expect(page.get_by_role("status")).to_have_text("Training…")
    press(page, "Cancel")
    expect(page.get_by_text("Train the model")).to_be_focused()
    assert client.get("/models?status=training").json()["items"] == []


def test_hostile_names_and_labels_stay_text(page, client):
    rows = [[n, f"c{HOSTILE}{n % 2}", n % 3, f"{HOSTILE}{n // 6}"] for n in range(12)]
    drop(page, f"{HOSTILE}.csv", as_csv([[f"a{HOSTILE}", "</select><b>", "submit", f"t{HOSTILE}"], *rows]))
    expect(page.locator("#file-name")).to_have_text(f"{HOSTILE}.csv")
    expect(page.locator("tbody th").first).to_have_text(f"a{HOSTILE}")
    page.get_by_label("Read </select><b> as").select_option("category")
    trained(page, client)

    expect(page.locator("h1")).to_have_text(f"{HOSTILE}.csv")
    page.get_by_label(f"a{HOSTILE}").fill("0")
    press(page, "Predict")
    expect(page.locator(".prediction")).to_have_text(f"{HOSTILE}0")
    assert run_curl(page)["predictions"] == [f"{HOSTILE}0"]
    expect(page.locator("img[src=x]")).to_have_count(0)
    page.get_by_role("link", name="Models").click()
    expect(page.locator(".models a").first).to_have_text(f"{HOSTILE}.csv")


def test_the_playground_follows_its_controls_and_stores_only_when_asked(page, server):
    before = everything_stored(server)
    page.goto("/console/playground")
    boundary, readout = page.locator("#regions path").nth(1), page.locator("#readout")
    expect(readout).to_contain_text("of 70 points")
    for change in (
        lambda: page.get_by_role("slider", name="C", exact=True).fill("2"),
        lambda: page.get_by_role("slider", name="gamma").fill("1"),
        lambda: press(page, "Circles"),
        lambda: page.get_by_label("Kernel").select_option("poly"),
        lambda: press(page, "Blobs"),
    ):
        drawn = boundary.get_attribute("d")
        change()
        expect(boundary).not_to_have_attribute("d", drawn)

    page.get_by_label("Kernel").select_option("linear")
    press(page, "Clear")
    page.locator("#board").focus()
    for key in ["ArrowLeft"] * 5 + ["a"] + ["ArrowRight"] * 10 + ["b", "ArrowUp", "ArrowUp", "a", "Delete"]:
        page.keyboard.press(key)
    expect(readout).to_contain_text("2 of 2 points")
    page.locator("#board").click(position={"x": 20, "y": 20})
    expect(readout).to_contain_text("2 of 3 points")
    assert everything_stored(server) == before

    press(page, "Save as a model")
    page.wait_for_url("**/console/models/*")
    model = server.client.get(f"/models/{page.url.rpartition('/')[2]}").json()
    assert model["w"][0] == pytest.approx([1, 0], abs=1e-3)


def test_stepping_through_smo_marks_the_pair_and_raises_the_objective(page):
    page.goto("/console/playground")
    page.get_by_label("Step through").check()
    expect(page.locator("#step-value")).to_contain_text("1 of")
    expect(page.locator("#points .chosen")).to_have_count(2)
    expect(page.locator("#points .ring")).to_have_count(2)
    first = float(page.text_content("#objective"))
    press(page, "Next")
    expect(page.locator("#step-value")).to_contain_text("2 of")
    assert float(page.text_content("#objective")) > first
    press(page, "Back")
    expect(page.locator("#step-value")).to_contain_text("1 of")
    press(page, "Play")
    expect(page.locator("#step-value")).to_have_text(re.compile(r"^([3-9]|\d\d+) of"))


def test_every_page_fits_a_phone_and_every_control_has_a_label(page, client):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    for path in f"/console/models/{train(client, TINY)['id']}", "/console/models", "/console/playground", "/":
        page.goto(path)
        if path == "/":
            press(page, "Try an example")
            page.get_by_text("All settings").click()
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        controls = page.locator("input, select, textarea")
        assert controls.evaluate_all("all => all.filter(one => !one.labels.length && !one.ariaLabel).length") == 0
