import numpy as np
import pandas as pd
import pytest

from svm_client import Client
from tests.client.proxy import flaky_proxy
from tests.integration.server import PATIENCE, serve

KEY, PREDICT_KEY = "a-key-for-everything", "a-key-for-predicting"


def connect(url, key=KEY, **options):
    return Client(url, key, **{"timeout": PATIENCE, "trust_env": False} | options)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    env = {"SVM_API_KEY": KEY, "SVM_PREDICT_KEY": PREDICT_KEY}
    with serve(tmp_path_factory.mktemp("server") / "data", env=env) as running:
        running.client.headers["Authorization"] = f"Bearer {KEY}"
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="package")
def client(server):
    with connect(server.url) as client:
        yield client


@pytest.fixture
def proxy(server):
    with flaky_proxy(server.url) as proxy:
        yield proxy


@pytest.fixture(scope="package")
def fruit():
    """Three classes far apart, of which one looks like a formula."""
    rng, kind = np.random.default_rng(0), np.arange(60) % 3
    rng.shuffle(kind)
    columns = {
        "weight": 100 * kind + rng.normal(100, 5, 60).round(1),
        "width": 2 * kind + rng.normal(5, 0.2, 60).round(2),
        "fruit": np.array(["=lime", "orange", "pomelo"])[kind],
    }
    return pd.DataFrame(columns, index=pd.Index(rng.permutation(60) * 7, name="crate"))


@pytest.fixture(scope="package")
def model(client, fruit):
    return client.train(fruit, target="fruit", probability=True, kernel="linear")
