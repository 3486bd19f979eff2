"""docker-compose.yml, as Compose itself reads it. No engine is needed."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from functools import cache

import pytest

from service.server.worker import DRAIN_SECONDS
from tests.integration.server import serve
from tests.setup.deployment import DOCKERFILE, MANUAL, SERVICES, program, unknown_settings
from tests.setup.readme import CHECKOUT

SECRETS = {"SVM_API_KEY": "a-key", "POSTGRES_PASSWORD": "p@ss/word", "S3_PASSWORD": "another"}
GUARD = "secrets-are-set"


@cache
def compose():
    if shutil.which("docker") and subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0:
        return ["docker", "compose"]
    return [program("docker-compose")]


def configured(before=(), after=(), variables=None):
    """The services that `docker compose BEFORE up AFTER` starts."""
    command = [*compose(), "--env-file", os.devnull, *before, "config", "--format", "json", *after]
    environment = {"PATH": os.environ["PATH"], "HOME": os.path.expanduser("~")} | (variables or {})
    result = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def cluster(variables=SECRETS):
    before, after = re.search(r"^docker compose (--profile \w+) up (?:--\S+ )*(.*)$", MANUAL, re.MULTILINE).groups()
    return configured(before.split(), after.split(), variables)


def published(services):
    return [(name, port["host_ip"], port["published"]) for name in services for port in services[name].get("ports", [])]


def test_with_no_variables_one_server_starts_on_loopback():
    services = configured()
    assert list(services) == ["svm"]
    assert published(services) == [("svm", "127.0.0.1", "8000")]


@pytest.mark.slow
@pytest.mark.parametrize(("variables", "status"), [({}, 200), (SECRETS, 401)])
def test_the_single_server_needs_a_key_only_if_one_is_set(variables, status, tmp_path):
    environment = configured(variables=variables)["svm"]["environment"]
    assert environment["SVM_AUTH"] == "off"
    with serve(tmp_path, env=environment) as server:
        assert server.client.get("/models").status_code == status


def test_the_documented_command_starts_the_cluster_alone_and_publishes_only_its_proxy():
    services = cluster()
    assert set(services) == set(SERVICES) - {"svm"}
    assert published(services) == [("proxy", "127.0.0.1", "8080")]
    assert {service.get("network_mode") for service in services.values()} == {None, "none"}
    assert {name for name in services if "dask" in services[name].get("networks", ())} == {
        "replica-1",
        "replica-2",
        "scheduler",
        "worker",
    }


def test_replicas_get_the_users_secrets_and_never_opt_out_of_keys():
    services = cluster()
    replica = services["replica-1"]["environment"]
    assert replica == services["replica-2"]["environment"]
    assert "SVM_AUTH" not in replica
    assert replica["SVM_API_KEY"] == SECRETS["SVM_API_KEY"]
    assert replica["PGPASSWORD"] == services["postgres"]["environment"]["POSTGRES_PASSWORD"] == "p@ss/word"
    assert replica["AWS_SECRET_ACCESS_KEY"] == SECRETS["S3_PASSWORD"]
    assert services["s3"]["environment"].items() <= replica.items()


@pytest.mark.parametrize("missing", [None, *SECRETS])
def test_the_guard_names_a_missing_secret(missing):
    guard = cluster({name: value for name, value in SECRETS.items() if name != missing})[GUARD]
    command = [word.replace("$$", "$") for word in guard["command"]]
    result = subprocess.run(command, env=guard["environment"], capture_output=True, text=True)
    assert bool(result.returncode) == bool(missing)
    assert re.findall(r"(\w+): the cluster needs your own", result.stderr) == ([missing] if missing else [])


def test_all_of_the_cluster_waits_for_the_guard():
    def waits(name):
        needs = SERVICES[name].get("depends_on", ())
        return (
            needs[GUARD] == {"condition": "service_completed_successfully"}
            if GUARD in needs
            else any(map(waits, needs))
        )

    assert {name for name in SERVICES if not waits(name)} == {"svm", GUARD}


def test_variables_are_settings_and_servers_have_time_to_drain():
    assert not unknown_settings(re.findall(r"SVM_\w+", DOCKERFILE + MANUAL))
    for service in SERVICES.values():
        assert not unknown_settings(service.get("environment", ()))
    for name in ("svm", "replica-1", "replica-2"):
        assert int(SERVICES[name]["stop_grace_period"].removesuffix("s")) >= 2 * DRAIN_SECONDS


def test_extras_exist():
    """pip only warns of one that does not."""
    extras = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    named = [*re.findall(r"EXTRAS=([\w,]+)", DOCKERFILE + MANUAL), SERVICES["worker"]["build"]["args"]["EXTRAS"]]
    assert set(",".join(named).split(",")) <= set(extras)
