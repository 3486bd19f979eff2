import pytest

from tests.integration.helpers import everything_stored
from tests.integration.server import serve


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """One server for the tests that leave it in good health."""
    limit = {"SVM_MAX_BODY_BYTES": str(40 * 2**20)}
    with serve(tmp_path_factory.mktemp("server") / "data", env=limit) as running:
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def stores_nothing(server):
    before = everything_stored(server)
    yield
    assert everything_stored(server) == before
