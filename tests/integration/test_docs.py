"""The OpenAPI document and the manual are true and complete."""

import json
import re
import subprocess
from pathlib import Path
from typing import get_args

from service import errors
from service.http.problems import STATUS
from service.schemas import ModelInfo, Prediction
from service.settings import Settings
from svm_core import errors as core_errors
from svm_core.model.support_vectors import SupportVector
from svm_core.params import Extra, TrainingSettings

DOCS = Path(__file__).parents[2] / "docs"
API = (DOCS / "api.md").read_text()


def test_the_openapi_examples_work_and_answers_have_the_documented_fields(client):
    document = client.get("/openapi.json").json()

    def schema(entry):
        name = entry["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
        return document["components"]["schemas"][name]

    train, predict = document["paths"]["/train"]["post"], document["paths"]["/predict"]["post"]
    model = client.post("/train", json=schema(train["requestBody"])["examples"][0] | {"wait": 200}).json()
    question = schema(predict["requestBody"])["examples"][0] | {"model_id": model["id"]}
    answer = client.post("/predict", json=question).json()

    assert TrainingSettings.model_fields.keys() < schema(train["requestBody"])["properties"].keys()
    assert model.keys() == schema(train["responses"]["201"])["properties"].keys()
    assert answer.keys() <= schema(predict["responses"]["200"])["properties"].keys()
    assert Prediction.model_validate(answer, strict=True).predictions == ["a"]
    assert client.get("/docs").status_code == 200


def test_openapi_lists_each_setting_as_json_as_a_form_field_and_in_the_query(client):
    document = client.get("/openapi.json").json()
    for path in ("/train", "/predict", "/models/{id}/evaluate"):
        operation = document["paths"][path]["post"]
        content = operation["requestBody"]["content"]
        request = content["application/json"]["schema"]["$ref"].split("/")[-1]
        settings = document["components"]["schemas"][request]["properties"].keys() - {"features", "labels"}

        assert content["multipart/form-data"]["schema"]["properties"].keys() == settings | {"file"}
        assert {one["name"] for one in operation["parameters"] if one["in"] == "query"} == settings
        assert "application/octet-stream" in content


def test_every_openapi_reference_resolves_and_every_error_is_a_problem(client):
    document = client.get("/openapi.json").json()
    referenced = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert referenced <= document["components"]["schemas"].keys()
    for path, operations in document["paths"].items():
        media_type = "application/json" if path.startswith("/v2") else "application/problem+json"
        for operation in operations.values():
            for status, response in operation["responses"].items():
                assert int(status) < 400 or list(response["content"]) == [media_type]


def test_the_manual_lists_exactly_the_routes(client):
    paths = client.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert set(re.findall(r"^\| `([A-Z]+ /[^`]*)`", API, re.MULTILINE)) == routes


def test_the_manual_lists_exactly_the_error_codes_with_their_statuses():
    classes = [*vars(errors).values(), *vars(core_errors).values()]
    codes = {item.code for item in classes if isinstance(item, type) and hasattr(item, "code")} | STATUS.keys()
    codes -= {core_errors.SvmError.code}  # The root is never raised.
    listed = re.findall(r"^\| `(\w+)` \| (\d{3}) \|", API, re.MULTILINE)
    assert dict(listed) == {code: str(STATUS.get(code, 422)) for code in codes}


def test_the_manual_names_every_field_of_an_answer():
    fields = {*ModelInfo.model_fields, *SupportVector.model_fields, *get_args(Extra)}
    assert fields <= set(re.findall(r"`(\w+)`", API))
    assert set(get_args(Extra)) < Prediction.model_fields.keys()


def test_the_manual_lists_exactly_the_environment_variables():
    listed = re.findall(r"^\| `SVM_(\w+)`", (DOCS / "running.md").read_text(), re.MULTILINE)
    assert set(listed) == {name.upper() for name in Settings.model_fields}


def test_the_manuals_commands_work(server):
    script = "".join(re.findall(r"```sh\n(.*?)```", API, re.DOTALL)).replace("localhost:8000", server.url)
    script = 'curl() { command curl --fail --noproxy "*" "$@"; }\n' + script
    output = subprocess.check_output(["bash", "-e", "-o", "pipefail", "-c", script], cwd=DOCS.parent, text=True)
    assert '"predictions":["a"]' in output
    assert "101,lime," in output
    assert '"role":["margin"]' in output
