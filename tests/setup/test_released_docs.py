"""Programs that follow the manual of release 0.1.0 still run. `released_docs` holds its examples, word for word."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.server import SVM
from tests.setup.readme import CHECKOUT

PAGES = sorted(Path(__file__).with_name("released_docs").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run_unchanged(page, tmp_path):
    def examples(language):
        return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))

    def output(*command):
        environment = os.environ | {"PATH": f"{SVM.parent}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    code, script = examples("python"), examples("sh")
    assert code or script
    if code:  # Each asserts, or says in a comment what it prints.
        assert output(sys.executable, "-c", code).splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
    if script:
        assert "101,lime," in output("sh", "-ec", script)
