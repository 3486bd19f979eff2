import pytest


@pytest.fixture(scope="package", autouse=True)
def _compiled():
    """Compile first, so that no test spends its time limit on that."""
    from svm_core.warmup import warm_up

    warm_up()
