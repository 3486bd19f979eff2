"""The files that deploy the service, and the programs that check them."""

import os
import shutil

import pytest
import yaml

from service.settings import Settings
from tests.setup.readme import CHECKOUT

SERVICES = yaml.safe_load((CHECKOUT / "docker-compose.yml").read_text())["services"]
MANUAL = (CHECKOUT / "docs" / "containers.md").read_text(encoding="utf-8")
DOCKERFILE = (CHECKOUT / "Dockerfile").read_text()


def program(name):
    if (path := shutil.which(name)) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not on PATH")
    return path


def unknown_settings(variables):
    """The server ignores these, so a misspelt one would pass unnoticed."""
    known = {f"SVM_{name.upper()}" for name in Settings.model_fields}
    return {name for name in variables if name.startswith("SVM_")} - known
