from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The same examples on every run. No deadlines: a first call may compile, and speed is the benchmark's job.
settings.register_profile(
    "seeded", derandomize=True, max_examples=50, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

pytest_plugins = ["tests.back_ends"]
pytest.register_assert_rewrite("tests.setup.readme", "tests.svm_core.helpers")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets beside the checkout, which the project does not ship."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"no data sets in {folder}")
    return folder
