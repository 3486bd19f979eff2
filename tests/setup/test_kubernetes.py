"""The manifest is valid, and says what the image and the server really take."""

import re

import pytest
import yaml

from service.jobs.limits.budget import Budget
from service.server.worker import DRAIN_SECONDS
from service.settings import Settings
from tests.integration.server import serve
from tests.setup.deployment import DOCKERFILE, MANUAL, unknown_settings
from tests.setup.readme import CHECKOUT

RESOURCES = {one["kind"]: one for one in yaml.safe_load_all((CHECKOUT / "deploy" / "kubernetes.yaml").read_text())}
TEMPLATE = RESOURCES["Deployment"]["spec"]["template"]
POD = TEMPLATE["spec"]
(CONTAINER,) = POD["containers"]
PROBES = [CONTAINER[f"{kind}Probe"]["httpGet"] for kind in ("startup", "readiness", "liveness")]
IMAGE = dict(re.findall(r"(SVM_\w+)=(\S+)", DOCKERFILE))


@pytest.mark.slow
@pytest.mark.parametrize("kind", RESOURCES)
def test_it_fits_the_schema(kind):
    validator = pytest.importorskip("kubernetes_validate")
    assert validator.validate(RESOURCES[kind], "1.37", strict=True)


def test_ports_and_volumes_are_the_images():
    (port,) = CONTAINER["ports"]
    service = RESOURCES["Service"]["spec"]
    assert port["containerPort"] == int(IMAGE["SVM_LISTEN_PORT"])
    assert {probe["port"] for probe in PROBES} == {one["targetPort"] for one in service["ports"]} == {port["name"]}
    assert service["selector"] == TEMPLATE["metadata"]["labels"]
    volumes = {volume["name"]: volume for volume in POD["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in CONTAINER["volumeMounts"]}
    claim = RESOURCES["PersistentVolumeClaim"]["metadata"]["name"]
    assert mounted[IMAGE["SVM_DATA_DIR"]]["persistentVolumeClaim"] == {"claimName": claim}


def test_the_servers_parts_fit_the_pods_memory_as_the_manual_says():
    requested, limit = (CONTAINER["resources"][kind]["memory"] for kind in ("requests", "limits"))
    budget = Budget.of(Settings(workers=CONTAINER["command"][-1]), int(limit.removesuffix("Gi")) * 2**30)
    shares = budget.job.share, budget.helper.share, budget.model_cache, budget.serving, budget.parsed
    listed = re.findall(r"\| \d+ \| (\d+) \|$", (CHECKOUT / "docs" / "running.md").read_text(), re.MULTILINE)
    assert (requested, budget.shortfall) == (limit, 0)
    assert list(map(int, listed)) == [share // 2**20 for share in shares]


def test_the_pod_has_time_to_drain():
    assert POD["terminationGracePeriodSeconds"] >= 2 * DRAIN_SECONDS


def test_variables_are_settings_from_the_secret_that_the_manual_makes():
    assert not unknown_settings(variable["name"] for variable in CONTAINER["env"])
    for variable in CONTAINER["env"]:
        secret = variable["valueFrom"]["secretKeyRef"]
        assert re.search(rf"create secret generic {secret['name']} [^`]*--from-literal={secret['key']}=", MANUAL)


@pytest.mark.slow
def test_its_command_serves_its_probes_without_a_key(tmp_path):
    keys = {variable["name"]: variable["valueFrom"]["secretKeyRef"]["key"] for variable in CONTAINER["env"]}
    assert CONTAINER["command"][:2] == ["svm", "serve"]
    with serve(tmp_path, env=keys, flags=CONTAINER["command"][2:]) as server:
        for probe in PROBES:  # The kubelet calls the pod by its address.
            assert server.client.get(probe["path"], headers={"Host": "10.1.2.3:8000"}).status_code == 200
        assert server.client.get("/models").status_code == 401
        assert server.client.get("/models", headers={"Authorization": "Bearer api-key"}).status_code == 200
    assert server.process.returncode == 0
