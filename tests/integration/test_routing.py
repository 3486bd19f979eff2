"""Queries and methods that a route does not take."""

import re

from tests.integration.helpers import TINY, problem_detail, train


def test_no_route_of_a_model_or_an_alias_ignores_a_misspelt_query(client):
    model_id = train(client, TINY | {"alias": "queried"})["id"]
    for template, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods if template.startswith(("/models", "/aliases")) else ():
            response = client.request(method, re.sub(r"\{.*?\}", "queried", template) + "?dry_run=1", content=b"1,2")
            assert "'dry_run'" in problem_detail(response, 422, "invalid_setting"), template
    assert "'tag'" in problem_detail(client.get("/models?tags=old"), 422, "invalid_setting")
    assert client.delete("/aliases/queried").is_success
    assert client.delete(f"/models/{model_id}").is_success


def test_a_wrong_method_is_told_all_the_right_ones(client):
    allowed = {"/models": "GET, HEAD, POST", "/aliases/x": "DELETE, GET, HEAD, PUT", "/predict": "POST"}
    assert {path: client.patch(path).headers["allow"] for path in allowed} == allowed
