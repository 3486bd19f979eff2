"""The real clients against a real server. They run in an interpreter of their own, which `make test-clients` makes."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.integration.helpers import FRUIT, blobs, endless_job, predict, submit, train, train_file
from tests.integration.server import serve

ROOT = Path(__file__).parents[2]
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "clients.md").read_text(), re.DOTALL)
PYTHON = os.environ.get("CLIENTS_PYTHON")
KEY, PREDICT_KEY = "a-key-for-everything-0123456789", "a-key-for-predicting-0123456789"

pytestmark = pytest.mark.skipif(not PYTHON, reason="`make test-clients` runs these")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    keys = {"SVM_API_KEY": KEY, "SVM_PREDICT_KEY": PREDICT_KEY}
    with serve(tmp_path_factory.mktemp("clients") / "data", env=keys) as running:
        running.client.headers["Authorization"] = f"Bearer {KEY}"
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="module")
def fruit(server):
    return train_file(server.client, FRUIT, target="fruit", probability=True)["id"]


@pytest.fixture(scope="module")
def cases(server, fruit):
    """Models, rows for them, and what /predict says of those."""

    def case(model, rows, *include):
        return {"model": model, "rows": rows, "answer": predict(server.client, model, rows, include=include)}

    def trained(features, labels, **settings):
        return train(server.client, {"features": features, "labels": labels, **settings})["id"]

    texts = ["a fine good film", "très bon, good acting", "a bad dull film", "such bad acting here"]
    basket = [
        {"peel": "green", "weight": 68, "width": 5.0, "id": 101},
        {"peel": "pink", "weight": 350, "width": None, "id": 102},
    ]
    flags = [{"flag": flag, "size": 1} for flag in (True, "maybe", False, 7)]
    rows = (blobs(5, seed=1)[0] * 4).round().clip(0).tolist()  # Whole and small, so that every datatype holds them.
    return {
        "url": server.url,
        "headers": {"Authorization": f"Bearer {PREDICT_KEY}"},
        "matrix": case(trained(*blobs(60, n_classes=3), probability=True), rows, "decision_values", "probabilities"),
        "texts": case(trained(texts, [True, True, False, False], types={"x0": "text"}), texts, "decision_values"),
        "columns": case(fruit, basket, "decision_values", "probabilities"),
        "objects": case(trained(flags, ["a", "b", "c", "d"], types={"flag": "category"}), flags),
        "unready": submit(server.client, endless_job()),
    }


def run(*arguments, stdin="", **variables):
    # Without PYTHONPATH and proxies: nothing but the client and the server takes part.
    env = {"PATH": os.environ["PATH"], **variables}
    command = [Path(PYTHON).absolute(), *arguments]
    result = subprocess.run(command, input=stdin, env=env, cwd=ROOT, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("example", EXAMPLES, ids=["triton", "kserve", "mlserver"])
def test_the_manuals_example_prints_what_it_says(server, fruit, example):
    program = example.replace("localhost:8000", server.url.removeprefix("http://"))
    assert run("-c", program, MODEL=fruit, KEY=PREDICT_KEY) == re.search(r"print\(.*  # (.*\n)", example)[1]


@pytest.mark.parametrize("client", ["triton", "kserve", "mlserver"])
def test_a_client_gets_what_predict_gives(cases, client):
    assert run(Path(__file__).with_name(f"with_{client}.py"), stdin=json.dumps(cases)) == "agreed\n"
