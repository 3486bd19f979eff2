import pytest

from tests.integration.helpers import everything_stored
from tests.integration.server import serve


def healthy_server(tmp_path_factory, storage=None):
    limit = {"SVM_MAX_BODY_BYTES": str(40 * 2**20)}
    with serve(tmp_path_factory.mktemp("server") / "data", storage=storage, env=limit) as running:
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="package")
def server_on_a_folder(tmp_path_factory):
    yield from healthy_server(tmp_path_factory)


@pytest.fixture(scope="package")
def server_on_a_cluster(tmp_path_factory, new_storage):
    yield from healthy_server(tmp_path_factory, new_storage("postgres+s3"))


@pytest.fixture(scope="module")
def server(request, back_end):
    """One server for the tests that leave it in good health."""
    return request.getfixturevalue({"folder": "server_on_a_folder", "postgres+s3": "server_on_a_cluster"}[back_end])


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def stores_nothing(server):
    before = everything_stored(server)
    yield
    assert everything_stored(server) == before
