import os
from pathlib import Path

import pytest

from service.errors import CannotStart
from service.settings import load_settings


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SVM_")]:
        monkeypatch.delenv(name)


def test_the_default_is_loopback_whatever_kubernetes_sets(monkeypatch):
    monkeypatch.setenv("SVM_PORT", "tcp://svm:8000")
    monkeypatch.setenv("SVM_LISTEN_HOST", "")
    settings = load_settings()
    assert (settings.listen_host, settings.listen_port) == ("127.0.0.1", 8000)
    assert settings.data_dir == Path("svm-data")


def test_a_flag_beats_the_environment(monkeypatch):
    monkeypatch.setenv("SVM_LISTEN_PORT", "9000")
    assert load_settings(listen_port=None).listen_port == 9000
    assert load_settings(listen_port=0).listen_port == 0


def test_a_bad_value_is_named_by_its_source(monkeypatch):
    monkeypatch.setenv("SVM_LISTEN_PORT", "http")
    with pytest.raises(CannotStart, match="SVM_LISTEN_PORT cannot be 'http'"):
        load_settings()
    with pytest.raises(CannotStart, match="The listen port cannot be 70000"):
        load_settings(listen_port=70000)
