"""Export and import through a real server and the real command."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from svm_core.formats import native
from svm_core.plots.kinds import KINDS
from tests.integration.helpers import FRUIT, ask, svm, train, train_file
from tests.integration.server import SVM, serve
from tests.libsvm_tools import Tools, as_text
from tests.svm_core.helpers import blobs
from tests.svm_core.test_broken_models import opened, sealed

ROWS, LABELS = blobs(60, 3, 3, distance=4)
ROWS *= [1, 100, 1e4]


@pytest.fixture(scope="module")
def model(server):
    return train(server.client, {"features": ROWS, "labels": LABELS, "kernel": "rbf", "probability": True})


def download(client, model, format, **query):
    response = client.get(f"/models/{model['id']}/file", params={"format": format} | query)
    assert response.status_code == 200, response.text
    return response


def imported(client, **request):
    response = client.post("/models", **request)
    assert response.status_code == 201, response.text
    assert client.get(response.headers["Location"]).json() == response.json()
    return response.json()


def test_our_own_file_comes_back_as_the_same_model(client):
    original = train_file(client, FRUIT, target="fruit", cv=2)
    file = download(client, original, "native").content
    as_form = imported(client, files={"file": file}, data={"tags": '{"a": 1}'})
    as_body = imported(client, content=file, params={"tags": '{"a": 1}'})
    for copy in as_form, as_body:
        assert copy == original | {"id": copy["id"], "created_at": copy["created_at"], "tags": {"a": 1}}
        assert ask(client, copy, FRUIT)["predictions"] == ask(client, original, FRUIT)["predictions"]


def test_an_alias_is_set_on_import_and_taken_on_export(client, model):
    copy = imported(client, content=download(client, model, "native").content, params={"alias": "imported"})
    assert copy["aliases"] == ["imported"]
    assert copy["id"] in download(client, {"id": "imported"}, "onnx").headers["Content-Disposition"]


@pytest.mark.slow
def test_a_read_only_server_exports_but_does_not_import(client, model, tmp_path):
    (path := tmp_path / "model.svm").write_bytes(download(client, model, "native").content)
    with serve(tmp_path / "data", env={"SVM_READ_ONLY": "true", "SVM_MODELS": json.dumps({"m": str(path)})}) as server:
        assert download(server.client, {"id": "m"}, "onnx").content == download(client, model, "onnx").content
        broken_form = {"Content-Type": "multipart/form-data"}  # Reading the body would find that fault first.
        assert server.client.post("/models", content=b"x", headers=broken_form).json()["code"] == "read_only"


def test_onnx_and_libsvm_answer_as_the_service(client, model, tmp_path):
    ours = ask(client, model, as_text(ROWS))["predictions"]
    session = onnxruntime.InferenceSession(download(client, model, "onnx").content)
    assert session.run(None, {"features": ROWS})[0].tolist() == ours

    file = download(client, model, "libsvm")
    assert file.headers["Content-Disposition"] == f'attachment; filename="{model["id"]}.model"'
    ranges = client.get(file.links["related"]["url"]).content
    copy = imported(client, files={"file": file.content, "range": ranges})
    assert ask(client, copy, as_text(ROWS))["predictions"] == ours
    assert Tools(tmp_path).predict(file.content, as_text(ROWS), ranges, True)[0].tolist() == ours


def test_the_default_model_exports_as_onnx_and_names_the_kernel_for_libsvm(client):
    model = train(client, {"features": ROWS, "labels": LABELS})
    ours = ask(client, model, as_text(ROWS), include=["decision_values"])
    session = onnxruntime.InferenceSession(download(client, model, "onnx").content)
    labels, values = session.run(None, {"features": ROWS})
    assert labels.tolist() == ours["predictions"]
    assert values.tolist() == [pytest.approx(row, abs=1e-8) for row in ours["decision_values"]]
    assert "kernel 'rbf'" in client.get(f"/models/{model['id']}/file?format=libsvm").json()["detail"]


def test_a_refused_export_gives_its_reason(client):
    named = train(client, {"features": [[0], [1]], "labels": ["a", "b"], "kernel": "rbf"})
    response = client.get(f"/models/{named['id']}/file?format=libsvm")
    assert (response.status_code, response.json()["code"]) == (422, "cannot_export")
    assert "number_classes" in response.json()["detail"]
    numbered = download(client, named, "libsvm", number_classes=True)
    assert b"label 1 0" in numbered.content
    assert "Link" not in numbered.headers


def test_a_refused_import_stores_nothing(client, model, stores_nothing):
    file, text = download(client, model, "native").content, download(client, model, "libsvm").content
    manifest, arrays = opened(file)
    later = sealed(manifest | {"format_version": native.FORMAT_VERSION + 1}, arrays)
    for request, reason in [
        ({"content": b""}, "not an svm-service model file"),
        ({"json": {"file": "model.svm"}}, "not an svm-service model file"),
        ({"files": {"file": FRUIT}}, "nor a LIBSVM model"),
        ({"content": file[:-1]}, "cut short"),
        ({"content": later}, "Upgrade"),
        ({"content": sealed(manifest, arrays | {"sides": arrays["sides"] + 9})}, "inconsistent"),
        ({"content": text[:-9]}, "cut short"),
        ({"files": {"file": text, "range": FRUIT}}, "range file"),
        ({"files": {"file": text, "range": b""}}, "range file needs a line `x`"),
        ({"files": {"file": text, "range": b"\xff\xfe\n"}}, "range file needs a line `x`"),
        ({"files": {"file": text}, "data": {"range": "model.range"}}, "range=@FILE"),
        ({"files": {"file": file, "range": b"x\n0 1\n"}}, "for a LIBSVM model"),
        ({"content": file, "params": {"alias": "../x"}}, "alias"),
        ({"content": file, "params": {"tag": "x"}}, "Did you mean 'tags'"),
    ]:
        response = client.post("/models", **request)
        assert (response.status_code, reason in response.json()["detail"]) == (422, True), response.text


@pytest.fixture(scope="module", params=["-s 0 -b 1", "-s 0 -t 0", "-s 2", "-s 3", "-s 3 -t 0 -p 99"])
def foreign(request, server, tmp_path_factory):
    """A model that svm-train wrote, as imported; and the tools, beside its file."""
    tools = Tools(tmp_path_factory.mktemp("libsvm"))
    file, ranges = tools.train(as_text(ROWS, LABELS), request.param, "-l 0")
    tools.put(**{"model.range": ranges, "rows": as_text(ROWS, LABELS)})
    return imported(server.client, files={"file": file, "range": ranges}), tools


@pytest.mark.slow
def test_a_libsvm_model_works_on_every_route(client, foreign):
    model, _ = foreign
    path = f"/models/{model['id']}"
    assert (model["n_rows"], model["metrics"], model["params"]["C"]) == (None, {}, None)
    answer = ask(client, model, as_text(ROWS), include=["decision_values", "explanations"])
    assert len(answer["explanations"]) == len(ROWS)
    labels = np.where(LABELS, 1, -1) if model["task"] == "novelty" else LABELS
    assert client.post(f"{path}/evaluate", content=as_text(ROWS, labels)).json()["n_rows"] == len(ROWS)
    vectors = client.get(f"{path}/support-vectors").json()["items"]
    assert len(vectors) == model["n_support"]
    assert all(np.isclose(ROWS, one["vector"], 1e-4, 1e-4 * np.ptp(ROWS, 0)).all(axis=1).any() for one in vectors)
    assert client.get(f"{path}/trace").json()["code"] == "no_trace"
    for route in "/events", "/file", "/file?format=libsvm", "/file?format=libsvm-range", "/file?format=onnx":
        assert client.get(path + route).status_code == 200


@pytest.mark.slow
def test_a_libsvm_model_has_its_pages_and_plots(client, foreign):
    model, tools = foreign
    assert model["id"] in client.get("/console/models").text
    assert "imported from LIBSVM" in client.get(f"/console/models/{model['id']}").text
    filled = {"cells": ["1", "", "300"], "address": "/predict"}
    assert "Prediction" in client.post(f"/console/models/{model['id']}/answer", json=filled).text
    listed = [plot["name"] for plot in client.get(f"/models/{model['id']}/plots").json()["items"]]
    for name in KINDS:
        assert client.get(f"/models/{model['id']}/plots/{name}.svg").status_code == (200 if name in listed else 404)
    name, picture = "tube" if model["task"] == "regression" else "boundary", tools.folder / "plot.svg"
    svm("plot", tools.folder / "model", name, tools.folder / "rows", "-o", picture)
    assert "<svg" in picture.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("read_only", ["true", "false"])
def test_a_server_can_be_given_a_libsvm_model(tmp_path, read_only):
    tools = Tools(tmp_path)
    file, ranges = tools.train(as_text(ROWS, LABELS), "", "-l -1")
    tools.put(**{"model.range": ranges})
    environment = {"SVM_READ_ONLY": read_only, "SVM_MODELS": json.dumps({"m": str(tmp_path / "model")})}
    with serve(tmp_path / "served", env=environment) as server:
        ours = ask(server.client, {"id": "m"}, as_text(ROWS))["predictions"]
        assert server.client.get("/models/m/plots/boundary.svg").status_code == 200
    assert ours == tools.predict(file, as_text(ROWS), ranges).tolist()


@pytest.mark.slow
def test_the_commands_take_a_libsvm_model(client, foreign):
    model, tools = foreign
    file, rows = tools.folder / "model", tools.folder / "rows"
    answers = [json.loads(line)["prediction"] for line in svm("predict", file, rows, "--json").splitlines()]
    assert answers == pytest.approx(ask(client, model, rows.read_bytes())["predictions"])
    assert "by LIBSVM" in svm("inspect", file)


@pytest.mark.slow
def test_svm_export_writes_what_the_server_does(client, model, tmp_path):
    (source := tmp_path / "model.svm").write_bytes(download(client, model, "native").content)
    for format in "onnx", "libsvm":
        svm("export", source, "--format", format, "-o", tmp_path / format)
    for name, format in {"onnx": "onnx", "libsvm": "libsvm", "libsvm.range": "libsvm-range"}.items():
        assert (tmp_path / name).read_bytes() == download(client, model, format).content

    far = train(client, {"features": [[1e9], [1e9 + 1]], "labels": [0, 1], "scale": "none"})
    source.write_bytes(download(client, far, "native").content)
    svm("export", source, "--format", "libsvm", "-o", tmp_path / "libsvm")
    assert not (tmp_path / "libsvm.range").exists()


@pytest.mark.slow
def test_the_manuals_examples_work(server, tmp_path):
    Tools(tmp_path)
    manual = (Path(__file__).parents[2] / "docs" / "formats.md").read_text()
    shell, python = ("".join(re.findall(rf"```{kind}\n(.*?)```", manual, re.DOTALL)) for kind in ("sh", "python"))
    script = 'curl() { command curl --fail --noproxy "*" "$@"; }\n' + shell.replace("localhost:8000", server.url)
    environment = os.environ | {"PATH": f"{SVM.parent}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=environment, text=True)
    assert "(4/4)" in output
    assert [line.split(",")[0] for line in output.splitlines()[-4:]] == ["1", "1", "-1", "-1"]
    subprocess.run([sys.executable, "-c", python], cwd=tmp_path, check=True)
