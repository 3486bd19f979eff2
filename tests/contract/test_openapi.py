"""schemathesis finds no 5xx and no reply outside /openapi.json.

To search further, with its longer phase of boundary values too, set FUZZ_OPTIONS:
    --seed 1 --max-examples 300 --phases coverage,fuzzing
"""

import json
import os
import shlex
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.contract.samples import LIBSVM_MODEL, N_SPARES, SAMPLES
from tests.integration.helpers import train, upload
from tests.integration.server import SVM, serve

KEY = "key-of-the-contract-test"
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,"
    "response_schema_conformance"
)
CONFIGURATION = f"""
headers.Authorization = "Bearer {KEY}"
continue-on-failure = true
request-timeout = 60
suppress-health-check = ["all"]
generation = {{ database = "none", no-shrink = true, with-security-parameters = false }}
# Ids from earlier answers would differ from run to run.
phases.coverage.extra-data-sources.responses = false
phases.fuzzing.extra-data-sources.responses = false
"""


def stock(client):
    """The id of each sample's model, and of some that may be deleted."""
    ids = {}
    for alias, sample in SAMPLES.items():
        if alias == "imported":
            ids[alias] = upload(client, "/models", LIBSVM_MODEL, alias=alias).json()["id"]
        else:
            ids[alias] = train(client, sample.rows | sample.settings | {"alias": alias})["id"]
    for spare in range(N_SPARES):
        ids[f"unnamed-{spare}"] = upload(client, "/models", LIBSVM_MODEL).json()["id"]
        client.put(f"/aliases/spare-{spare}", json={"model_id": "text"}).raise_for_status()
    return ids


def successes(client):
    counts = Counter()
    for family in text_string_to_metric_families(client.get("/metrics").text):
        for sample in family.samples:
            if sample.labels.get("status", "").startswith("2"):
                counts[sample.labels["method"], sample.labels["route"]] += sample.value
    return counts


@pytest.mark.slow
def test_every_answer_is_as_the_schema_says(tmp_path):
    settings = {"SVM_API_KEY": KEY, "SVM_MAX_TRAINING_SECONDS": "5"}
    with serve(tmp_path / "data", env=settings) as server:
        client = server.client
        client.headers["Authorization"] = f"Bearer {KEY}"
        environment = os.environ | {
            "MODEL_IDS": json.dumps(stock(client)),
            "SCHEMATHESIS_HOOKS": "tests.contract.hooks",
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "NO_PROXY": "*",
        }
        (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
        command = [SVM.with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--checks", CHECKS]
        command += shlex.split(os.environ.get("FUZZ_OPTIONS", "--seed 0 --max-examples 100 --phases examples,fuzzing"))
        before = successes(client)
        run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        reached = successes(client) - before
        print(run.stdout, reached)
        assert run.returncode == 0, run.stderr

        paths = client.get("/openapi.json").json()["paths"]
        assert {(method.upper(), path) for path, methods in paths.items() for method in methods} <= set(reached)
        log = server.log.read_text()
        assert "traceback" not in log.lower()
        assert KEY not in log
