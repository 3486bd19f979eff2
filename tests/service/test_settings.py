import os
from pathlib import Path

import pytest

from service.errors import CannotStart
from service.server.keys import with_keys
from service.settings import load_settings, misspelt_variables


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


def test_a_misspelt_variable_is_told_from_those_that_kubernetes_sets(monkeypatch):
    for name in "SVM_READONLY", "SVM_APIKEY", "SVM_WORKERS", "SVM_PORT", "SVM_SERVICE_HOST", "SVM_SERVICE_PORT":
        monkeypatch.setenv(name, "1")
    assert misspelt_variables() == {"SVM_APIKEY": "SVM_API_KEY", "SVM_READONLY": "SVM_READ_ONLY"}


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


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"SVM_API_KEY": "secret with spaces"}, "no usable key in SVM_API_KEY"),
        ({"SVM_API_KEY_FILE": "secret"}, "Cannot read the file that SVM_API_KEY_FILE names"),
        ({"SVM_PREDICT_KEY_FILE": os.devnull}, "no usable key in the file"),
        ({"SVM_API_KEY": "secret", "SVM_API_KEY_FILE": os.devnull}, "Keep one"),
        ({"SVM_API_KEY": "secret", "SVM_PREDICT_KEY": "secret"}, "the same"),
        ({"SVM_LISTEN_HOST": "0.0.0.0", "SVM_READ_ONLY": "1"}, "read-only server never makes one up"),
        ({"SVM_LISTEN_HOST": "::", "SVM_DATABASE_URL": "postgresql://u:secret@db/svm"}, "never makes one up"),
        ({"SVM_DATABASE_URL": "mysql://u:secret@db/svm"}, "postgresql://user:password@host/database"),
        ({"SVM_DATABASE_URL": "postgres://u:a@secret@db/svm"}, "%40 for @"),
        ({"SVM_DATABASE_URL": "postgres://u:secret/a@db/svm"}, "%2F for /"),
        ({"SVM_STORAGE_URL": "s3://key:secret@bucket"}, "s3://bucket/prefix"),
        ({"SVM_STORAGE_URL": "https://s3.test/bucket"}, "AWS_ENDPOINT_URL"),
        ({"SVM_ALLOWED_HOSTS": "https://svm.test"}, "without http://"),
        ({"SVM_ROOT_PATH": "https://svm.test/svm"}, "a path alone"),
        ({"SVM_MODELS": "a=b.svm"}, "SVM_MODELS is not JSON"),
    ],
)
def test_a_bad_set_up_is_explained_without_its_secrets(monkeypatch, tmp_path, environment, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(CannotStart, match=message) as refusal:
        with_keys(load_settings(data_dir=tmp_path))
    assert "secret" not in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_an_invalid_secret_is_not_quoted():
    with pytest.raises(CannotStart, match="database url cannot be what it is set to"):
        load_settings(database_url=["secret"])


def test_a_predict_key_alone_never_leaves_the_rest_open(tmp_path):
    assert with_keys(load_settings(data_dir=tmp_path, predict_key="p", auth="off")).api_key
    frozen = with_keys(load_settings(data_dir=tmp_path, predict_key="p", read_only=True, listen_host="0.0.0.0"))
    assert (frozen.api_key, frozen.has_keys) == (None, True)
