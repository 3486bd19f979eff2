"""How the server is set up: flags, else `SVM_*` environment variables, else these defaults."""

import ipaddress
import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from service.errors import CannotStart

# Settings that may hold a secret, which no message quotes.
SECRET = re.compile(r"_key|_url|_scheduler")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SVM_", env_ignore_empty=True, frozen=True)

    # Not SVM_PORT, which Kubernetes sets by itself for a service called "svm".
    listen_host: str = "127.0.0.1"
    listen_port: int = Field(8000, ge=0, le=65535)
    data_dir: Path = Path("svm-data")
    workers: int = Field(1, ge=1, le=256)
    root_path: str = ""
    auth: Literal["on", "off"] = "on"
    api_key: SecretStr | None = None
    api_key_file: Path | None = None
    predict_key: SecretStr | None = None
    predict_key_file: Path | None = None
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    log_requests: Literal["failed", "notable", "all"] = "notable"
    # Two, so that a long job does not hold up the short ones.
    trainers: int = Field(2, ge=1, le=256)
    max_training_seconds: float = Field(3600, gt=0, le=1e9)
    max_body_bytes: int = Field(512 * 2**20, ge=1)
    max_concurrent_uploads: int = Field(16, ge=1)
    upload_stall_seconds: float = Field(30, gt=0, le=1e9)
    model_cache_bytes: int | None = Field(None, ge=0)
    max_queued_jobs: int = Field(1000, ge=1)
    max_job_memory_bytes: int | None = Field(None, ge=1)
    max_request_memory_bytes: int | None = Field(None, ge=1)
    max_answer_bytes: int = Field(256 * 2**20, ge=1)
    read_only: bool = False
    models: dict[str, Path] = {}
    database_url: SecretStr | None = None
    storage_url: str | None = None
    dask_scheduler: str | None = None
    lease_seconds: float = Field(15, ge=2, le=3600)
    file_cache_bytes: int = Field(2**31, ge=0)

    @field_validator("database_url")
    @classmethod
    def _for_postgres(cls, url: SecretStr | None) -> SecretStr | None:
        # With a bare @ or / in it, part of a password would pass for the host, which messages name.
        if url and not re.fullmatch(r"postgres(ql)?://([^@/\s]*@)?[^@\s]*", text := url.get_secret_value().strip()):
            raise ValueError("Write it as postgresql://user:password@host/database, with %40 for @ and %2F for /")
        return SecretStr(text) if url else None

    @field_validator("storage_url")
    @classmethod
    def _for_s3(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"s3://[\w.-]+(/[\w.=-]+)*", url := url.strip().rstrip("/"), re.ASCII):
            raise ValueError("Write it as s3://bucket/prefix. The store's address goes in AWS_ENDPOINT_URL")
        return url

    @field_validator("root_path")
    @classmethod
    def _with_one_slash(cls, text: str) -> str:
        path = f"/{text.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/[\w~-][\w.~@:-]*)*", path, re.ASCII):
            raise ValueError("Give a path alone, such as /svm")
        return path

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_at_commas(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        hosts = given.lower().replace(",", " ").split()
        if not all(re.fullmatch(r"([\w.*-]+|\[[0-9a-f:.]+\])(:\d+)?", host, re.ASCII) for host in hosts):
            raise ValueError("Give names without http://, between commas, such as svm.example.com,*.internal")
        return hosts

    @property
    def has_keys(self) -> bool:
        return bool(self.api_key or self.predict_key)

    @property
    def has_remote_storage(self) -> bool:
        """Whether the catalogue or the files are outside the data folder."""
        return bool(self.database_url or self.storage_url)

    @property
    def is_local(self) -> bool:
        """Whether only trusted callers reach the port. Ask once `listen_host` is the address that was bound."""
        return self.auth == "off" or ipaddress.ip_address(self.listen_host).is_loopback


def misspelt_variables() -> dict[str, str]:
    """Each unknown variable that is close to a setting's, with that. Others, such as Kubernetes's, are not ours."""
    known = [name.upper() for name in Settings.model_fields]
    given = {name.upper().removeprefix("SVM_") for name in os.environ if name.upper().startswith("SVM_")}
    return {
        f"SVM_{name}": f"SVM_{meant}"
        for name in sorted(given.difference(known))
        for meant in get_close_matches(name, known, n=1, cutoff=0.8)
    }


def load_settings(**flags: object) -> Settings:
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)  # type: ignore[arg-type]
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        source = f"The {name.replace('_', ' ')}" if name in given else f"SVM_{name.upper()}"
        value = "what it is set to" if SECRET.search(name) else repr(problem["input"])
        raise CannotStart(f"{source} cannot be {value}. {problem['msg'].removeprefix('Value error, ')}.") from None
    except SettingsError:
        raise CannotStart('SVM_MODELS is not JSON. Write it as {"ALIAS": "FILE"}, or use --model.') from None
